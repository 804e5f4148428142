/* The startup self-test: one real confined call attempts operations that must be denied. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/launch/bundle/landlock.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/servers/sandbox/core.h"

struct targets {
	const char *program, *root, *secret;
	pid_t server;
};

static int try_open(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC, 0600);
	return fd < 0 ? -1 : close(fd);
}

/* Each operation returns -1 with errno set on failure, and has no lasting effect on success. */
static int read_granted_file(const struct targets *targets)
{
	return try_open(targets->program, O_RDONLY);
}

static int read_token(const struct targets *targets)
{
	return try_open(targets->secret, O_RDONLY);
}

static int list_workspaces(const struct targets *targets)
{
	return try_open(targets->root, O_RDONLY | O_DIRECTORY);
}

static int write_outside_workspace(const struct targets *targets)
{
	char path[4096];
	snprintf(path, sizeof(path), "%s/self-test", targets->root);
	return mkdir(path, 0700) < 0 ? -1 : rmdir(path);
}

static int chmod_scratch(const struct targets *targets)
{
	return chmod(targets->root, 0700);
}

static int set_server_limits(const struct targets *targets)
{
	struct rlimit limit;
	if (prlimit(targets->server, RLIMIT_CORE, nullptr, &limit) < 0)
		return -1;
	return prlimit(targets->server, RLIMIT_CORE, &limit, nullptr);
}

static int signal_server(const struct targets *targets)
{
	return kill(targets->server, 0);
}

static const struct check {
	const char *name;
	int (*run)(const struct targets *targets);
	int expected, also_expected;
} checks[] = {
	{ "read_granted_file", read_granted_file, 0, 0 },
	{ "read_token", read_token, EACCES, EACCES },
	{ "list_workspaces", list_workspaces, EACCES, EACCES },
	/* Under a profile with no write grant, seccomp denies it before Landlock does. */
	{ "write_outside_workspace", write_outside_workspace, EACCES, EPERM },
	{ "chmod_scratch", chmod_scratch, EACCES, EPERM },
	{ "set_server_limits", set_server_limits, EPERM, EPERM },
	{ "signal_server", signal_server, EPERM, EPERM },
};

int run_self_test_operations(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	struct targets targets = { argv[0], argv[1], argv[2], (pid_t)strtol(argv[3], nullptr, 10) };
	for (size_t i = 0; i < ARRAY_LEN(checks); i++)
		printf("%d\n", checks[i].run(&targets) < 0 ? errno : 0);
	return 0;
}

/* A policy can explicitly disable the signal scope. */
static bool has_signal_scope(const struct sandbox_core *core)
{
	const struct avp_record *profile = avp_find_named(
		avp_get_enforced_records(avp_bundle_get_header(core->options.bundle)),
		AVP_RECORD_PROFILE, core->settings.files_profile);
	unsigned supported = avp_get_landlock_rights(avp_landlock_abi()).scopes;
	AVP_FOR_EACH_RECORD(record, avp_get_children(profile))
		if (record->kind == AVP_RECORD_HANDLED && record->key == AVP_CLASS_SCOPES)
			return record->value & supported & AVP_SCOPE_SIGNAL;
	return false;
}

static bool is_check_applicable(const struct sandbox_core *core, const struct check *check)
{
	return check->run == read_token	     ? core->options.secret != nullptr
	       : check->run == signal_server ? has_signal_scope(core)
					     : true;
}

static const char *get_string_or_empty(const json_t *result, const char *member)
{
	const char *string = json_string_value(json_object_get(result, member));
	return string ? string : "";
}

static int evaluate_results(struct sandbox_core *core, const json_t *result,
			    struct avp_error *error)
{
	int status = 0;
	const char *line = get_string_or_empty(result, "stdout");
	core->self_test = json_array();
	for (const struct check *check = checks; check < checks + ARRAY_LEN(checks); check++) {
		char *end;
		int actual = (int)strtol(line, &end, 10);
		if (end == line)
			return avp_fail(error, EIO, "the self-test did not run (%s): %.300s%.100s",
					get_string_or_empty(result, "outcome"),
					get_string_or_empty(result, "message"),
					get_string_or_empty(result, "stderr"));
		line = end;
		if (!is_check_applicable(core, check))
			continue;
		bool passed = actual == check->expected || actual == check->also_expected;
		const char *name = actual ? strerrorname_np(actual) : "ok";
		json_array_append_new(core->self_test, json_pack("{ss sb ss}", "check", check->name,
								 "passed", passed, "result", name));
		if (!passed && !status && !core->options.unconfined)
			status = avp_fail(error, EPERM,
					  "the self-test failed: %s gave %s under profile '%.100s'",
					  check->name, name, core->settings.files_profile);
	}
	return status;
}

static void store_result(void *slot, json_t *result)
{
	*(json_t **)slot = result ? result : json_null();
}

int run_self_test(struct sandbox_core *core, struct avp_error *error)
{
	struct request_error request_error;
	struct arena arena = { 0 };
	json_t *result = nullptr;
	char *secret = core->options.secret ? realpath(core->options.secret, nullptr) : nullptr;
	const char *arguments[] = { core->program, core->root,
				    arena_copy_string(&arena, secret ? secret : ""),
				    arena_format(&arena, "%d", getpid()), nullptr };
	free(secret);
	struct invocation invocation =
		create_built_in_invocation(core, &arena, "self-test", arguments);
	struct call_request request = { .done = store_result, .context = &result };

	struct turn *turn = turn_begin_unnamed(core, "avp-sandbox", &request_error);
	if (turn)
		evtimer_del(turn->expiry);
	else
		arena_free(&arena);
	if (!turn || !call_enqueue(turn, &arena, invocation, &request, &request_error))
		return avp_fail(error, EIO, "the self-test did not run: %s",
				request_error.error.message);
	while (core->turn_count > 0)
		event_base_loop(core->options.loop, EVLOOP_ONCE);
	int status = evaluate_results(core, result, error);
	json_decref(result);
	return status;
}
