/* Container profiles, and calls that run beneath an outer layer. */
#include <errno.h>
#include <jansson.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/launch/bundle/landlock.h"
#include "tests/support/bundles.h"
#include "tests/support/confined.h"

constexpr int READ = AVP_FS_READ_FILE | AVP_FS_READ_DIR;

static void add_grant(struct buffer *bundle, const char *path, uint64_t rights)
{
	record_add_string(bundle, RECORD(AVP_RECORD_GRANT, AVP_OPTIONAL, .value = rights), path);
}

/* A profile named "outer" that may use the system's programs and the tests' scratch directories. */
static const char *build_outer_bundle(uint8_t flags, uint32_t verdict_on_sync)
{
	require_landlock_abi(6);
	struct buffer bundle = bundle_begin(get_test_arena());
	size_t profile = add_profile(&bundle, "outer", flags);
	for (const char *const *path = ARGUMENTS("/usr", "/bin", "/lib", "/lib64", "/etc"); *path;
	     path++)
		add_grant(&bundle, *path, READ | AVP_FS_EXECUTE);
	add_grant(&bundle, "/proc", AVP_FS_READ_FILE);
	add_grant(&bundle, "/dev/null", AVP_FS_READ_FILE | AVP_FS_WRITE_FILE);
	char *scratch = FORMAT("%s", create_scratch_directory());
	*strrchr(scratch, '/') = '\0';
	add_grant(&bundle, scratch, AVP_FS_ALL);
	record_add_string(&bundle, RECORD(.kind = AVP_RECORD_VARIABLE), "OWN=profile");
	add_filter(&bundle, SYS_sync, verdict_on_sync);
	record_close(&bundle, profile);
	return save_bundle(&bundle);
}

static struct confined compile_container(void)
{
	return (struct confined){
		.bundle = build_outer_bundle(AVP_CONTAINER, SECCOMP_RET_ERRNO | EROFS),
		.profile = "outer",
		.options = { .directory = create_scratch_directory(), .unprivileged = true }
	};
}

static void inherits_the_launcher_state(void **)
{
	struct confined outer = compile_container();
	outer.options.environment = ARGUMENTS("OWN=launcher", "OTHER=launcher");
	struct run_result result = RUN_CONFINED(
		&outer, "sh", "-c",
		"echo $OWN $OTHER; pwd -P; test -f /dev/stdin -a -f /dev/stdout && exit 42");
	assert_status(result, 42);
	assert_string_equal(result.out, FORMAT("profile launcher\n%s\n", outer.options.directory));
	assert_string_equal(run_avp_probe(&outer, "list /var"), "EACCES open");
	assert_contains(run_avp_probe(&outer, "syscall sync"), "EROFS");
}

static void behaves_correctly_as_pid_1(void **)
{
	require_root("make a PID namespace");
	const char *script = "echo $PPID; orphan=$(sleep 0.05 & echo $!);"
			     "while test -e /proc/$orphan; do sleep 0.01; done; echo reaped;"
			     "trap 'echo stopping; exit 3' TERM; touch up; sleep 100 & wait";
	const char *host = "timeout 20 unshare --kill-child --pid --mount-proc \"$@\" &"
			   "for _ in {1..1000}; do test -e up || sleep 0.01; done;"
			   "child() { tr -d ' ' </proc/$1/task/$1/children; };"
			   "kill $(child $(child $!)); wait $!";
	const char *directory = FORMAT("%s/own", create_scratch_directory());
	assert_status(RUN("mkdir", directory), 0);
	struct run_result result =
		RUN_WITH((struct run_options){ .directory = directory }, "bash", "-c", host, "host",
			 get_program_path("avp-run"), compile_container().bundle, "outer", "--",
			 "sh", "-c", script);
	assert_status(result, 3);
	assert_string_equal(result.out, "1\nreaped\nstopping\n");
}

/* The call is launched twice: by avp-run as its own supervisor, and, since it then has another
 * child, through libavp. */
static void expect_calls_to_work_beneath(const struct confined *outer)
{
	struct confined call = compile_sealed_call("allow syscall setsid");
	const char *outside = write_file(create_scratch_directory(), "outside", "");
	const char *script =
		FORMAT("mkdir -p a b; touch a/f; chmod 640 a/f; ln -f a/f b/f; stat -c %%a b/f;"
		       "chmod 0 %s 2>&- || echo refused; setsid sleep 100 & cat",
		       outside);
	struct run_result result = RUN_CONFINED(
		outer, "bash", "-c", "echo in | \"$@\"; sleep 100 >&- 2>&- & exec \"$@\"", "server",
		get_program_path("avp-run"), call.bundle, "test", "--set",
		FORMAT("workspace=%s", call.workspace), "--", "sh", "-c", script);
	assert_status(result, 0);
	assert_string_equal(result.out, "640\nrefused\nin\n640\nrefused\n");
}

static void calls_run_inside_a_container(void **)
{
	struct confined outer = compile_container();
	expect_calls_to_work_beneath(&outer);
}

static scmp_filter_ctx docker_filter;

static void load_docker_filter(void)
{
	if (seccomp_load(docker_filter) < 0)
		_exit(99);
}

/* Docker's filter for a container without capabilities. Of the entries with argument conditions
 * only clone's matters here, and no namespace is requested. */
static void calls_run_under_dockers_filter(void **)
{
	json_t *profile =
		json_load_file(get_reference_path("corpus/docker-default.json"), 0, nullptr);
	json_t *entry, *name;
	size_t i, j;
	docker_filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	json_array_foreach(json_object_get(profile, "syscalls"), i, entry) {
		if (json_object_get(json_object_get(entry, "includes"), "caps") ||
		    json_object_get(entry, "errnoRet"))
			continue;
		json_array_foreach(json_object_get(entry, "names"), j, name)
			seccomp_rule_add(docker_filter, SCMP_ACT_ALLOW,
					 seccomp_syscall_resolve_name(json_string_value(name)), 0);
	}
	json_decref(profile);

	struct confined outer = compile_container();
	outer.options.before_exec = load_docker_filter;
	assert_contains(run_avp_probe(&outer, "syscall pidfd_getfd -1"), "EPERM");
	expect_calls_to_work_beneath(&outer);
	seccomp_release(docker_filter);
}

static void only_one_layer_can_notify(void **)
{
	struct confined outer = { .bundle = build_outer_bundle(0, SECCOMP_RET_USER_NOTIF),
				  .profile = "outer" };
	assert_contains(run_avp_probe(&outer, "syscall sync"), "ENOSYS");
	assert_not_confined(RUN_CONFINED(&outer, get_program_path("avp-run"), outer.bundle, "outer",
					 "--", "echo", "ran"),
			    "inside another supervised call");
}

static void the_manual_lists_every_system_call(void **)
{
	const char *manual = read_file(get_source_path("docs/reference/runtime.md"), nullptr);
	struct run_result names = RUN("grep", "-rohP", "SYS\\(\\K\\w+", "--include=*.c",
				      get_source_path("runtime/launch"));
	assert_status(names, 0);
	for (char *rest = FORMAT("%s", names.out), *name; (name = strsep(&rest, "\n")) && *name;)
		assert_contains(manual, FORMAT("`%s`", name));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inherits_the_launcher_state),
		cmocka_unit_test(behaves_correctly_as_pid_1),
		cmocka_unit_test(calls_run_inside_a_container),
		cmocka_unit_test(calls_run_under_dockers_filter),
		cmocka_unit_test(only_one_layer_can_notify),
		cmocka_unit_test(the_manual_lists_every_system_call),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
