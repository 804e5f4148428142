#include "compiler/emit/install.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/emit/artifacts.h"

constexpr int FILE_SIZE_LIMIT = 256 << 20;

static int add_program(struct system_error *error, struct output_files *files, const char *name)
{
	struct arena *arena = error->arena;
	const char *path = path_find_sibling_program(arena, name);
	struct buffer program = { .arena = arena };
	int result = file_read(path, FILE_SIZE_LIMIT, &program);
	if (result < 0)
		return system_error_set(error, result, "cannot read %s, which containers need: %m",
					path);
	PUSH(arena, files,
	     { arena_format(arena, PROGRAMS_DIRECTORY "/%s", name), program.bytes, program.size,
	       .is_program = true });
	return 0;
}

/* A runtime image serves every policy, so it needs all programs. */
static int add_programs(struct system_error *error, const struct deployment *deployment,
			struct output_files *files)
{
	bool needs_all = deployment_get_target(deployment)->uses_runtime_image,
	     has_role[ROLE_COUNT] = {};
	FOR_EACH(container, &deployment->containers)
		has_role[(*container)->role] = true;
	const char *const names[] = {
		"avp-run",
		"avp-probe",
		needs_all ? "avp-pod" : "avp-ready",
		needs_all || has_role[ROLE_SANDBOX] ? "avp-sandbox" : nullptr,
		needs_all || has_role[ROLE_EGRESS] || has_role[ROLE_RELAY] ? "avp-egress" : nullptr,
		needs_all || deployment_find_key_mount(deployment) ? "avp-verify" : nullptr,
	};
	int result = 0;
	for (size_t i = 0; i < ARRAY_LEN(names) && result == 0; i++)
		result = names[i] ? add_program(error, files, names[i]) : 0;
	return result;
}

int file_is_generated(const char *path, const char *header, size_t max_lines)
{
	struct stat status;
	if (lstat(path, &status) != 0)
		return errno == ENOENT || errno == ENOTDIR ? 1 : -errno;
	if (!S_ISREG(status.st_mode))
		return 0;
	struct arena scratch = {};
	struct buffer content = { .arena = &scratch };
	int result = file_read(path, FILE_SIZE_LIMIT, &content);
	bool is_generated = result == 0 && string_starts_with(buffer_get_string(&content), header);
	size_t line_count = 0;
	for (char *rest = content.bytes; rest && *rest; strsep(&rest, "\n"))
		line_count++;
	arena_free(&scratch);
	if (result < 0 && result != -EACCES && result != -EFBIG)
		return result;
	return is_generated && line_count <= max_lines;
}

int install_output(struct system_error *error, const struct deployment *deployment,
		   const char *directory, struct output_files files, const char *main_file,
		   const char *header)
{
	const char *path = arena_format(error->arena, "%s/%s", directory, main_file);
	int is_generated = file_is_generated(path, header, SIZE_MAX);
	if (is_generated < 0)
		return system_error_set(error, is_generated, "cannot write %s: %m", path);
	if (!is_generated)
		return system_error_set(error, -EEXIST,
					"%s was not made by avpc; choose another directory", path);
	int result = add_programs(error, deployment, &files);
	if (result < 0)
		return result;

	/* Containers read these files as other users, and none contains a secret. */
	mode_t mask = umask(022);
	result = directory_replace(error->arena, directory, &files, &path);
	umask(mask);
	return result < 0 ? system_error_set(error, result, "cannot write %s: %m", path) : 0;
}
