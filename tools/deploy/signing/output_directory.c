#include "tools/deploy/signing/output_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/map.h"
#include "base/strings.h"
#include "compiler/emit/compose/compose.h"

/* `kubectl apply -f DIR` loads these extensions, which also cover every default name of a Compose
 * file, an override file and a kustomization but one. The patterns apply whatever is signed, since
 * the signature of another output could have been substituted. */
static const char manifest_pattern[] = "@(*.yml|*.yaml|*.json|kustomization)";

constexpr size_t ENVIRONMENT_FILE_SIZE_LIMIT = 1 << 20;

struct verification {
	struct arena *arena;
	const char *directory; /* absolute, without symbolic links */
	EVP_PKEY *key;
	const char *listing;
	struct map signed_paths;
	const char *policy_directory;
	struct avp_error *error;
};

/* `prefix` is "" for the output directory itself, and otherwise ends in a slash. Subdirectories
 * are mounted in containers or sent to an image build, so every entry in them counts. */
static int check_directory_entries(const struct verification *verification, const char *prefix)
{
	const char *path = path_join(verification->arena, verification->directory, prefix);
	struct dirent **entries;
	int entry_count = scandir(path, &entries, nullptr, alphasort), result = 0;
	if (entry_count < 0)
		return avp_fail(verification->error, errno, "cannot list %s: %m", path);
	for (int i = 0; i < entry_count; i++) {
		const char *name = entries[i]->d_name,
			   *entry = arena_format(verification->arena, "%s%s", prefix, name);
		bool is_loaded =
			*prefix ? !strings_equal(name, ".") && !strings_equal(name, "..")
				: fnmatch(manifest_pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
		if (result == 0 && is_loaded &&
		    !map_find_string(&verification->signed_paths, entry))
			result = avp_fail(verification->error, EBADMSG,
					  "%s is not signed, and %s would load it", entry,
					  *prefix ? "a container" : "Compose or kubectl");
		free(entries[i]);
	}
	free(entries);
	return result;
}

/* A link can resolve to another file in a container, or in another process. */
static int check_regular_file(const struct verification *verification, const char *relative_path)
{
	const char *path = path_join(verification->arena, verification->directory, relative_path);
	struct stat status;
	if (!strings_equal(path_resolve(verification->arena, path), path))
		return avp_fail(verification->error, EBADMSG,
				"%s is a symbolic link, or is beneath one", relative_path);
	return stat(path, &status) == 0 && S_ISREG(status.st_mode)
		       ? 0
		       : avp_fail(verification->error, EBADMSG, "%s is not a regular file",
				  relative_path);
}

static int check_files(struct verification *verification, const char *directory)
{
	struct arena *arena = verification->arena;
	int result = verify_directory(arena, directory, verification->key, &verification->listing,
				      verification->error);
	if (result < 0)
		return result;
	verification->directory = path_resolve(arena, directory);
	if (!verification->directory)
		return avp_fail(verification->error, errno, "cannot resolve %s: %m", directory);

	LIST(const char *) prefixes = { 0 };
	struct map seen_prefixes = { 0 };
	PUSH(arena, &prefixes, "");
	const char *remaining = verification->listing, *digest, *path;
	while (result == 0 && listing_read_entry(arena, &remaining, &digest, &path)) {
		result = check_regular_file(verification, path);
		*map_get_string_slot(arena, &verification->signed_paths, path) = verification;
		const char *prefix =
			arena_copy_substring(arena, path, (size_t)(basename(path) - path));
		/* A seccomp profile is loaded only by its name. */
		if (*prefix && !strings_equal(prefix, "seccomp/") &&
		    map_add_string(arena, &seen_prefixes, prefix))
			PUSH(arena, &prefixes, prefix);
	}
	FOR_EACH(prefix, &prefixes)
		result = result < 0 ? result : check_directory_entries(verification, *prefix);
	return result;
}

/* Accepts only the subset of dotenv syntax that every version of Compose parses identically: one
 * line, no interpolation, and no backslash before the closing quote. Returns nullptr otherwise. */
static const char *parse_value(struct arena *arena, const char *source)
{
	if (*source != '"')
		return strpbrk(source, " \t\"'\\$#") ? nullptr : source;
	struct buffer value = { .arena = arena };
	for (source++; *source && !strchr("\"$", *source); source++) {
		bool is_escaped = *source == '\\';
		source += is_escaped;
		if (is_escaped && !(*source && strchr("\"\\$n", *source)))
			return nullptr;
		buffer_add(&value, is_escaped && *source == 'n' ? "\n" : source, 1);
	}
	return strings_equal(source, "\"") && source[-1] != '\\' ? buffer_get_string(&value)
								 : nullptr;
}

/* Returns 0 or a negative errno. A /proc link would resolve differently in the Docker engine. */
static int open_without_magic_links(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	if (fd < 0)
		return -errno;
	close(fd);
	return 0;
}

/* Compose mounts the bundles and programs of `real_path`, so a copy must be identical. */
static int check_output_variable(const struct verification *verification, const char *file_name,
				 const char *real_path)
{
	if (strings_equal(real_path, verification->directory))
		return 0;
	struct avp_error cause;
	struct verification copy = { verification->arena, .key = verification->key,
				     .error = &cause };
	if (check_files(&copy, real_path) == 0 &&
	    strings_equal(copy.listing, verification->listing))
		return 0;
	return avp_fail(verification->error, EBADMSG,
			"%s sets " OUTPUT_VARIABLE " to %s, which holds other files; set it to %s",
			file_name, real_path, verification->directory);
}

static int check_policy_variable(const struct verification *verification, const char *file_name,
				 const char *real_path)
{
	if (!path_is_within(real_path, verification->directory) ||
	    !map_find_string(&verification->signed_paths, COMPOSE_FILE))
		return 0;
	struct buffer compose_file = { .arena = verification->arena };
	int result = read_signed_file(verification->directory, verification->listing, COMPOSE_FILE,
				      &compose_file, verification->error);
	if (result < 0 || !strstr(buffer_get_string(&compose_file), "${" POLICY_VARIABLE))
		return result;
	return avp_fail(verification->error, EBADMSG,
			"%s sets " POLICY_VARIABLE " to %s, so Compose would load unsigned files "
			"from the output directory",
			file_name, real_path);
}

static int check_assignment(struct verification *verification, const char *file_name,
			    size_t line_number, char *line)
{
	struct arena *arena = verification->arena;
	const char *name = strsep(&line, "=");
	bool is_output = strings_equal(name, OUTPUT_VARIABLE);
	/* Not only COMPOSE_*: some versions of Compose export every variable to their plugins. */
	if (!line || !(is_output || strings_equal(name, POLICY_VARIABLE)))
		return avp_fail(
			verification->error, EBADMSG,
			"%s:%zu: Compose would load this unsigned line; only " POLICY_VARIABLE
			" and " OUTPUT_VARIABLE " may be set",
			file_name, line_number);
	const char *path = parse_value(arena, line);
	if (!path || *path != '/' || !path_normalize(arena, path))
		return avp_fail(verification->error, EBADMSG,
				"%s:%zu: %s must be a literal absolute path without `..`",
				file_name, line_number, name);
	if (!is_output)
		verification->policy_directory = path;

	/* The output was compiled on another host. Compose can load nothing from there. */
	int result = open_without_magic_links(path);
	if (result == -ENOENT)
		return 0;
	const char *real_path = result == 0 ? path_resolve(arena, path) : nullptr;
	if (!real_path)
		return avp_fail(verification->error, EBADMSG, "%s:%zu: cannot resolve %s=%s: %s",
				file_name, line_number, name, path,
				strerror(result < 0 ? -result : errno));
	return is_output ? check_output_variable(verification, file_name, real_path)
			 : check_policy_variable(verification, file_name, real_path);
}

static int check_environment_file(struct verification *verification, const char *file_name)
{
	const char *path = path_join(verification->arena, verification->directory, file_name);
	if (lstat(path, &(struct stat){ 0 }) != 0 && errno == ENOENT)
		return 0;
	int result = check_regular_file(verification, file_name);
	if (result < 0)
		return result;
	struct buffer content = { .arena = verification->arena };
	result = file_read(path, ENVIRONMENT_FILE_SIZE_LIMIT, &content);
	if (result < 0)
		return avp_fail(verification->error, -result, "cannot read %s: %m", path);
	if (strlen(buffer_get_string(&content)) != content.size)
		return avp_fail(verification->error, EBADMSG, "%s contains a NUL byte", file_name);

	char *remaining = arena_copy_string(verification->arena, buffer_get_string(&content)),
	     *line;
	remaining += string_get_bom_size(remaining, content.size);
	for (size_t line_number = 1; result == 0 && (line = strsep(&remaining, "\n"));
	     line_number++) {
		line[string_get_trimmed_length(line, strlen(line))] = '\0';
		if (strchr(line, '\r'))
			result = avp_fail(verification->error, EBADMSG,
					  "%s:%zu: the line contains a carriage return", file_name,
					  line_number);
		else if (*line && *line != '#')
			result = check_assignment(verification, file_name, line_number, line);
	}
	return result;
}

int verify_output_directory(struct arena *arena, const char *directory, EVP_PKEY *key,
			    const char **ret_policy_directory, struct avp_error *error)
{
	struct verification verification = { arena, .key = key, .error = error };
	int result = check_files(&verification, directory);
	if (result == 0)
		result = check_environment_file(&verification, ".env");
	if (result == 0)
		result = check_environment_file(&verification, "avpol.env");
	*ret_policy_directory = verification.policy_directory;
	return result;
}
