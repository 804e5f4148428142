/* Common uses of real programs under sealed_call. */
#include <sys/stat.h>

#include "tests/support/confined.h"
#include "tests/support/jobs.h"

static const struct program_case {
	const char *name;
	const char *program; /* in /usr/bin */
	const char *script, *out;
} program_cases[] = {
	{ "bash", "bash",
	  "echo x >/dev/null; cat <(echo a) - <<<b | sort -r; ulimit -n; f=$(mktemp); rm $f",
	  "b\na\n4096\n" },
	{ "timeout ends only its command", "timeout", "timeout 0.2 sleep 5 || echo $?", "124\n" },
	{ "coreutils", "install",
	  "mkdir a b; echo x >a/f; mv a/f b/f; ln b/f a/g; ln -s g a/h; install -m 640 a/h c;"
	  "mkfifo p; nice ls -l >/dev/null; id >/dev/null; stat -c '%a %h' c a/g; rm -r a b",
	  "640 1\n644 2\n" },
	{ "cp -p", "cp",
	  "touch -d @1000 a; chmod 751 a; cp -p a b; mkdir d; mv a d; cp -a d e;"
	  "stat -c '%a %Y' b e/a",
	  "751 1000\n751 1000\n" },
	{ "tar", "tar",
	  "mkdir -p d/e out; echo x >d/e/f; ln -s e/f d/l; chmod 750 d/e; touch -d @1000 d/e/f d/e;"
	  "tar -czf t.tgz d; tar -xpzf t.tgz -C out; stat -c '%a %Y' out/d/e out/d/e/f; cat "
	  "out/d/l",
	  "750 1000\n644 1000\nx\n" },
	{ "git", "git",
	  "git init -q -b main r; cd r; echo x >f; chmod +x f; git add f;"
	  "git -c user.name=test -c user.email=test@example.com commit -qm first; git gc -q;"
	  "git clone -q . ../s; cd ../s; git log --format=%s; git status --short; stat -c %a f",
	  "first\n755\n" },
	{ "gcc", "gcc", "echo 'int main(void) { return 0; }' >a.c; gcc a.c; stat -c %a a.out",
	  "755\n" },
	{ "make", "make",
	  "printf 'all: a b\\n\\t@cat a b\\na b:\\n\\t@echo $@ >$@\\n' >Makefile; make -j2",
	  "a\nb\n" },
	{ "sqlite", "sqlite3",
	  "sqlite3 db 'pragma journal_mode=wal; create table t(x); insert into t values (42)';"
	  "sqlite3 db 'vacuum; select x from t'",
	  "wal\n42\n" },
	{ "setfattr", "setfattr",
	  "touch f; setfattr -n user.a -v b f; getfattr --only-values -n user.a f", "b" },
	{ "asyncio wakes up", "python3", "/usr/bin/python3 asyncio_wakeup.py", "True\n" },
	{ "a Python thread", "python3", "/usr/bin/python3 start_thread.py", "ran\n" },
	{ "Python files and children", "python3", "/usr/bin/python3 files_and_children.py", "f\n" },
	{ "node", "node",
	  "node -e \"const fs = require('fs'); fs.writeFileSync('a', 'x');"
	  "fs.promises.copyFile('a', 'b').then(() => require('child_process')"
	  ".execFile('cat', ['b'], (error, out) => console.log(error, out)))\"",
	  "null x\n" },
};

static struct run_result run_script(const char *program, const char *rules, const char *script)
{
	require_landlock_abi(6);
	require_program(FORMAT("/usr/bin/%s", program));
	struct confined call = compile_sealed_call(rules);
	return RUN_CONFINED(&call, "bash", "-ec", FORMAT("umask 022; %s", embed_job_files(script)));
}

static void program_succeeds(void **state)
{
	const struct program_case *row = *state;
	struct run_result result = run_script(row->program, "", row->script);
	assert_status(result, 0);
	assert_string_equal(result.err, "");
	assert_string_equal(result.out, row->out);
}

/* The fixes that docs/reference/standard-library.md documents. */
static const struct fix {
	const char *name, *program, *script, *expected_error, *rule;
} fixes[] = {
	{ "running a build", "gcc", "echo 'int main(void) { return 0; }' >a.c; gcc a.c; ./a.out",
	  "Permission denied", "allow execute on $workspace" },
	{ "a new session", "python3",
	  "/usr/bin/python3 -c \"import subprocess; subprocess.run(['true'], "
	  "start_new_session=True)\"",
	  "Operation not permitted", "allow syscall setsid, setpgid, kill" },
	{ "a file in memory", "python3",
	  "/usr/bin/python3 -c \"import os; os.memfd_create('name')\"", "Operation not permitted",
	  "allow syscall memfd_create" },
	{ "multiprocessing", "python3",
	  "/usr/bin/python3 -c \"import multiprocessing; multiprocessing.Pool(2).map(abs, [-1])\"",
	  "Permission denied", "allow read, write on \"/dev/shm\"" },
	{ "watching files", "node", "node -e \"require('fs').watch('.').close()\"", "EPERM",
	  "allow syscall inotify_init, inotify_init1, inotify_add_watch, inotify_rm_watch" },
	{ "memory usage", "node", "node -e 'process.memoryUsage()'", "EACCES",
	  "allow read on \"/proc\"" },
};

static void documented_rule_fixes_the_denial(void **state)
{
	const struct fix *fix = *state;
	assert_contains(read_file(get_source_path("docs/reference/standard-library.md"), nullptr),
			fix->rule);
	struct run_result refused = run_script(fix->program, "", fix->script);
	assert_int_not_equal(refused.status, 0);
	assert_contains(refused.err, fix->expected_error);
	assert_status(run_script(fix->program, fix->rule, fix->script), 0);
}

/* The example that opens docs/reference/language.md. */
static void the_report_profile_keeps_its_rules(void **)
{
	require_landlock_abi(6);
	require_program("/usr/share/fonts");
	const char *example = strstr(
		read_file(get_source_path("docs/reference/language.md"), nullptr), "avpol 1\n");
	struct confined call = compile_confinement(
		arena_copy_substring(get_test_arena(), example,
				     (size_t)(strstr(example, "```") - example)),
		"report");
	const char *data = create_scratch_directory();
	call.workspace = create_scratch_directory();
	call.setting = FORMAT("data=%s", data);
	assert_int_equal(mkdir(FORMAT("%s/sales", data), 0755), 0);
	write_file(data, "sales/total", "42\n");
	write_file(data, "wages", "7\n");

	struct run_result result =
		RUN_CONFINED(&call, "bash", "-c", "cat $0/sales/total $0/wages; ulimit -n", data);
	assert_string_equal(result.out, "42\n256\n");
	assert_contains(result.err, "wages: Permission denied");
}

static void tools_cannot_change_a_file_outside(void **)
{
	require_landlock_abi(6);
	require_program("/usr/bin/setfattr");
	struct confined call = compile_sealed_call("");
	const char *file = write_file(create_scratch_directory(), "file", "");
	const char *const *const commands[] = { ARGUMENTS("chmod", "700", file),
						ARGUMENTS("touch", file),
						ARGUMENTS("setfattr", "-n", "user.a", file) };
	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		const char *before = RUN("stat", "-c", "%a %y %z", file).out;
		struct run_result result = run_confined(&call, commands[i], nullptr);
		assert_status(result, 1);
		assert_contains(result.err, "Permission denied");
		assert_string_equal(RUN("stat", "-c", "%a %y %z", file).out, before);
		assert_status(run_argv(call.options, commands[i]), 0);
	}
}

static void avpc_runs_the_standard_module_directly(void **)
{
	require_landlock_abi(6);
	struct run_options options = { .unprivileged = true,
				       .directory = create_scratch_directory() };
	struct run_result result =
		RUN_WITH(options, get_program_path("avpc"), "run", "std/call", "sealed_call",
			 "--set", "workspace=.", "--", "sh", "-c", "echo made >file; ls /proc");
	assert_status(result, 2);
	assert_contains(result.err, "Permission denied");
	assert_string_equal(read_file(FORMAT("%s/file", options.directory), nullptr), "made\n");
}

int main(void)
{
	ROW_TESTS(job_tests, program_cases, program_succeeds);
	ROW_TESTS(suggestion_tests, fixes, documented_rule_fixes_the_denial);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_report_profile_keeps_its_rules),
		cmocka_unit_test(tools_cannot_change_a_file_outside),
		cmocka_unit_test(avpc_runs_the_standard_module_directly),
	};
	return cmocka_run_group_tests(job_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(suggestion_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
