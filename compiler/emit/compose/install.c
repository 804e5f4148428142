/* Writes the output directory, including the env file with this host's paths. */
#include <errno.h>

#include "base/files.h"
#include "compiler/emit/compose/compose.h"
#include "compiler/emit/install.h"

#define VARIABLES_HEADER "# Made by avpc: where compose.yml finds its files.\n"

static void add_variable(struct buffer *content, const char *name, const char *value)
{
	buffer_format(content, "%s=\"", name);
	for (; *value; value++)
		if (*value == '\n')
			buffer_format(content, "\\n");
		else
			buffer_format(content, "%s%c", strchr("\"\\$", *value) ? "\\" : "", *value);
	buffer_format(content, "\"\n");
}

static int write_variables(struct install_options *options)
{
	struct arena *arena = options->error->arena;
	struct buffer content = { .arena = arena };
	buffer_format(&content, VARIABLES_HEADER);
	add_variable(&content, POLICY_VARIABLE, options->policy_directory);
	add_variable(&content, OUTPUT_VARIABLE, options->output_directory);

	const char *path = arena_format(arena, "%s/.env", options->output_directory);
	int is_generated = file_is_generated(path, VARIABLES_HEADER, 3);
	if (is_generated == 0)
		path = options->alternate_env_path =
			arena_format(arena, "%s/avpol.env", options->output_directory);
	int result = is_generated < 0
			     ? is_generated
			     : file_replace(arena, path, content.bytes, content.size, 0666);
	return result < 0 ? system_error_set(options->error, result, "cannot write %s: %m", path)
			  : 0;
}

int compose_install(struct install_options *options, const struct deployment *deployment,
		    struct output_files files)
{
	struct arena *arena = options->error->arena;
	const char *directory = options->output_directory;
	int result = install_output(options->error, deployment, directory, files, COMPOSE_FILE,
				    COMPOSE_HEADER);
	if (result < 0)
		return result;
	options->output_directory = path_resolve(arena, directory);
	if (!options->output_directory)
		return system_error_set(options->error, -errno, "cannot find %s: %m", directory);
	return write_variables(options);
}
