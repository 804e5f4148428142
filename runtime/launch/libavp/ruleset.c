/* Builds the Landlock ruleset from a profile's grants and ports. */
#include "runtime/launch/core/grants.h"
#include "runtime/launch/libavp/planner.h"

constexpr int CREATE_RULESET_VERSION = 1;
constexpr int PORT_RULE = 2;

int avp_landlock_abi(void)
{
	return (int)SYS(landlock_create_ruleset, 0, 0, CREATE_RULESET_VERSION);
}

static int record_grant(struct avp_planner *planner, const struct avp_record *grant, int fd)
{
	char *path = avp_get_descriptor_path(fd, "");
	if (!path)
		return -errno;
	planner->grants[planner->listed_grant_count++] = (struct avp_located_rule){ grant, path };
	return 0;
}

static int add_path_rule(struct avp_planner *planner, const struct avp_record *grant,
			 struct avp_location location)
{
	struct avp_file file;
	uint64_t rights = grant->value;
	int result = avp_add_path_rule(planner->plan, location.fd, &rights, &file);
	if (result == 0)
		result = avp_add_mark(
			planner, (struct avp_mark){ file.identity, AVP_GRANTED, rights, grant });
	if (result == 0 && planner->needs_ancestors)
		result = avp_mark_ancestors(
			planner, location,
			(struct avp_mark){ .role = AVP_AT_OR_ABOVE_GRANT, rights, grant });
	if (result == 0 && planner->grants)
		result = record_grant(planner, grant, location.fd);
	if (result < 0)
		return avp_fail(planner->error, -result, "cannot grant '%s': %m",
				avp_format_path_expression(planner, grant).text);
	return 0;
}

static int add_grant(struct avp_planner *planner, const struct avp_record *grant)
{
	struct avp_location location;
	int result = avp_open_path_expression(planner, grant, planner->needs_ancestors, &location);
	if (result == 0)
		result = add_path_rule(planner, grant, location);
	else if (grant->flags & AVP_OPTIONAL && avp_is_absent(result))
		result = 0;
	else
		result = avp_fail_to_open(planner, grant, result);
	avp_location_close(&location);
	return result;
}

/* Nothing lies beneath a path that does not exist, but a grant above it would cover it later. */
static int record_denial(struct avp_planner *planner, const struct avp_record *denial)
{
	char *path;
	struct avp_identity identity;
	int result = avp_resolve_path_expression(planner, denial, &path, &identity);
	if (result > 0)
		result = avp_add_mark(
			planner, (struct avp_mark){ identity, AVP_DENIED, denial->value, denial });
	planner->denials[planner->denial_count++] = (struct avp_located_rule){ denial, path };
	return result < 0 ? avp_fail_to_open(planner, denial, result) : 0;
}

static int add_ports(struct avp_planner *planner, const struct avp_record *ports, uint64_t handled)
{
	struct {
		uint64_t rights, port;
	} rule = { ports->value & handled, ports->key };
	for (; rule.rights && rule.port <= ports->value >> 32; rule.port++) {
		long result = SYS(landlock_add_rule, planner->plan->ruleset, PORT_RULE, &rule, 0);
		if (result < 0)
			return avp_fail(planner->error, (int)-result, "cannot grant port %u: %m",
					(unsigned)rule.port);
	}
	return 0;
}

int avp_plan_ruleset(struct avp_planner *planner)
{
	struct avp_plan *plan = planner->plan;
	struct avp_landlock_rights known = avp_get_landlock_rights(plan->landlock_abi);
	struct {
		uint64_t files, network, scopes;
	} handled = { plan->handled[AVP_CLASS_FILES] & known.files,
		      plan->handled[AVP_CLASS_NETWORK] & known.network,
		      plan->handled[AVP_CLASS_SCOPES] & known.scopes };
	plan->ruleset = (int)SYS(landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (plan->ruleset < 0)
		return avp_fail(planner->error, -plan->ruleset,
				"cannot make a Landlock ruleset: %m");

	AVP_FOR_EACH_RECORD(record, avp_get_children(plan->profile)) {
		int result = 0;
		if (record->kind == AVP_RECORD_GRANT && !avp_is_private_path(plan, record))
			result = add_grant(planner, record);
		else if (record->kind == AVP_RECORD_DENIAL)
			result = record_denial(planner, record);
		else if (record->kind == AVP_RECORD_PORTS)
			result = add_ports(planner, record, handled.network);
		if (result < 0)
			return result;
	}
	return 0;
}
