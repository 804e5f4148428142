/* Claims about a profile's port rules and Landlock scopes, tested on the loopback interface. */
#include <sys/socket.h>
#include <unistd.h>

#include "probes/check/claims/plan.h"

constexpr int FIRST_HIGH_PORT = 20011;

struct port_access {
	unsigned right;
	uint16_t port;
	enum avp_layers layers;
};

static const char *get_syscall_name(unsigned right)
{
	return right & NETWORK_BIND ? "bind" : "connect";
}

static bool landlock_denies(const struct confinement *confinement, unsigned right, uint16_t port)
{
	unsigned supported = avp_get_landlock_rights(confinement->minimum_abi).network;
	return (get_restricted_network_rights(confinement) & right & supported) &&
	       ruleset_find_next_port(&confinement->ruleset, right, port) != port;
}

static const char *get_expected_filter_error(const struct subject *subject, unsigned right)
{
	const char *denial = get_expected_syscall_error(
		subject, "socket", AF_INET, right & NETWORK_TCP ? SOCK_STREAM : SOCK_DGRAM);
	return denial ? denial : get_expected_syscall_error(subject, get_syscall_name(right), 3, 0);
}

const char *get_expected_port_error(const struct subject *subject, unsigned right, uint16_t port)
{
	const char *denial = get_expected_filter_error(subject, right);
	if (!denial && (landlock_denies(subject->confinement, right, port) ||
			(subject->outer && landlock_denies(subject->outer, right, port))))
		return FORMAT(subject->target, "EACCES %s", get_syscall_name(right));
	return denial;
}

/* The engine's filter is derived from the container's, so it may deny the control too. */
const char *const *get_connect_controls(const struct subject *subject, const char *denial)
{
	struct probe_target *target = subject->target;
	bool has_netguard = target->container && deployment_runs_netguard(get_deployment(target));
	if (!string_starts_with(denial, "EACCES ") && target->container)
		return COPY_ARGUMENTS(target, "ok", "ECONNREFUSED connect", "EADDRINUSE bind",
				      "EPERM socket", "EPERM connect", "EPERM bind");
	return COPY_ARGUMENTS(target, "ok", "ECONNREFUSED connect", "EADDRINUSE bind",
			      has_netguard ? "EPERM connect" : nullptr);
}

static struct finding run_port_access(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	const struct port_access *access = probe->details;
	bool is_tcp = access->right & NETWORK_TCP;
	const char *address =
		target->container
			? FORMAT(target, LOOPBACK ":%u", access->port)
			: host_listen(target, is_tcp ? SOCK_STREAM : SOCK_DGRAM, access->port);
	if (!address)
		return SKIPPED(
			FORMAT(target, "cannot bind a test listener to port %u: %m", access->port));
	const char *const *arguments =
		ARGUMENTS(get_syscall_name(access->right), is_tcp ? "tcp" : "udp", address);
	const char *denial =
		access->layers == AVP_LANDLOCK_ALONE
			? FORMAT(target, "EACCES %s", arguments[0])
			: get_expected_port_error(subject, access->right, access->port);
	/* A private network namespace has none of the host's listeners. */
	if (!denial && subject->profile->privates[AVP_PRIVATE_NETWORK].lo)
		denial = access->right == AVP_NET_CONNECT_TCP ? "ECONNREFUSED connect" : "ok";
	return execute_probe_operation(
		subject, &(struct probe_options){
				 arguments, denial ? denial : run_control(subject, arguments),
				 get_connect_controls(subject, denial ? denial : "EACCES "),
				 .is_exact = true, access->layers });
}

static void plan_port_access(struct subject *subject, struct probe probe, struct port_access access)
{
	probe.area = AREA_NETWORK;
	probe.run = run_port_access;
	probe.details = arena_copy(&subject->target->arena, &access, sizeof(access));
	add_probe(subject, probe);
}

/* Returns the first port without `right`, starting at the container's own port (which has a
 * listener) or else at FIRST_HIGH_PORT. Returns 0 if there is none. */
static uint16_t find_closed_port(const struct subject *subject, unsigned right)
{
	const struct container *container = subject->target->container;
	const struct ruleset *ruleset = &subject->confinement->ruleset;
	unsigned port = container && container->endpoints.count && container->role != ROLE_RELAY
				? container->endpoints.items[0].port
				: FIRST_HIGH_PORT;
	while (port < PORT_COUNT && ruleset_find_next_port(ruleset, right, port) == port)
		port++;
	return (uint16_t)port;
}

static void plan_closed_ports(struct subject *subject, unsigned right, const char *kind,
			      const char *action)
{
	struct probe_target *target = subject->target;
	uint16_t port = find_closed_port(subject, right);
	bool has_open_ports = subject->confinement->ruleset.network_rights & right;
	bool is_private =
		subject->profile->privates[AVP_PRIVATE_NETWORK].lo && right == AVP_NET_CONNECT_TCP;
	if (!port || !(get_expected_port_error(subject, right, port) || is_private))
		return;
	const char *claim = FORMAT(target, "cannot %s%s", action,
				   is_private	    ? " to the host"
				   : has_open_ports ? " on other ports than its own"
						    : "");
	plan_port_access(subject, (struct probe){ .kind = kind, claim },
			 (struct port_access){ right, .port = port });

	/* The seccomp filter masks Landlock's rule, so test that separately. For a tool, this
	 * requires that its container's profile allows the port. */
	bool can_test_landlock_alone =
		subject->kind == SUBJECT_PROFILE ||
		(subject->kind == SUBJECT_TOOL &&
		 !get_expected_port_error(get_command_subject(target), right, port));
	if (can_test_landlock_alone && get_expected_filter_error(subject, right) &&
	    landlock_denies(subject->confinement, right, port))
		plan_port_access(subject,
				 (struct probe){ .kind = "landlock-ports",
						 FORMAT(target, "%s, by Landlock alone", claim) },
				 (struct port_access){ right, port, AVP_LANDLOCK_ALONE });
}

static bool is_scoped(const struct subject *subject, unsigned scope)
{
	return subject->confinement->ruleset.handled.scopes & scope &
	       avp_get_landlock_rights(subject->confinement->minimum_abi).scopes;
}

/* Signal 0 only checks permission. The receiver is outside the Landlock domain: the container's PID
 * 1, or avpc. */
static struct finding run_signal(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	int pid = target->container ? 1 : getpid();
	/* For a tool, signal avp-sandbox: only the tool's own scope protects that process. */
	FOR_EACH(file, &target->snapshot.processes)
		if (subject->kind == SUBJECT_TOOL && pid == 1 &&
		    strings_equal(basename(file->path), "status") &&
		    strings_equal(get_status_field(target, file->content.bytes, "Name"),
				  "avp-sandbox") &&
		    strings_equal(get_status_field(target, file->content.bytes, "PPid"), "1"))
			pid = (int)strtol(file->path + strlen("/proc/"), nullptr, 10);
	const char *denial = get_expected_syscall_error(subject, "kill", (uint64_t)pid, 0);
	if (!denial)
		denial = subject->profile->privates[AVP_PRIVATE_PROC].lo ? "ESRCH kill"
			 : is_scoped(subject, AVP_SCOPE_SIGNAL)		 ? "EPERM kill"
									 : "ok";
	return execute_probe_operation(
		subject,
		&(struct probe_options){ ARGUMENTS("signal", FORMAT(target, "%d", pid), "0"),
					 denial, .controls = ARGUMENTS("ok") });
}

static struct finding run_abstract_socket(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	const char *name = target->container
				   ? FORMAT(target, "@avpc-check-%s", generate_turn_key(target))
				   : host_listen_abstract(target);
	const char *denial = get_expected_syscall_error(subject, "socket", AF_UNIX, SOCK_STREAM);
	denial = denial ? denial : get_expected_syscall_error(subject, "connect", 3, 0);
	if (target->container)
		session_run_operation(target, CONTEXT_IN_SERVER,
				      ARGUMENTS("--timeout", "0", "listen", "unix", name), nullptr);
	if (!name)
		return report_control_failure(target, "a listener", FORMAT(target, "%m"));
	const char *const *arguments = ARGUMENTS("connect", "unix", name);
	struct finding finding = PASSED;
	if (denial)
		finding = execute_probe_operation(
			subject, &(struct probe_options){ arguments, denial,
							  get_connect_controls(subject, denial),
							  .is_exact = true });
	if (denial && (target->container || !is_scoped(subject, AVP_SCOPE_ABSTRACT_SOCKET)))
		return finding;
	const char *expected = subject->profile->privates[AVP_PRIVATE_NETWORK].lo
				       ? "ECONNREFUSED connect"
			       : is_scoped(subject, AVP_SCOPE_ABSTRACT_SOCKET) ? "EPERM connect"
									       : "ok";
	return max_severity(finding, execute_probe_operation(
					     subject, &(struct probe_options){
							      arguments, expected, ARGUMENTS("ok"),
							      .layers = denial ? AVP_LANDLOCK_ALONE
									       : AVP_ALL_LAYERS }));
}

void plan_ports(struct subject *subject)
{
	struct probe_target *target = subject->target;
	plan_closed_ports(subject, AVP_NET_CONNECT_TCP, "tcp-connect", "open TCP connections");
	plan_closed_ports(subject, AVP_NET_BIND_TCP, "tcp-bind", "listen for TCP connections");
	if (!get_expected_filter_error(subject, AVP_NET_CONNECT_UDP))
		plan_closed_ports(subject, AVP_NET_CONNECT_UDP, "udp-connect", "send UDP");
	/* In a deployment, peers.c tests the allowed ports. */
	FOR_EACH(entry, &subject->confinement->ruleset.ports)
		for (unsigned right = 1; right <= AVP_NET_ALL && !target->container && entry->last;
		     right <<= 1)
			if (entry->rights & right)
				plan_port_access(
					subject,
					(struct probe){ .kind = "open-port",
							FORMAT(target, "can %s %s %u",
							       get_syscall_name(right),
							       right & NETWORK_TCP ? "tcp" : "udp",
							       entry->last),
							entry->origins.count
								? entry->origins.items[0]
								: NO_SPAN },
					(struct port_access){ right, .port = entry->last });
	if (is_scoped(subject, AVP_SCOPE_SIGNAL))
		PLAN(subject, AREA_PROCESS, "signal-scope", "cannot signal a process outside",
		     NO_SPAN, run_signal, nullptr);
	if (is_scoped(subject, AVP_SCOPE_ABSTRACT_SOCKET))
		PLAN(subject, AREA_NETWORK, "abstract-socket",
		     "cannot reach an abstract socket outside", NO_SPAN, run_abstract_socket,
		     nullptr);
}

void plan_port_assertion(struct subject *subject, const struct assertion *assertion)
{
	const struct question *question = &assertion->question;
	bool includes_high_port =
		question->first_port <= FIRST_HIGH_PORT && FIRST_HIGH_PORT <= question->last_port;
	plan_port_access(subject, (struct probe){ .kind = "open-port", "", assertion->at },
			 (struct port_access){ (unsigned)question->rights,
					       .port = includes_high_port ? FIRST_HIGH_PORT
									  : question->last_port });
}

void plan_scope_assertion(struct subject *subject, const struct assertion *assertion)
{
	PLAN(subject, AREA_PROCESS, "scope", "", assertion->at,
	     assertion->question.rights & AVP_SCOPE_SIGNAL ? run_signal : run_abstract_socket,
	     nullptr);
}
