/* Records the operations of a command that succeed. */
#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "runtime/launch/api/avp.h"
#include "tools/learn/learn.h"

struct learn_state *learn_state_new(const char *workspace, char *const *command)
{
	static const char initial_policy[] =
		"avpol 1\nuse \"std/call\"\n"
		"profile start extends sealed_call { param home path from env \"HOME\" }\n";
	struct suggestion_context *suggester = suggestion_context_new(compile_policy(
		(struct policy_input){ "learn", .text = initial_policy }, WITHOUT_EXPORTS));
	suggestion_set_parameters(
		suggester,
		(char *[]){ arena_format(suggester->arena, "--set=workspace=%s", workspace),
			    nullptr });
	workspace = suggestion_get_parameter(suggester, "workspace");
	struct learn_state *state =
		NEW(suggester->arena, struct learn_state, suggester, workspace, .command = command);
	state->command_text = learn_read_command_text(state);
	return state;
}

const char *learn_build_tracing_policy(struct learn_state *state)
{
	const struct compilation *sealed = state->suggester->compilation;
	struct buffer text = { .arena = state->suggester->arena };
	buffer_format(&text, "avpol 1\n"
			     "use \"std/call\"\n"
			     "profile watched extends basic_syscalls {\n"
			     "param workspace path; workdir $workspace\n"
			     "allow read, write, execute, ioctl, bind, connect on \"/\"\n"
			     "allow signal outside; allow syscall @all; waive socket_files\n");
	/* Any host rule enables the proxy, which ignores the rule in PROXY_LEARNS mode. */
	buffer_format(&text, state->uses_proxy
				     ? "allow connect https \"any.invalid\"\n"
				     : "allow connect, bind tcp any; allow connect, bind udp any\n"
				       "allow abstract_socket outside\n");
	struct map inherited = { 0 };
	struct strings candidates = learn_list_candidate_variables(state);
	FOR_EACH(name, &candidates) {
		buffer_format(&text, "env %s inherit\n", *name);
		map_add_string(text.arena, &inherited, *name);
	}
	FOR_EACH(setting, &state->suggester->confinement->profile->settings)
		if ((*setting)->kind == SETTING_VARIABLE &&
		    !map_find_string(&inherited, (*setting)->name))
			buffer_format(&text, "%s\n",
				      source_format_statement(text.arena, &sealed->sources,
							      (*setting)->at));
	buffer_format(&text, "}\n");
	return text.bytes;
}

static bool matches_syscall_name(const struct traced_call *call, const char *pattern)
{
	return fnmatch(pattern, get_syscall_name(&call->data), FNM_EXTMATCH) == 0;
}

/* Returns the highest of `path` and its ancestors that the command created, or nullptr. */
static const char *find_highest_created_path(const struct learn_state *state, struct arena *arena,
					     const char *path)
{
	const char *highest = nullptr;
	struct path_expression expression = { nullptr, path };
	do
		highest = map_find_string(&state->created_paths, expression.path) ? expression.path
										  : highest;
	while (path_expression_move_to_parent(arena, &expression));
	return highest;
}

static void record_path_use(struct learn_state *state, struct arena *arena, const char *path)
{
	struct path_expression expression = { nullptr, path };
	bool is_inside = avp_strip_path_prefix(path, state->workspace);
	do {
		if (is_inside && avp_strip_path_prefix(state->workspace, expression.path))
			return;
		map_add_string(state->suggester->arena, &state->used_paths, expression.path);
	} while (path_expression_move_to_parent(arena, &expression));
}

static void record_operation(struct learn_state *state, struct arena *scratch,
			     struct operation operation)
{
	struct arena *arena = state->suggester->arena;
	if (operation.created_path)
		map_add_string(arena, &state->created_paths, operation.created_path);
	if (operation.kind == OPERATION_FILE) {
		record_path_use(state, scratch, operation.unresolved_path);
		if (operation.rights & (RIGHT_READ | RIGHT_WRITE) &&
		    avp_strip_path_prefix(operation.target, state->workspace))
			return;
		operation.created_path =
			find_highest_created_path(state, scratch, operation.target);
	}
	/* Connecting to a socket that the command itself created needs no right. */
	if ((operation.kind == OPERATION_FILE && operation.rights == AVP_FS_RESOLVE_UNIX &&
	     operation.created_path) ||
	    (operation.kind == OPERATION_SCOPE && !operation.created_path &&
	     map_find_string(&state->created_paths, operation.target)))
		return;
	const char *text = operation_format(scratch, &operation);
	const char *key = arena_format(scratch, "%d%s", operation.changes_directory, text);
	if (map_add_string(arena, &state->seen, key) && !find_harmless_reason(text))
		PUSH(arena, &state->operations, operation_copy(arena, &operation));
}

/* libc connects UDP sockets just to look up routes, so a connect is recorded only after a send. */
static void record_udp_send(struct learn_state *state, struct traced_call *call,
			    const struct operation *connect_operation)
{
	struct arena *arena = state->suggester->arena;
	int fd = (int)call->data.args[0];
	const struct operation *pending = map_find(&state->connected_sockets, &fd, sizeof(fd));
	if (connect_operation) {
		struct operation copy = operation_copy(arena, connect_operation);
		*map_get_slot(arena, &state->connected_sockets, &fd, sizeof(fd)) =
			arena_copy(arena, &copy, sizeof(copy));
	} else if (pending && matches_syscall_name(call, "@(send*|write*)")) {
		record_operation(state, &call->arena, *pending);
	} else if (pending && call->data.nr == SYS_close) {
		*map_get_slot(arena, &state->connected_sockets, &fd, sizeof(fd)) = nullptr;
	}
}

/* A rule on a port or a socket file implicitly allows these syscalls. */
static bool is_implied_by_address_rule(const struct traced_call *call)
{
	uint32_t domain = (uint32_t)call->data.args[0],
		 type = call->data.args[1] & SOCKET_TYPE_BITS;
	if (call->data.nr == SYS_socket)
		return domain == AF_UNIX ||
		       ((domain == AF_INET || domain == AF_INET6) && type != SOCK_RAW);
	return call->data.nr == SYS_connect;
}

/*
 * Decodes at entry, when a created file does not exist yet and execve()'s caller is still mapped.
 */
static void handle_syscall_entry(void *context, struct traced_call *call)
{
	struct learn_state *state = context;
	struct operations operations = decode_operations(call);
	call->observer_data = arena_copy(&call->arena, &operations, sizeof(operations));
	struct stat status;
	if (call->data.nr == SYS_close &&
	    stat(arena_format(&call->arena, "/proc/%d/fd/%d", call->thread,
			      (int)call->data.args[0]),
		 &status) == 0 &&
	    S_ISREG(status.st_mode) && status.st_mtime >= state->start_time)
		state->max_file_size = MAX(state->max_file_size, (uint64_t)status.st_size);
}

static void handle_syscall_exit(void *context, struct traced_call *call, int64_t result)
{
	struct learn_state *state = context;
	if (result < 0 && result >= -EHWPOISON && result != -EINPROGRESS)
		return;
	FOR_EACH(operation, (struct operations *)call->observer_data) {
		if (call->data.nr == SYS_connect && operation->kind == OPERATION_PORT &&
		    operation->rights == AVP_NET_CONNECT_UDP)
			record_udp_send(state, call, operation);
		else
			record_operation(state, &call->arena, *operation);
	}
	record_udp_send(state, call, nullptr);
	uint16_t port = get_bound_port(call);
	if (port)
		map_add(state->suggester->arena, &state->bound_ports, &port, sizeof(port));
	state->has_accepted |= matches_syscall_name(call, "accept?(4)");
	if (!action_permits_call(suggestion_evaluate_filter(state->suggester, &call->data)) &&
	    !is_implied_by_address_rule(call))
		record_operation(state, &call->arena,
				 (struct operation){ OPERATION_SYSCALL, .call = call->data });
}

struct observer learn_create_observer(struct learn_state *state, const struct confinement *traced)
{
	state->start_time = time(nullptr);
	return (struct observer){ select_filter(traced, get_host_arch(), avp_landlock_abi()),
				  handle_syscall_entry, handle_syscall_exit, state };
}
