/*
 * Selects the environment variables that a learned profile inherits. getenv() cannot be traced, so
 * the traced command receives only plausible candidates.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "tools/learn/learn.h"

constexpr int SCRIPT_SIZE_LIMIT = 1 << 20;
constexpr int MIN_PROGRAM_NAME_LENGTH = 3;

static bool matches_pattern(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_name_character(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

static bool contains_name(const char *text, const char *name)
{
	for (const char *found = text; (found = strstr(found, name)); found++)
		if ((found == text || !is_name_character(found[-1])) &&
		    !is_name_character(found[strlen(name)]))
			return true;
	return false;
}

static void add_script(struct buffer *text, const char *path)
{
	struct buffer script = { .arena = text->arena };
	struct stat status;
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	    file_read(path, SCRIPT_SIZE_LIMIT, &script) == 0 &&
	    strlen(buffer_get_string(&script)) == script.size)
		buffer_join(text, "\n", buffer_get_string(&script));
}

const char *learn_read_command_text(const struct learn_state *state)
{
	struct buffer text = { .arena = state->suggester->arena };
	for (char *const *argument = state->command; *argument; argument++) {
		const char *path = path_join(text.arena, state->workspace, *argument);
		buffer_join(&text, "\n", *argument);
		if (argument == state->command ||
		    (argument == state->command + 1 &&
		     matches_pattern("*.@(sh|bash|py|js|mjs|cjs|pl|rb)", path)))
			add_script(&text, path);
	}
	return buffer_get_string(&text);
}

/* GIT_AUTHOR_NAME is for git, and PYTHONPATH for python3. */
static bool is_for_program(const struct learn_state *state, const char *name)
{
	const char *slash = strrchr(state->command[0], '/');
	const char *program = slash ? slash + 1 : state->command[0];
	size_t length = strspn(program, "abcdefghijklmnopqrstuvwxyz");
	return length >= MIN_PROGRAM_NAME_LENGTH && strncasecmp(name, program, length) == 0 &&
	       !matches_pattern("*@(TOKEN*|KEY*|SECRET*|PASS*|CREDENTIAL*|AUTH|AUTH_*)", name);
}

static bool is_requested(const struct learn_state *state, const char *name)
{
	FOR_EACH(requested, &state->variables)
		if (strings_equal(*requested, name))
			return true;
	/* If the profile sets the variable, a mere mention does not justify inheriting it. */
	bool is_set = profile_find_setting(state->suggester->confinement->profile, SETTING_VARIABLE,
					   name);
	return !matches_pattern("@(_|PWD|OLDPWD)", name) && !is_set &&
	       (contains_name(state->command_text, name) || is_for_program(state, name));
}

/* Temporary files belong in the workspace, and the other names describe the launcher's shell. */
static bool may_contain_paths(const char *name, const char *value)
{
	return *value == '/' && !matches_pattern("@(_|PWD|OLDPWD|SHELL|TMPDIR)", name);
}

/* True if the command used a path in variable `name` that the profile's own value lacks. */
static bool was_path_used(const struct learn_state *state, const char *name)
{
	struct arena *arena = state->suggester->arena;
	const struct setting *setting = profile_find_setting(state->suggester->confinement->profile,
							     SETTING_VARIABLE, name);
	const char *profile_paths = arena_format(
		arena, ":%s:", setting && setting->value.path ? setting->value.path : "");
	for (char *rest = arena_copy_string(arena, getenv(name)), *part;
	     (part = strsep(&rest, ":"));) {
		const char *path = path_normalize(arena, part);
		if (path && map_find_string(&state->used_paths, path) &&
		    !strstr(profile_paths, arena_format(arena, ":%s:", path)))
			return true;
	}
	return false;
}

struct strings learn_list_candidate_variables(const struct learn_state *state)
{
	struct arena *arena = state->suggester->arena;
	struct strings names = { 0 };
	for (char **variable = environ; *variable; variable++) {
		const char *name = arena_copy_substring(arena, *variable, strcspn(*variable, "="));
		const char *value = *variable + strlen(name) + 1;
		/* For duplicate names, only the first entry counts. */
		if (matches_pattern("[a-z_]*([a-z0-9_])", name) && getenv(name) == value &&
		    (may_contain_paths(name, value) || is_requested(state, name)))
			PUSH(arena, &names, name);
	}
	SORT(&names, compare_strings);
	return names;
}

struct strings learn_list_used_variables(const struct learn_state *state)
{
	struct strings candidates = learn_list_candidate_variables(state), names = { 0 };
	FOR_EACH(name, &candidates)
		if (is_requested(state, *name) || was_path_used(state, *name))
			PUSH(state->suggester->arena, &names, *name);
	return names;
}
