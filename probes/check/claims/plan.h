/* The planners and their helpers. Each file in claims/ plans one kind of claim and has the `run`
 * functions that test it. Planning is single-threaded. A probe's strings and `details` must live
 * until check_end(), so they go in the target's arena. */
#pragma once

#include "compiler/model/keywords.h"
#include "probes/check/runner/target.h"
#include "runtime/servers/egress/decision.h"

#define DRY_RUN_HEADER_LINE DRY_RUN_HEADER ": yes\r\n"
#define WOULD_ALLOW "412 only_asked"

/* plan.c. If `probe.at` is empty, the span of the subject's profile is used. */
void add_probe(struct subject *subject, struct probe probe);
#define PLAN(subject, area_, kind_, claim_, at_, run_, details_) \
	add_probe(subject, (struct probe){ area_, kind_, claim_, at_, .run = (run_), \
					   .details = (details_) })
#define NO_SPAN ((struct span){ 0 })
/* The `run` function of a claim that cannot be tested: `details` is the reason. */
struct finding skip_probe(const struct probe *probe);
const char *const *copy_arguments(struct probe_target *target, const char *const *arguments);
#define COPY_ARGUMENTS(target, ...) copy_arguments(target, ARGUMENTS(__VA_ARGS__))
bool is_contact_allowed(const struct check *check, const char *name);
/* Returns the subject's entry or start error if it has one, and otherwise calls `probe->run`. */
struct finding run_probe(const struct probe *probe);

/* expectations.c: one avp-probe operation and its expected result line. */
struct probe_options {
	const char *const *arguments;
	const char *expected;
	/* The acceptable result lines of the control, which is the same operation with no profile.
	 * nullptr: no control is run. */
	const char *const *controls;
	/* The line is a value or a seccomp verdict, so any other line is a FAIL, not an ERROR. */
	bool is_exact;
	enum avp_layers layers;
};

struct finding execute_probe_operation(struct subject *subject,
				       const struct probe_options *options);
struct finding run_operation_probe(const struct probe *probe);
#define PROBE_OPTIONS(target, ...) NEW(&(target)->arena, struct probe_options, __VA_ARGS__)
/* PASS if the lines are equal. Otherwise FAIL if `actual` is an operation's result, and ERROR if
 * avp-probe produced none. */
struct finding expect_line(const char *expected, const char *actual);
struct finding expect_string(const char *expected, const char *actual);
struct finding expect_reply(const char *expected, struct http_reply reply);
struct finding report_control_failure(struct probe_target *target, const char *expected,
				      const char *actual);
struct finding max_severity(struct finding first, struct finding second);
/* Prepends "`prefix`: " to `finding.expected`. */
struct finding prefix_finding(struct probe_target *target, const char *prefix,
			      struct finding finding);

/* syscalls.c */
void plan_syscalls(struct subject *subject);
void plan_engine_filter(struct subject *engine);
/* Returns the result line expected when the subject's filters deny `syscall` with these first two
 * arguments; nullptr if they allow it. */
const char *get_expected_syscall_error(const struct subject *subject, const char *syscall,
				       uint64_t first, uint64_t second);
void plan_syscall_assertion(struct subject *subject, const struct assertion *assertion);

/* grants.c */
void plan_grants(struct subject *subject);
void plan_file_assertion(struct subject *subject, const struct assertion *assertion);

/* ports.c */
void plan_ports(struct subject *subject);
void plan_port_assertion(struct subject *subject, const struct assertion *assertion);
void plan_scope_assertion(struct subject *subject, const struct assertion *assertion);
/* Like get_expected_syscall_error(), for one port right, and including Landlock's rules. */
const char *get_expected_port_error(const struct subject *subject, unsigned right, uint16_t port);
/* Returns the acceptable result lines of an unconfined connect or bind, where the profile causes
 * `denial`. */
const char *const *get_connect_controls(const struct subject *subject, const char *denial);

/* host_rules.c */
void plan_host_rules(struct subject *subject);
void plan_host_assertion(struct subject *subject, const struct assertion *assertion);
const char *generate_matching_host(struct probe_target *target, const char *pattern);

/* process.c */
void plan_process(struct subject *subject);
/* container.c */
void plan_container(struct probe_target *target);
/* drift.c. The comparison happens during planning, and needs no running container. */
void plan_drift(struct check *check);
struct finding report_comparison(const struct probe *probe);
/* pods.c */
void plan_pod(struct probe_target *target);
/* Returns false unless the deployment targets Kubernetes. There the claim cannot be tested, and is
 * planned as a SKIP if the policy needed a waiver for `feature`. */
bool plan_if_waived(struct probe_target *target, enum unsupported_feature feature, enum area area,
		    const char *kind, const char *claim);
/* Returns the "ADDRESS:PORT" destinations outside the deployment that the pod must not reach. */
struct strings list_cluster_destinations(struct probe_target *target);
struct finding run_no_pod_egress(const struct probe *probe);
/* mounts.c */
void plan_mounts(struct probe_target *target);
struct finding run_no_persistent_storage(const struct probe *probe);
/* routes.c and peers.c */
void plan_routes(struct probe_target *target);
struct finding run_no_route_out(const struct probe *probe);
struct finding run_has_route_out(const struct probe *probe);
/* PASS if an unconfined connection to `address` and `port` is blocked. */
struct finding expect_unreachable(struct probe_target *target, const char *address, uint16_t port,
				  bool has_listener);
bool shares_network_at(const struct container *from, const struct container *to,
		       const char *address);
void plan_peers(struct probe_target *target);
/* If `endpoint` is nullptr, covers all endpoints of `to`. */
void plan_no_reach(struct probe_target *target, const struct container *to,
		   const struct endpoint *endpoint);
void plan_reach(struct probe_target *target, const struct edge *edge);
const char *get_edge_address(struct probe_target *target, const struct edge *edge);
const char *get_endpoint_name(struct probe_target *target, const struct container *to,
			      const struct endpoint *endpoint);
/* secrets.c. Returns the value from a container that holds `secret`, or else from the platform's
 * store; nullptr if neither has it. */
const struct buffer *get_secret_value(struct probe_target *target, const struct secret *secret);
bool contains_secret(struct probe_target *target, const struct buffer *content);
void plan_secrets(struct probe_target *target);
void plan_secret(struct probe_target *target, const struct secret *secret);
/* workspaces.c and outbox.c */
void plan_workspaces(struct probe_target *target);
void plan_outbox(struct probe_target *target);
/* Returns a declared tool that can write to its workspace, or nullptr. */
struct subject *find_writing_tool(const struct probe_target *target);
/* egress.c */
void plan_egress(struct probe_target *target);
/* Plans a dry-run CONNECT to `host` and `port`, whose decision must equal `is_allowed`. */
void plan_proxy_decision(struct probe_target *target, const struct edge *edge, const char *host,
			 uint16_t port, bool is_allowed);
/* assertions.c */
void plan_profile_assertions(struct subject *subject);
void plan_deployment_assertions(struct probe_target *target);
