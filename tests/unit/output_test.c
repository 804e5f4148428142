/* What `avpc compile` leaves in its directory: the same bytes each time, and never half a result.
 */
#include "tests/support/policies.h"
#include "tests/support/random.h"

static const char *const statements[] = {
	"param zebra path from env \"Z\"",
	"param cache path = $zebra / \"c\" under $zebra",
	"let ports = 443, 80",
	"allow read on \"/srv/данные и 資料\", $cache optional",
	"allow write on $cache",
	"deny execute on \"/srv\"",
	"allow connect tcp $ports,\n    8000..8010",
	"deny connect tcp 8005",
	"allow syscall personality where arg0 in { 0, 8 }",
	"allow syscall personality where arg0 > 100",
	"deny syscall lseek where offset >= 0x80000000 with EOVERFLOW",
	"deny syscall lseek where whence == 4 with kill",
	"deny syscall mmap where prot has PROT_WRITE\n    and prot has PROT_EXEC",
	"deny syscall mmap where flags has MAP_HUGETLB",
	"allow syscall setsid, @ipc",
	"env B inherit # a comment",
	"env A = $cache",
	"limit time 10s, output 1MiB",
};

static const char *format_policy(const char *const *lines)
{
	struct buffer body = { .arena = get_test_arena() };
	for (size_t i = 0; i < ARRAY_LEN(statements); i++)
		buffer_format(&body, "    %s\n", lines[i]);
	return FORMAT("avpol 1\nuse \"std/call\"\nprofile p extends sealed_call {\n%s}\n",
		      body.bytes);
}

/* Runs a script in a new directory that holds the policies `one` and `two`. There, `sum DIR` prints
 * every name in DIR and a checksum of each file. */
static struct run_result run_script(const char *script)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "one", FORMAT("%sprofile old {}\n", format_policy(statements)));
	write_file(directory, "two",
		   "avpol 1; use \"std/call\"; profile p extends sealed_call {}\n"
		   "profile new extends p {}\n");
	return RUN_WITH((struct run_options){ .directory = directory }, "bash", "-euc",
			FORMAT("avpc=$0\n"
			       "sum() { (cd \"$1\"; find . | sort; find . -type f | sort | xargs "
			       "cksum); }\n"
			       "%s",
			       script),
			get_program_path("avpc"));
}

/* clang-format off */
static const struct script {
	const char *name, *script, *out;
} scripts[] = {
	{ "the files", "$avpc compile two -o out; cd out; find . -type f | LC_ALL=C sort",
	  "./.avpc-files\n./policy.avpb\n./seccomp/new.aarch64.bpf\n./seccomp/new.x86_64.bpf\n"
	  "./seccomp/p.aarch64.bpf\n./seccomp/p.x86_64.bpf\n" },
	{ "the same from any directory, umask, locale and environment",
	  "mkdir -p a/lib 'b c'; mv one a/lib; echo 'avpol 1; use \"lib/one\"; profile q extends p {}' >a/main\n"
	  "cp -r a 'b c/d'; (cd a; $avpc compile main -o ../first)\n"
	  "(umask 077; env -i LC_ALL=C.UTF-8 TZ=Asia/Tokyo Z=/z $avpc compile \"$PWD/b c/d/main\" -o second)\n"
	  "diff -r first second; grep -c \"$PWD\" second/policy.avpb || :", "0\n" },
	{ "the same however the file was saved",
	  "$avpc compile one -o clean; mkdir v\n"
	  "for edit in 's/$/\\r/' '1s/^/\\xef\\xbb\\xbf/' 's/^    /\\t/' 's/$/ \\t/' 's/ on /\\ton\\t/'; do\n"
	  "  sed \"$edit\" one >v/one; cmp -s one v/one && exit 1; $avpc compile v/one -o out; diff -r clean out\n"
	  "done\n"
	  "head -c -1 one >v/one; $avpc compile v/one -o out; diff -r clean out", "" },
	{ "an error makes no directory", "echo oops >>one; $avpc compile one -o a/out || echo $?; ls", "1\none\ntwo\n" },
	{ "an error leaves the earlier output",
	  "$avpc compile one -o out; sum out >before; echo 'profile q { assert can read \"/\" }' >>two\n"
	  "$avpc compile two -o out || echo $?; sum out | diff before -", "1\n" },
	{ "a failed write leaves the earlier output",
	  "$avpc compile one -o out; sum out >before\n"
	  "(ulimit -f 2; $avpc compile two -o out 2>&1 || echo $?; $avpc compile two -o a/b 2>/dev/null || :) | cat\n"
	  "sum out | diff before -; test ! -e a", "avpc: cannot write out/policy.avpb: File too large\n2\n" },
	{ "a directory in the way leaves the earlier output",
	  "$avpc compile one -o out; mkdir out/seccomp/new.x86_64.bpf; sum out >before\n"
	  "$avpc compile two -o out || echo $?; sum out | diff before -", "2\n" },
	{ "stale files go and the user's stay",
	  "$avpc compile one -o out; $avpc compile two -o fresh\n"
	  "for directory in out fresh; do echo mine | tee $directory/notes >$directory/seccomp/mine.x86_64.bpf; done\n"
	  "$avpc compile two -o out; diff -r fresh out", "" },
	{ "a manifest cannot name a file outside",
	  "mkdir out; printf '../one\\n%s\\n' \"$PWD/two\" >out/.avpc-files; $avpc compile two -o out; ls", "one\nout\ntwo\n" },
	{ "a link is replaced, not written through",
	  "mkdir out; echo mine >file; ln -s ../file out/policy.avpb; ln -s ../file out/policy.avpb.avpc-new\n"
	  "$avpc compile two -o out; cat file; find out -type l", "mine\n" },
	{ "an unchanged file is not touched",
	  "$avpc compile one -o out; find out -type f -exec touch -d @1000 {} +; echo '# more' | cat - one >three\n"
	  "$avpc compile three -o out; find out/seccomp -type f -newermt @1000", "" },
	{ "compiles into one directory take turns",
	  "$avpc compile one -o a; $avpc compile two -o b\n"
	  "for i in 1 2 3 4; do for policy in one two; do { $avpc compile $policy -o out || echo failed; } & done; done; wait\n"
	  "diff -r a out >/dev/null || diff -r b out", "" },
};
/* clang-format on */

static void expect_script(const char *script, const char *out)
{
	struct run_result result = run_script(script);
	assert_status(result, 0);
	assert_string_equal(result.out, out);
}

static void test_script_output(void **state)
{
	const struct script *row = *state;
	expect_script(row->script, row->out);
}

static struct buffer compile_bundle(const char *policy)
{
	struct compilation *compilation = compile_text(policy);
	get_default_confinement(compilation);
	return build_profile_bundle(compilation);
}

static bool enforce_the_same(struct buffer a, struct buffer b)
{
	size_t from = sizeof(struct avp_header), to = ((struct avp_header *)a.bytes)->map_offset;
	return to == ((struct avp_header *)b.bytes)->map_offset &&
	       memcmp(a.bytes + from, b.bytes + from, to - from) == 0;
}

static void the_order_of_statements_changes_nothing_enforced(void **)
{
	struct buffer first = compile_bundle(format_policy(statements));
	const char *lines[ARRAY_LEN(statements)];
	memcpy(lines, statements, sizeof(lines));
	struct random random = { 1 };
	for (int round = 0; round < 30; round++) {
		for (size_t i = ARRAY_LEN(lines) - 1; i > 0; i--) {
			const char **other = &lines[random_below(&random, i + 1)], *held = *other;
			*other = lines[i];
			lines[i] = held;
		}
		assert_true(enforce_the_same(first, compile_bundle(format_policy(lines))));
	}
	lines[0] = FORMAT("%s; deny connect tcp 80", lines[0]);
	assert_false(enforce_the_same(first, compile_bundle(format_policy(lines))));
}

static void nor_does_the_order_of_profiles_parents_and_sets(void **)
{
	const char *a = "profile a { param x path; allow syscall kill where pid in { 1, 7, 3 } }";
	const char *b = "profile b { param w path; allow syscall kill where sig == 1 or pid == 9 }";
	assert_true(enforce_the_same(
		compile_bundle(FORMAT("avpol 1; %s; %s; profile p extends a, b {}", a, b)),
		compile_bundle(
			FORMAT("avpol 1; profile p extends b, a {}; %s; profile a { allow syscall "
			       "kill where pid in { 7, 3, 1, 7 }; param x path }",
			       b))));
}

static void a_comment_changes_only_the_source_map(void **)
{
	struct buffer plain = compile_bundle(format_policy(statements));
	struct buffer commented = compile_bundle(FORMAT("# Notes.\n%s", format_policy(statements)));
	assert_true(enforce_the_same(plain, commented));
	assert_int_equal(plain.size, commented.size);
	assert_memory_not_equal(plain.bytes, commented.bytes, plain.size);
}

int main(void)
{
	ROW_TESTS(script_tests, scripts, test_script_output);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_order_of_statements_changes_nothing_enforced),
		cmocka_unit_test(nor_does_the_order_of_profiles_parents_and_sets),
		cmocka_unit_test(a_comment_changes_only_the_source_map),
	};
	return cmocka_run_group_tests(script_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
