/* How the time and memory of a compile grow with ten times the rules or the profiles. */
#include <malloc.h>
#include <stdio.h>

#include "base/strings.h"
#include "tests/bench/bench.h"
#include "tests/support/filters.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static const char *const calls[] = { "read",  "write",	"lseek", "fcntl",   "mmap",
				     "prctl", "openat", "kill",	 "madvise", "futex" };

static void add_rule_on_many_calls(struct buffer *text, size_t index, uint32_t value)
{
	buffer_format(text, "deny syscall %s where arg%zu == %u\n", calls[index % ARRAY_LEN(calls)],
		      index / ARRAY_LEN(calls) % 2, value);
}

static void add_rule_on_one_call(struct buffer *text, size_t index, uint32_t value)
{
	buffer_format(text, "deny syscall ioctl where fd == %zu and request == %u\n", index % 16,
		      value);
}

static void add_file_rule_text(struct buffer *text, size_t index, uint32_t value)
{
	buffer_format(text, "allow read on \"/srv/%zu/%u\"\n", index % 16, value);
}

/* Each has a rule of its own, so that no two share a filter. */
static void add_profile_text(struct buffer *text, size_t index, uint32_t value)
{
	buffer_format(text, "}\nprofile p%zu extends sealed_call {\n", index);
	add_rule_on_many_calls(text, index, value);
	add_file_rule_text(text, index, value);
}

static const struct shape {
	const char *name;
	void (*add)(struct buffer *text, size_t index, uint32_t value);
	size_t count;
} shapes[] = {
	{ "syscall rules on ten calls", add_rule_on_many_calls, 300 },
	{ "syscall rules on one call", add_rule_on_one_call, 300 },
	{ "file rules", add_file_rule_text, 1000 },
	{ "profiles", add_profile_text, 30 },
};

static char *generate_policy(const struct shape *shape, size_t count)
{
	struct random random = { 1 };
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text, "avpol 1\nuse \"std/call\"\nprofile first extends sealed_call {\n");
	for (size_t i = 0; i < count; i++)
		shape->add(&text, i, (uint32_t)random_below(&random, INT32_MAX));
	buffer_format(&text, "}\n");
	return text.bytes;
}

static void compile_text(void *text)
{
	struct compilation *compilation = compile_or_fail("scaled.avpol", text);
	build_profile_bundle(compilation);
	compilation_free(compilation);
}

static double read_status_kib(const char *field)
{
	char line[256];
	double value = 0;
	FILE *status = fopen("/proc/self/status", "re");
	assert_non_null(status);
	while (fgets(line, sizeof(line), status))
		if (string_starts_with(line, field))
			value = strtod(line + strlen(field), nullptr);
	fclose(status);
	return value;
}

/* How far a compile raises the resident size, in KiB. The program's own share is not counted,
 * since it would hide the growth. */
static double measure_peak_memory(void *text)
{
	malloc_trim(0);
	FILE *reset = fopen("/proc/self/clear_refs", "we");
	assert_non_null(reset);
	fputs("5", reset);
	assert_int_equal(fclose(reset), 0);
	double before = read_status_kib("VmRSS:");
	compile_text(text);
	return read_status_kib("VmHWM:") - before;
}

static void measure_shape(const struct shape *shape)
{
	struct benchmark_case sizes[] = {
		{ "small", compile_text, .context = generate_policy(shape, shape->count) },
		{ "large", compile_text, .context = generate_policy(shape, 10 * shape->count) },
	};
	bench_run_interleaved(sizes, ARRAY_LEN(sizes), 11);
	double small = measure_peak_memory(sizes[0].context),
	       large = measure_peak_memory(sizes[1].context);
	printf("%zu and %zu %s: %.1f and %.1f ms, %.0f and %.0f KiB\n", shape->count,
	       10 * shape->count, shape->name, sizes[0].median_seconds * 1e3,
	       sizes[1].median_seconds * 1e3, small, large);
	bench_report_maximum("growth of time", sizes[1].median_seconds / sizes[0].median_seconds,
			     12);
	bench_report_maximum("growth of peak memory", large / small, 12);
}

int main(void)
{
	for (size_t i = 0; i < ARRAY_LEN(shapes); i++)
		measure_shape(&shapes[i]);
	return 0;
}
