/* Checks the dependencies between directories against the architecture's layers. It reads both the
 * #include lines and the objects' symbols, because a header can declare another directory's
 * function. */
#include <fnmatch.h>
#include <unistd.h>

#include "base/map.h"
#include "base/strings.h"
#include "compiler/model/deployment.h"
#include "tests/support/test.h"

#define PRODUCT_DIRECTORIES "base", "grammar", "compiler", "runtime", "probes", "tools"

/* It defines malloc() and its relatives for avp-run. A call to those is a call to libc. */
#define LIBC_REPLACEMENT "runtime/launch/run/memory.c"

/* Extended shell patterns. The first row that matches a file applies. */
static const struct {
	const char *file, *may_use;
} layers[] = {
	{ "base/*", "base/*" },
	{ "grammar/*", "@(base|grammar)/*" },
	/* The launch code can be audited on its own. */
	{ "runtime/launch/*", "runtime/launch/*" },
	{ "runtime/*", "@(base|runtime)/*" },
	{ "compiler/model/*", "@(base|compiler/model|runtime/launch/bundle)/*" },
	/* The proof is independent of the generator, and the generator of the proof. */
	{ "compiler/lower/proof/*", "@(base|compiler/model|compiler/lower/proof)/*" },
	{ "compiler/lower/seccomp/*", "@(base|compiler/model|compiler/lower/seccomp)/*" },
	{ "compiler/resolve/*", "@(base|grammar|compiler/model|compiler/resolve)/*" },
	{ "compiler/*", "@(base|grammar|compiler|runtime)/*" },
	{ "probes/agent/*", "@(base|probes/agent|compiler/model/tables|runtime/launch)/*" },
	{ "tools/cli/*", "!(tests/*)" },
	{ "probes/*", "!(@(tests|tools/cli)/*)" },
	{ "tools/*", "!(@(tests|probes|tools/cli)/*)" },
};

/* `file` includes `used_file`, or refers to a symbol that `used_file` defines. */
struct dependency {
	const char *file, *used_file;
	const char *cause; /* "#include", or the symbol */
};

struct dependencies {
	struct dependency *items;
	size_t count, capacity;
};

static struct strings split_output_lines(struct run_result result)
{
	assert_status(result, 0);
	struct strings lines = {};
	char *rest = FORMAT("%s", result.out);
	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		PUSH(get_test_arena(), &lines, line);
	return lines;
}

static struct strings list_sources(const char *name_pattern)
{
	return split_output_lines(
		RUN_WITH((struct run_options){ .directory = get_source_path(".") }, "find",
			 PRODUCT_DIRECTORIES, "-name", name_pattern, "!", "-name", "*.bpf.c"));
}

static struct dependencies read_include_dependencies(void)
{
	struct strings lines = split_output_lines(
		RUN_WITH((struct run_options){ .directory = get_source_path(".") }, "grep", "-rE",
			 "^#include \"[^\"]*/", PRODUCT_DIRECTORIES));
	struct dependencies dependencies = {};
	FOR_EACH(line, &lines) {
		char *rest = FORMAT("%s", *line);
		const char *file = strsep(&rest, ":");
		strsep(&rest, "\"");
		PUSH(get_test_arena(), &dependencies, { file, strsep(&rest, "\""), "#include" });
	}
	return dependencies;
}

/* A source file is compiled for glibc, for musl, or for both. */
static const char *find_object(const char *source)
{
	int stem_length = (int)(strlen(source) - strlen(".c"));
	const char *object = FORMAT(BUILD_DIRECTORY "/objects/%.*s.o", stem_length, source);
	return access(object, F_OK) == 0
		       ? object
		       : FORMAT(BUILD_DIRECTORY "/musl/%.*s.o", stem_length, source);
}

struct symbol_table {
	struct map definitions; /* a struct strings of source files for each symbol */
	struct dependencies references; /* without `used_file` */
};

/* `line` is nm's "SYMBOL TYPE ...". */
static void add_symbol(struct symbol_table *table, const char *source, char *line)
{
	struct arena *arena = get_test_arena();
	const char *symbol = strsep(&line, " ");
	if (strchr("Uwv", *line)) {
		PUSH(arena, &table->references, { source, .cause = symbol });
	} else if (!strings_equal(source, LIBC_REPLACEMENT)) {
		void **sources = map_get_string_slot(arena, &table->definitions, symbol);
		if (!*sources)
			*sources = arena_allocate(arena, 1, sizeof(struct strings));
		PUSH(arena, (struct strings *)*sources, source);
	}
}

/* Attributes the symbols of the objects of `sources` to those sources, or to `alias` if it is set.
 */
static void add_objects(struct symbol_table *table, const struct strings *sources,
			const char *alias)
{
	struct arena *arena = get_test_arena();
	struct map sources_by_object = {};
	struct strings command = {};
	PUSH(arena, &command, "nm");
	PUSH(arena, &command, "-APg");
	FOR_EACH(source, sources) {
		const char *object = find_object(*source);
		*map_get_string_slot(arena, &sources_by_object, object) = (void *)*source;
		PUSH(arena, &command, object);
	}
	PUSH(arena, &command, nullptr);
	struct strings lines = split_output_lines(run_argv((struct run_options){}, command.items));
	FOR_EACH(line, &lines) {
		const char *separator = strstr(*line, ".o: ");
		assert_non_null(separator);
		const char *object = FORMAT("%.*s.o", (int)(separator - *line), *line);
		add_symbol(table, alias ?: map_find_string(&sources_by_object, object),
			   FORMAT("%s", separator + strlen(".o: ")));
	}
}

static struct symbol_table read_symbol_table(void)
{
	struct symbol_table table = {};
	struct strings sources = list_sources("*.c");
	add_objects(&table, &sources, nullptr);
	return table;
}

static void add_misplaced_object(struct symbol_table *table, const char *alias, const char *source)
{
	struct strings sources = {};
	PUSH(get_test_arena(), &sources, source);
	add_objects(table, &sources, alias);
}

static size_t count_common_prefix(const char *first, const char *second)
{
	size_t length = 0;
	while (first[length] && first[length] == second[length])
		length++;
	return length;
}

/* Two programs may define the same symbol; a reference is to the nearest definition. */
static struct dependencies resolve_references(const struct symbol_table *table)
{
	struct dependencies dependencies = {};
	FOR_EACH(reference, &table->references) {
		const struct strings *sources =
			map_find_string(&table->definitions, reference->cause);
		if (!sources)
			continue;
		const char *nearest = sources->items[0];
		FOR_EACH(source, sources)
			if (count_common_prefix(*source, reference->file) >
			    count_common_prefix(nearest, reference->file))
				nearest = *source;
		PUSH(get_test_arena(), &dependencies,
		     { reference->file, nearest, reference->cause });
	}
	return dependencies;
}

static struct dependencies merge_dependencies(const struct symbol_table *table)
{
	struct dependencies dependencies = read_include_dependencies(),
			    references = resolve_references(table);
	PUSH_ALL(get_test_arena(), &dependencies, &references);
	return dependencies;
}

static bool is_allowed(const char *file, const char *used_file)
{
	for (size_t i = 0; i < ARRAY_LEN(layers); i++)
		if (fnmatch(layers[i].file, file, FNM_EXTMATCH) == 0)
			return fnmatch(layers[i].may_use, used_file, FNM_EXTMATCH) == 0;
	return false;
}

/* Returns one line for each dependency that `layers` forbids. */
static const char *find_violations(const struct dependencies *dependencies)
{
	const char *violations = "";
	FOR_EACH(dependency, dependencies)
		if (!is_allowed(dependency->file, dependency->used_file))
			violations =
				FORMAT("%s%s may not use %s (%s)\n", violations, dependency->file,
				       dependency->used_file, dependency->cause);
	return violations;
}

/* A component is a directory, except that a program's main.c is one by itself. */
static const char *get_component(const char *file)
{
	const char *name = strrchr(file, '/');
	return strings_equal(name, "/main.c") ? file : FORMAT("%.*s", (int)(name - file), file);
}

/* Returns a path along `edges` between the components `from` and `to`, or nullptr. */
static const char *find_path(const struct dependencies *edges, const char *from, const char *to,
			     struct map *visited)
{
	if (strings_equal(from, to))
		return to;
	if (!map_add_string(get_test_arena(), visited, from))
		return nullptr;
	FOR_EACH(edge, edges) {
		const char *rest = strings_equal(edge->file, from)
					   ? find_path(edges, edge->used_file, to, visited)
					   : nullptr;
		if (rest)
			return FORMAT("%s -(%s)-> %s", from, edge->cause, rest);
	}
	return nullptr;
}

/* Returns "" if the components have no cycle. */
static const char *find_cycle(const struct dependencies *dependencies)
{
	struct dependencies edges = {};
	struct map known_edges = {};
	FOR_EACH(dependency, dependencies) {
		struct dependency edge = { get_component(dependency->file),
					   get_component(dependency->used_file),
					   dependency->cause };
		if (strings_equal(edge.file, edge.used_file) ||
		    !map_add_string(get_test_arena(), &known_edges,
				    FORMAT("%s %s", edge.file, edge.used_file)))
			continue;
		const char *path = find_path(&edges, edge.used_file, edge.file, &(struct map){});
		if (path)
			return FORMAT("%s -(%s)-> %s", edge.file, edge.cause, path);
		PUSH(get_test_arena(), &edges, edge);
	}
	return "";
}

static void dependencies_follow_the_layers_without_cycles(void **)
{
	struct symbol_table table = read_symbol_table();
	struct dependencies dependencies = merge_dependencies(&table);
	assert_string_equal(find_violations(&dependencies), "");
	assert_string_equal(find_cycle(&dependencies), "");
}

static void layers_forbid_upward_dependencies(void **)
{
	assert_false(is_allowed("compiler/emit/a.c", "tools/deploy/project.h"));
	assert_false(is_allowed("compiler/emit/a.c", "probes/agent/protocol.h"));
	assert_false(is_allowed("runtime/launch/libavp/a.c", "base/arena.h"));
	assert_false(is_allowed("runtime/launch/run/a.c", "runtime/servers/common/digest.h"));
	assert_false(is_allowed("runtime/servers/egress/a.c", "compiler/compile.h"));
	assert_false(is_allowed("compiler/lower/proof/a.c", "compiler/lower/seccomp/a.h"));
	assert_false(is_allowed("tools/audit/lint/a.c", "tools/cli/cli.h"));
}

static void include_cycle_is_detected(void **)
{
	struct dependencies dependencies = read_include_dependencies();
	PUSH(get_test_arena(), &dependencies,
	     { "compiler/resolve/a.c", "compiler/resolve/deployment/builder.h", "#include" });
	assert_contains(find_cycle(&dependencies),
			"compiler/resolve -(#include)-> compiler/resolve/deployment");
}

/* The control for the symbol check: real objects, attributed to directories that may not use what
 * they refer to. No #include line shows these dependencies. */
static void symbol_dependencies_are_detected(void **)
{
	struct symbol_table table = read_symbol_table();
	add_misplaced_object(&table, "compiler/resolve/a.c", "compiler/resolve/policy/policy.c");
	struct dependencies dependencies = merge_dependencies(&table);
	assert_contains(find_cycle(&dependencies), "-(resolve_deployment)->");

	add_misplaced_object(&table, "runtime/launch/run/a.c", "compiler/compile.c");
	dependencies = merge_dependencies(&table);
	assert_contains(find_violations(&dependencies),
			"runtime/launch/run/a.c may not use compiler/resolve/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dependencies_follow_the_layers_without_cycles),
		cmocka_unit_test(layers_forbid_upward_dependencies),
		cmocka_unit_test(include_cycle_is_detected),
		cmocka_unit_test(symbol_dependencies_are_detected),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
