#include "runtime/servers/sandbox/files/search.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/servers/sandbox/files/wildcard.h"

constexpr int POSITION_LIMIT = 2048;
/* Each level holds a descriptor. */
constexpr int DEPTH_LIMIT = 200;

/* The components of each pattern that the braces expand to, each list followed by an end marker. */
struct part {
	enum part_kind {
		PART_NAME,
		PART_ANY_DEPTH,
		PART_END,
		PART_END_DIRECTORY
	} kind;
	const struct wildcard *wildcard;
	bool matches_dot;
};

/* Bit N: the path so far matches a pattern up to part N. Following all such positions at once
 * reads each directory once, however many "**" and alternatives there are. */
typedef struct {
	uint64_t bits[POSITION_LIMIT / 64];
} position_set;

struct search_state {
	const struct search *search;
	LIST(struct part) parts;
	struct buffer path;
	bool has_match, has_skipped_hidden_name;
};

static bool has_position(const position_set *set, size_t index)
{
	return set->bits[index / 64] >> index % 64 & 1;
}

static bool is_end(const struct part *part)
{
	return part->kind == PART_END || part->kind == PART_END_DIRECTORY;
}

/* "**" may stand for nothing, but at the end it stands for at least one name. */
static void add_position(const struct search_state *state, position_set *set, size_t index)
{
	const struct part *parts = state->parts.items;
	for (;; index++) {
		set->bits[index / 64] |= UINT64_C(1) << index % 64;
		if (parts[index].kind != PART_ANY_DEPTH || is_end(&parts[index + 1]))
			return;
	}
}

unsigned char get_target_type(const struct search_match *found)
{
	struct stat status;
	if (found->type != DT_LNK)
		return found->type;
	return fstatat(found->directory, found->name, &status, 0) == 0 ? IFTODT(status.st_mode)
								       : DT_UNKNOWN;
}

/* The effect of one directory entry on a set of positions. */
struct transition {
	position_set next; /* for the entries beneath it */
	bool descends, matches, matches_directory, stops_at_link;
};

static struct transition compute_transition(struct search_state *state, const position_set *set,
					    const struct search_match *found)
{
	struct transition transition = {};
	for (size_t i = 0; i < state->parts.count; i++) {
		const struct part *part = &state->parts.items[i];
		if (!has_position(set, i) || is_end(part) ||
		    !wildcard_match_name(part->wildcard, found->name))
			continue;
		if (*found->name == '.' && !part->matches_dot) {
			state->has_skipped_hidden_name = true;
			continue;
		}
		transition.matches |= part[1].kind == PART_END;
		transition.matches_directory |= part[1].kind == PART_END_DIRECTORY;
		bool is_any_depth = part->kind == PART_ANY_DEPTH;
		if (is_any_depth && found->type == DT_LNK) {
			transition.stops_at_link = true;
		} else if (is_any_depth || !is_end(&part[1])) {
			add_position(state, &transition.next, is_any_depth ? i : i + 1);
			transition.descends = true;
		}
	}
	return transition;
}

static int is_not_dot_entry(const struct dirent *entry)
{
	return !strings_equal(entry->d_name, ".") && !strings_equal(entry->d_name, "..");
}

static int compare_names(const struct dirent **left, const struct dirent **right)
{
	return strcmp((*left)->d_name, (*right)->d_name);
}

static int search_directory(struct search_state *state, int parent, const char *name,
			    const position_set *set, unsigned depth);

static void visit_entry(struct search_state *state, int directory, const struct dirent *entry,
			const position_set *set, unsigned depth)
{
	struct stat status;
	struct search_match found = { directory, entry->d_name, .type = entry->d_type };
	if (found.type == DT_UNKNOWN &&
	    fstatat(directory, found.name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		found.type = IFTODT(status.st_mode);
	int type_error = found.type == DT_UNKNOWN ? errno : 0;
	struct transition transition = compute_transition(state, set, &found);

	struct buffer *path = &state->path;
	size_t length = path->size;
	if (length > 0 && path->bytes[length - 1] != '/')
		buffer_add(path, "/", 1);
	buffer_add(path, found.name, strlen(found.name));
	found.path = path->bytes;
	if (type_error)
		print_warning(found.path, strerrordesc_np(type_error));
	if (transition.stops_at_link && get_target_type(&found) == DT_DIR)
		report_skipped(state->search->page, found.path, LINK_NOT_FOLLOWED);
	if (transition.matches_directory && get_target_type(&found) == DT_DIR) {
		found.type = DT_DIR;
		transition.matches = true;
	}
	state->has_match |= transition.matches;
	if (transition.matches)
		state->search->report(state->search->context, &found);
	if (transition.descends && (found.type == DT_DIR || found.type == DT_LNK)) {
		int error =
			search_directory(state, directory, found.name, &transition.next, depth + 1);
		if (error && error != ENOTDIR && error != ENOENT)
			print_warning(path->bytes, strerrordesc_np(error));
	}
	path->bytes[path->size = length] = '\0';
}

/* Returns 0 or an errno. */
static int search_directory(struct search_state *state, int parent, const char *name,
			    const position_set *set, unsigned depth)
{
	if (depth > DEPTH_LIMIT)
		return ENAMETOOLONG;
	int directory = open_long_path(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct dirent **entries = nullptr;
	int count = directory < 0
			    ? -1
			    : scandirat(directory, ".", &entries, is_not_dot_entry, compare_names);
	int error = count < 0 ? errno : 0;
	for (int i = 0; i < count; i++) {
		visit_entry(state, directory, entries[i], set, depth);
		free(entries[i]);
	}
	free(entries);
	if (directory >= 0)
		close(directory);
	return error;
}

static void add_parts(struct search_state *state, struct arena *arena, const char *pattern,
		      position_set *start_set)
{
	const struct search *search = state->search;
	size_t first_index = state->parts.count;
	bool is_basename = search->matches_basename && !strchr(pattern, '/');
	char *rest = arena_format(arena, "%s%s", is_basename ? "**/" : "", pattern);
	enum part_kind end_kind = PART_END;
	for (const char *component; (component = strsep(&rest, "/"));) {
		if (strings_equal(component, ".."))
			fail_with_message("`..` cannot follow a wildcard");
		end_kind = !*component || strings_equal(component, ".") ? PART_END_DIRECTORY
									: PART_END;
		if (end_kind == PART_END)
			PUSH(arena, &state->parts,
			     { strings_equal(component, "**") ? PART_ANY_DEPTH : PART_NAME,
			       wildcard_compile(arena, component),
			       search->wildcards_match_dot || *component == '.' ||
				       string_starts_with(component, "\\.") });
	}
	PUSH(arena, &state->parts, { .kind = end_kind });
	if (state->parts.count > POSITION_LIMIT)
		fail_with_message(arena_format(
			arena, "the pattern expands to more than %d components", POSITION_LIMIT));
	add_position(state, start_set, first_index);
}

static position_set compile_pattern(struct search_state *state, struct arena *arena)
{
	const char *pattern = state->search->pattern;
	position_set start_set = {};
	pattern_list expansions = expand_braces(arena, pattern);
	FOR_EACH(expansion, &expansions) {
		/* An empty alternative before a slash leaves a leading slash too. */
		if (**expansion == '/' &&
		    (*pattern == '/' || strstr(pattern, "{/") || strstr(pattern, ",/")))
			fail_with_message(arena_format(
				arena, "`%s` must be relative; give its directory as `path`",
				*expansion));
		add_parts(state, arena, *expansion, &start_set);
	}
	/* A name that has braces is a pattern for itself. */
	if (expansions.count > 1)
		add_parts(state, arena, pattern, &start_set);
	return start_set;
}

static void explain_no_match(const struct search_state *state)
{
	const char *pattern = state->search->pattern;
	if (state->has_skipped_hidden_name)
		fputs("No match. Wildcards skipped names that begin with a dot; `.*` matches "
		      "those.\n",
		      stderr);
	if (*pattern == '!' || strpbrk(pattern, "(|\\") ||
	    (strchr(pattern, '{') && strstr(pattern, "..")))
		fputs("No match. A glob has only *, **, ?, [...], {a,b} and \\ as an escape.\n",
		      stderr);
}

void search_run(const struct search *search)
{
	struct arena arena = { 0 };
	struct search_state state = { search, .path.arena = &arena };
	position_set start_set = compile_pattern(&state, &arena);
	buffer_add(&state.path, search->start, strlen(search->start));
	const char *start = *search->start ? search->start : ".";
	int error = search_directory(&state, AT_FDCWD, start, &start_set, 0);
	if (error)
		fail_with_errno(start, error);
	if (!state.has_match)
		explain_no_match(&state);
	arena_free(&arena);
}
