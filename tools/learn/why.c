/* Determines which failed syscalls the policy caused. */
#include "tools/learn/why.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/model/keywords.h"
#include "runtime/launch/api/avp.h"

/* Bounds the observer's memory, since the command controls the number of denials. */
constexpr int DENIAL_LIMIT = 2000;

struct denial *denial_log_add(struct denial_log *log, const char *description)
{
	struct arena *arena = log->suggester->arena;
	struct denial *denial = map_find_string(&log->denials_by_operation, description);
	if (denial || log->denials.count == DENIAL_LIMIT) {
		++*(denial ? &denial->count : &log->omitted_count);
		return nullptr;
	}
	denial = NEW(arena, struct denial, arena_copy_string(arena, description), .count = 1);
	*map_get_string_slot(arena, &log->denials_by_operation, description) = denial;
	PUSH(arena, &log->denials, denial);
	return denial;
}

/* Skips "allowed" notes, which accompany a denial only to show what it overrides. */
static struct note find_deciding_rule(struct arena *arena, const struct query_result *result)
{
	FOR_EACH(reason, &result->reasons)
		if (reason->at.lo && !string_starts_with(reason->text, "allowed"))
			return (struct note){ reason->at, arena_copy_string(arena, reason->text) };
	return (struct note){ 0 };
}

static struct denial *record_denial(struct denial_log *log, struct traced_call *call,
				    const struct operation *operation, const char *layer)
{
	struct arena *arena = log->suggester->arena;
	struct denial *denial = denial_log_add(log, operation_format(&call->arena, operation));
	if (!denial)
		return nullptr;
	struct operation copy = operation_copy(arena, operation);
	struct query_result result =
		suggestion_check_operation(log->suggester, &call->arena, operation);
	denial->operation = arena_copy(arena, &copy, sizeof(copy));
	denial->program = string_escape_unprintable(arena, trace_get_program_name(call));
	denial->layer = arena_copy_string(arena, layer);
	denial->line = find_deciding_rule(arena, &result);
	return denial;
}

/* Filter denials are recorded at entry, because a syscall that kills never returns. */
static void handle_syscall_entry(void *context, struct traced_call *call)
{
	struct denial_log *log = context;
	uint32_t verdict = suggestion_evaluate_filter(log->suggester, &call->data);
	if (!action_permits_call(verdict))
		record_denial(log, call,
			      &(struct operation){ OPERATION_SYSCALL, .call = call->data },
			      arena_format(&call->arena, "seccomp gave %s",
					   format_action(&call->arena, verdict)));
}

/* The observer runs unconfined as the same user, so no rule can allow what it is denied too. */
static bool is_denied_by_system(struct arena *arena, const struct operation *operation)
{
	if (operation->kind == OPERATION_SCOPE && operation->rights == AVP_SCOPE_SIGNAL)
		return kill((pid_t)operation->call.args[0], 0) != 0 && errno == EPERM;
	if (operation->kind != OPERATION_FILE || operation->rights == AVP_FS_IOCTL_DEV)
		return false;
	int mode = (operation->rights & RIGHT_READ ? R_OK : 0) |
		   (operation->rights & AVP_FS_EXECUTE ? X_OK : 0) |
		   (operation->rights & ~(RIGHT_READ | AVP_FS_EXECUTE) ? W_OK : 0);
	const char *path = operation->changes_directory ? path_get_parent(arena, operation->target)
							: operation->target;
	return access(path, operation->changes_directory ? W_OK : mode) != 0 && errno != ENOENT;
}

static const char *get_denying_layer(const struct denial_log *log,
				     const struct operation *operation,
				     const struct query_result *result)
{
	if (operation->kind == OPERATION_PORT &&
	    log->suggester->confinement->profile->privates[AVP_PRIVATE_NETWORK].lo)
		return "the private network";
	FOR_EACH(denial, &log->suggester->confinement->ruleset.denials)
		FOR_EACH(rule, &denial->rules)
			FOR_EACH(reason, &result->reasons)
				if (denial->carved && reason->at.lo == (*rule)->at.lo)
					return "a mount";
	return suggestion_evaluate_filter(log->suggester, &operation->call) ==
			       SECCOMP_RET_USER_NOTIF
		       ? "the supervisor"
		       : "Landlock";
}

/* A private directory causes ENOENT instead of a denial, because it hides the host's file. */
static void record_hidden_file(struct denial_log *log, struct traced_call *call,
			       const struct operation *operation)
{
	const struct profile *profile = log->suggester->confinement->profile;
	enum avp_private kind = profile_find_private_mount(
		profile, (struct path_expression){ nullptr, operation->target });
	struct denial *denial =
		kind == AVP_PRIVATE_COUNT || kind == AVP_PRIVATE_PROC
			? nullptr
			: record_denial(log, call, operation, "a private directory gave ENOENT");
	if (denial)
		denial->line =
			(struct note){ profile->privates[kind], "the host's file is hidden" };
}

/* Returns true if `operation` explains `error`. */
static bool record_failure(struct denial_log *log, struct traced_call *call,
			   struct operation *operation, int error)
{
	struct arena *arena = &call->arena;
	if (error == ENOENT) {
		if (operation->kind != OPERATION_FILE || access(operation->target, F_OK) != 0)
			return false;
		record_hidden_file(log, call, operation);
	}
	operation->is_own = operation->is_loopback &&
			    map_find(&log->bound_ports, &operation->port, sizeof(operation->port));
	struct query_result result = suggestion_check_operation(log->suggester, arena, operation);
	bool is_system_error =
		(error == EACCES || error == EPERM) && is_denied_by_system(arena, operation);
	if (result.is_allowed && !is_system_error)
		return false;
	struct denial *denial = record_denial(
		log, call, operation,
		arena_format(arena, "%s gave %s",
			     is_system_error ? "the system"
					     : get_denying_layer(log, operation, &result),
			     get_errno_name((unsigned)error)));
	if (denial)
		denial->is_system_error = is_system_error;
	return true;
}

/* True if one of this profile's layers can return `error`. */
static bool may_be_denial(const struct confinement *confinement, int64_t error)
{
	if (error == EACCES || error == EPERM || error == EXDEV)
		return true;
	if (error == ENETUNREACH || error == ECONNREFUSED || error == EINPROGRESS)
		return confinement->profile->privates[AVP_PRIVATE_NETWORK].lo;
	return (error == ENOENT || error == EROFS || error == EBUSY) &&
	       (confinement->ruleset.denials.count || needs_user_namespace(confinement));
}

static void record_bound_port(struct denial_log *log, struct traced_call *call)
{
	uint16_t port = get_bound_port(call);
	struct operations bound =
		call->data.nr == SYS_bind ? decode_operations(call) : (struct operations){ 0 };
	FOR_EACH(operation, &bound)
		port = operation->port;
	if (port)
		map_add(log->suggester->arena, &log->bound_ports, &port, sizeof(port));
}

/* True if the filter for kernels without socket file rules explains an EACCES. */
static bool record_fallback_denial(struct denial_log *log, struct traced_call *call,
				   const struct operations *operations)
{
	uint32_t verdict = filter_evaluate(log->filter, &call->data, nullptr);
	const struct operation *operation =
		operations->count ? operations->items
				  : &(struct operation){ OPERATION_SYSCALL, .call = call->data };
	if (verdict == suggestion_evaluate_filter(log->suggester, &call->data) ||
	    operation->kind == OPERATION_PORT)
		return false;
	struct denial *denial =
		record_denial(log, call, operation,
			      action_permits_call(verdict) ? "the supervisor gave EACCES"
							   : "seccomp gave EACCES");
	if (denial) {
		denial->line = (struct note){
			log->suggester->confinement->profile->privates[AVP_PRIVATE_NETWORK],
			"below Landlock ABI 9, local sockets are narrower"
		};
		denial->fix = "use a stream socket in /dev/shm; or `waive socket_files`, which "
			      "opens all of them on this kernel";
	}
	return true;
}

static void handle_syscall_exit(void *context, struct traced_call *call, int64_t result)
{
	struct denial_log *log = context;
	if (result == 0)
		record_bound_port(log, call);
	if (result >= 0 || result < -EHWPOISON ||
	    !may_be_denial(log->suggester->confinement, -result) ||
	    !action_permits_call(suggestion_evaluate_filter(log->suggester, &call->data)))
		return;
	struct operations operations = decode_operations(call);
	if (result == -EACCES && record_fallback_denial(log, call, &operations))
		return;
	/*
	 * A script's interpreter is part of its content, which must not be revealed if it is
	 * denied.
	 */
	FOR_EACH(operation, &operations)
		if (record_failure(log, call, operation, (int)-result) &&
		    operation->kind == OPERATION_FILE && operation->rights == AVP_FS_EXECUTE)
			break;

	/* The supervisor denies listen() on an unbound socket. */
	struct operation any_port = { OPERATION_PORT, AVP_NET_BIND_TCP, "any address",
				      .call = call->data };
	if (call->data.nr == SYS_listen && result == -EACCES)
		record_failure(log, call, &any_port, EACCES);
}

struct observer denial_log_create_observer(struct denial_log *log)
{
	uint16_t proxy = HOST_PROXY_PORT;
	if (log->suggester->confinement->profile->host_rules.count)
		map_add(log->suggester->arena, &log->bound_ports, &proxy, sizeof(proxy));
	log->filter =
		select_filter(log->suggester->confinement, get_host_arch(), avp_landlock_abi());
	return (struct observer){ log->filter, handle_syscall_entry, handle_syscall_exit, log };
}
