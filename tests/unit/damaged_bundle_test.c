/* Each bundle that avpc writes, with each byte changed and cut at each length, is refused by all.
 */
#include <fcntl.h>
#include <unistd.h>

#include "compiler/bundle/reader/load.h"
#include "runtime/launch/api/avp.h"
#include "tests/support/test.h"

static const char policy[] =
	"avpol 1; use \"std/call\"\n"
	"profile p extends sealed_call { allow connect tcp 443; deny write on $workspace / \"a\" "
	"}\n"
	"deployment d { netguard; secret s generated; allow c -> internet on 443\n"
	"container c { image \"i\"; command \"c\"; holds s } }\n";

static const struct row {
	const char *name, *profile;
} rows[] = {
	{ "policy.avpb", "p" },
	{ "containers/c/policy.avpb", "c" },
	{ "netguard.avpb", nullptr },
	/* avpc then knows a bundle by its first bytes, and takes anything else for a policy. */
	{ "renamed", "p" },
};

struct damaged_file {
	const struct row *row;
	const char *directory, *path;
};

static bool library_loads(const char *path)
{
	struct avp_bundle *bundle = nullptr;
	struct avp_error error;
	int result = avp_bundle_open(path, &bundle, &error);
	avp_bundle_close(bundle);
	return result == 0;
}

static bool compiler_loads(const char *path)
{
	struct compilation *compilation = load_policy((struct policy_input){ .path = path });
	bool succeeded = compilation_succeeded(compilation);
	compilation_free(compilation);
	return succeeded;
}

static bool is_output(const struct damaged_file *damaged_file)
{
	return strstr(damaged_file->path, ".avpb");
}

static void expect_programs_to_refuse(const struct damaged_file *damaged_file)
{
	struct run_result launch =
		RUN(get_program_path("avp-run"), damaged_file->path,
		    damaged_file->row->profile ? damaged_file->row->profile : "none", "--", "echo",
		    "ran");
	assert_status(launch, 126);
	assert_string_equal(launch.out, "");
	assert_contains(launch.err, FORMAT("cannot load %s", damaged_file->path));
	const char *audited =
		is_output(damaged_file) ? damaged_file->directory : damaged_file->path;
	struct run_result explained = RUN(get_program_path("avpc"), "explain", audited);
	assert_in_range(explained.status, 1, 2);
	assert_string_equal(explained.out, "");
	assert_status(RUN(get_program_path("avpc"), "diff", audited, audited), 2);
}

static void expect_refusal(const struct damaged_file *damaged_file, const char *damage, size_t at)
{
	if (library_loads(damaged_file->path) || compiler_loads(damaged_file->path))
		fail_msg("it loads with %s at byte %zu", damage, at);
	/* These cost a process or a proof each. */
	if (at % (is_thorough() ? 61 : 4001) == 0)
		expect_programs_to_refuse(damaged_file);
}

static void is_refused_with_any_damage(void **state)
{
	const struct row *row = *state;
	const char *directory = FORMAT("%s/out", create_scratch_directory());
	assert_status(RUN("sh", "-ec", "$0 compile $1 -o $2; cp $2/policy.avpb $2/renamed",
			  get_program_path("avpc"),
			  write_file(create_scratch_directory(), "p", policy), directory),
		      0);
	struct damaged_file damaged_file = { row, directory,
					     FORMAT("%s/%s", directory, row->name) };
	size_t size;
	const char *bytes = read_file(damaged_file.path, &size);
	int fd = open(damaged_file.path, O_WRONLY | O_CLOEXEC);
	for (size_t at = 0; at < size; at++) {
		assert_int_equal(
			pwrite(fd, &(char){ (char)(bytes[at] ^ 1 << at % 8) }, 1, (off_t)at), 1);
		expect_refusal(&damaged_file, "a changed bit", at);
		assert_int_equal(pwrite(fd, &bytes[at], 1, (off_t)at), 1);
	}

	assert_true(library_loads(damaged_file.path));
	assert_status(RUN(get_program_path("avpc"), "explain",
			  is_output(&damaged_file) ? directory : damaged_file.path),
		      0);
	assert_true(!row->profile || compiler_loads(damaged_file.path));

	for (size_t length = size + 1; length + 1 > 0; length--) {
		assert_int_equal(ftruncate(fd, (off_t)length), 0);
		if (length != size)
			expect_refusal(&damaged_file, "its end", length);
	}
	close(fd);
	print_message("%zu bytes\n", size);
}

int main(void)
{
	ROW_TESTS(tests, rows, is_refused_with_any_damage);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
