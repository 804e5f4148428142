/* Opening, describing and closing a sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/launch/libavp/bundle.h"
#include "runtime/servers/common/log.h"
#include "runtime/servers/sandbox/content.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/keys.h"
#include "runtime/servers/sandbox/tree.h"

/* The calls of a killed server may still be running and writing files. */
constexpr int CLEANUP_ATTEMPT_LIMIT = 100;
constexpr int CLEANUP_DELAY_US = 20000;

int sandbox_read_settings(const struct avp_bundle *bundle, struct sandbox_settings *ret_settings,
			  struct avp_error *error)
{
	const struct avp_record *sandbox = avp_find_record(
		avp_get_enforced_records(avp_bundle_get_header(bundle)), AVP_RECORD_SANDBOX);
	if (!sandbox)
		return avp_fail(
			error, ENOENT,
			"the bundle describes no sandbox; `avpc compile` writes a sandbox's "
			"own to containers/NAME/policy.avpb");
	struct avp_records records = avp_get_children(sandbox);
	*ret_settings = (struct sandbox_settings){
		.name = avp_get_name(sandbox),
		.token_file = avp_get_string(avp_find_record(records, AVP_RECORD_TOKEN_FILE)),
		.files_profile = avp_get_string(avp_find_record(records, AVP_RECORD_RUNS_AS)),
		.port = sandbox->key,
		.outbox_types = (unsigned)sandbox->value,
		.record = sandbox,
	};
	AVP_FOR_EACH_RECORD(record, records)
		if (record->kind == AVP_RECORD_SANDBOX_LIMIT)
			ret_settings->limits[record->key] = record->value;
	return 0;
}

/* Returns an allocated path, or nullptr with errno set. */
static char *build_root_path(const struct sandbox_core *core)
{
	char *scratch = realpath(core->options.scratch, nullptr), *root = nullptr;
	if (scratch && asprintf(&root, "%s/avp-sandbox.%s", scratch, core->settings.name) < 0)
		root = nullptr;
	free(scratch);
	return root;
}

static int lock_root(int fd, const char *root, struct avp_error *error)
{
	struct stat status;
	if (fstat(fd, &status) < 0 || status.st_uid != geteuid())
		return avp_fail(error, EPERM, "%.300s belongs to another user", root);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return avp_fail(error, errno, "another server is using %.300s", root);
	return fchmod(fd, 0700) < 0 ? avp_fail(error, errno, "cannot protect %.300s: %m", root) : 0;
}

/* Creates and locks the workspaces' root directory, and removes any workspaces of an earlier
 * server. */
static int acquire_root(struct sandbox_core *core, struct avp_error *error)
{
	core->root = build_root_path(core);
	if (!core->root)
		return avp_fail(error, errno, "cannot use %.300s as scratch: %m",
				core->options.scratch);
	int fd = mkdir(core->root, 0700) < 0 && errno != EEXIST
			 ? -1
			 : open(core->root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return avp_fail(error, errno, "cannot use %.300s: %m", core->root);
	int result = lock_root(fd, core->root, error);
	if (result < 0) {
		close(fd);
		return result;
	}
	core->root_fd = fd;
	for (int i = 0; (result = tree_empty(fd, ".")) < 0 && i < CLEANUP_ATTEMPT_LIMIT; i++)
		usleep(CLEANUP_DELAY_US);
	return result < 0 ? avp_fail(error, -result, "cannot empty %.300s: %m", core->root) : 0;
}

static int set_up_core(struct sandbox_core *core, struct avp_error *error)
{
	core->program = realpath("/proc/self/exe", nullptr);
	if (!core->program)
		return avp_fail(error, errno, "cannot find this program through /proc: %m");
	int result = sandbox_read_settings(core->options.bundle, &core->settings, error);
	if (result == 0)
		result = acquire_root(core, error);
	if (result == 0 && !core->options.unconfined)
		result = check_profiles(core, error);
	if (result < 0)
		return result;
	core->digest = compute_bundle_digest(avp_bundle_get_header(core->options.bundle));
	core->ended_keys = ended_keys_new();
	core->jobs = jobs_new(core->options.loop);
	if (!core->ended_keys || !core->jobs || !disk_monitor_open(core))
		return avp_fail(error, errno, "cannot set up the sandbox: %m");
	return run_self_test(core, error);
}

int sandbox_open(const struct sandbox_options *options, struct sandbox_core **ret_core,
		 struct avp_error *error)
{
	struct sandbox_core *core = malloc(sizeof(*core));
	if (!core)
		return avp_fail(error, ENOMEM, "cannot set up the sandbox: %m");
	*core = (struct sandbox_core){ .options = *options, .root_fd = -1 };
	TAILQ_INIT(&core->turns);
	TAILQ_INIT(&core->queue);
	int result = set_up_core(core, error);
	if (result < 0)
		sandbox_close(core);
	else
		*ret_core = core;
	return result;
}

void sandbox_close(struct sandbox_core *core)
{
	if (!core)
		return;
	core->closing = true;
	struct turn *turn;
	TAILQ_FOREACH(turn, &core->turns, in_core)
		turn_stop(turn, STOP_TURN_ENDED);
	while (core->turn_count > 0)
		event_base_loop(core->options.loop, EVLOOP_ONCE);

	disk_monitor_close(&core->disk);
	jobs_free(core->jobs);
	if (core->root_fd >= 0) {
		rmdir(core->root);
		close(core->root_fd);
	}
	json_decref(core->self_test);
	free(core->ended_keys);
	free(core->root);
	free(core->program);
	free(core);
}

static json_t *describe_limits(const struct sandbox_core *core)
{
	json_t *limits = json_object();
#define X(CONSTANT, name) \
	json_object_set_new(limits, #name, json_integer((json_int_t)GET_LIMIT(core, CONSTANT)));
	AVP_SANDBOX_LIMITS(X)
#undef X
	return limits;
}

/* /dev/full is world-writable, but a container's profile does not grant it. */
static bool is_under_own_profile(void)
{
	int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	if (fd >= 0)
		close(fd);
	return fd < 0 && errno == EACCES;
}

json_t *sandbox_get_status(const struct sandbox_core *core)
{
	int abi = avp_landlock_abi();
	/* clang-format off */
	return json_pack("{ss ss ss sb sb si sO so so sI sI sI sI}",
		"sandbox", core->settings.name,
		"version", AVPOL_VERSION,
		"digest", core->digest.hex,
		"confined", !core->options.unconfined,
		"own_profile", is_under_own_profile(),
		"landlock_abi", abi < 0 ? 0 : abi,
		"self_test", core->self_test,
		"limits", describe_limits(core),
		"outbox_types", list_file_type_names(core->settings.outbox_types),
		"turns", (json_int_t)core->turn_count,
		"running_calls", (json_int_t)core->running,
		"queued_calls", (json_int_t)core->queued,
		"dropped_log_lines", (json_int_t)log_get_dropped_count());
	/* clang-format on */
}

json_t *sandbox_list_tools(const struct sandbox_core *core)
{
	return tools_describe(&core->settings);
}
