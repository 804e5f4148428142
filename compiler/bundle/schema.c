#include "compiler/bundle/schema.h"

struct rules_of_one_arch {
	LIST(struct syscall_rule) rules;
};

/* A row gives a member of SELF, its cardinality and the kind of its items. */
#define MEMBER(member) (((SELF *)nullptr)->member)
#define SIZE(value) sizeof(typeof(value))
#define ROW(member, item, ...) \
	{ #member, offsetof(SELF, member), SIZE(MEMBER(member)), SIZE(item), \
	  .cardinality = __VA_ARGS__ }
#define ONE(member, ...) ROW(member, MEMBER(member), CARDINALITY_ONE, __VA_ARGS__)
#define ARRAY(member, ...) ROW(member, MEMBER(member)[0], CARDINALITY_ARRAY, __VA_ARGS__)
#define MANY(member, ...) ROW(member, *MEMBER(member).items, CARDINALITY_LIST, __VA_ARGS__)

#define NUMBER .kind = ITEM_NUMBER
#define UP_TO(limit) NUMBER, .maximum = (limit)
#define FLAG UP_TO(1)
#define SPAN .kind = ITEM_SPAN
#define STRING .kind = ITEM_STRING
#define STRUCT(name) .kind = ITEM_STRUCT, .type = TYPE_##name
#define OWNED(name) .kind = ITEM_OWNED, .type = TYPE_##name
#define SHARED(name) .kind = ITEM_SHARED, .type = TYPE_##name
#define CONDITION .kind = ITEM_CONDITION
#define NOT_STORED .kind = ITEM_NOT_STORED
#define OR_NULL .optional = true
#define AT ONE(at, SPAN)

/* clang-format off */
#define SELF struct written_rules
static const struct field written_rules_fields[] = {
	ONE(profile, STRUCT(PROFILE)), ONE(default_action, NUMBER), ONE(default_at, SPAN),
	ONE(implied, UP_TO((1U << IMPLIED_ANY_TCP_SOCKET) - 1)), ONE(records_assertions, FLAG),
};
#undef SELF

#define SELF struct profile
static const struct field profile_fields[] = {
	MANY(file_rules, OWNED(FILE_RULE)), MANY(port_rules, OWNED(PORT_RULE)),
	MANY(scope_rules, OWNED(SCOPE_RULE)), MANY(syscall_statements, SHARED(SYSCALL_STATEMENT)),
	ARRAY(waivers, SPAN),
	/* These are in the enforced records. */
	ONE(name, NOT_STORED), ONE(at, NOT_STORED), ONE(is_container, NOT_STORED),
	ONE(parameters, NOT_STORED), ONE(settings, NOT_STORED), ONE(privates, NOT_STORED),
	/* Only needed during compilation. */
	ONE(parents, NOT_STORED),
	MANY(assertions, SHARED(PROFILE_ASSERTION)),
	/* This is in the enforced records too. */
	ONE(host_rules, NOT_STORED),
};
static_assert(ARRAY_LEN(profile_fields) == RULE_KIND_COUNT + 9, "append a row for each rule kind");
#undef SELF

#define SELF struct path_expression
static const struct field path_expression_fields[] = {
	ONE(parameter, STRING, OR_NULL), ONE(path, STRING),
};
#undef SELF

#define SELF struct file_rule
static const struct field file_rule_fields[] = {
	ONE(deny, FLAG), ONE(optional, FLAG), ONE(rights, NUMBER), ONE(location, STRUCT(PATH_EXPRESSION)), AT,
};
#undef SELF

#define SELF struct port_rule
static const struct field port_rule_fields[] = {
	ONE(deny, FLAG), ONE(rights, UP_TO(AVP_NET_ALL)), ONE(first, NUMBER), ONE(last, NUMBER), AT,
};
#undef SELF

#define SELF struct scope_rule
static const struct field scope_rule_fields[] = {
	ONE(deny, FLAG), ONE(scopes, UP_TO(AVP_SCOPE_ALL)), AT,
};
#undef SELF

#define SELF struct syscall_statement
static const struct field syscall_statement_fields[] = {
	ARRAY(rules, STRUCT(SYSCALL_RULES)), AT, ONE(equivalence_key, NOT_STORED), ONE(deny, NOT_STORED),
};
#undef SELF

#define SELF struct rules_of_one_arch
static const struct field rules_of_one_arch_fields[] = {
	MANY(rules, STRUCT(SYSCALL_RULE)),
};
#undef SELF

#define SELF struct syscall_rule
static const struct field syscall_rule_fields[] = {
	ONE(effect, UP_TO(SYSCALL_GUARD)), ONE(number, UP_TO(SYSCALL_NUMBER_LIMIT - 1)),
	ONE(action, NUMBER), ONE(when, CONDITION, OR_NULL), AT, ONE(reason, STRING, OR_NULL),
};
#undef SELF

#define SELF struct deployment
static const struct field deployment_fields[] = {
	ONE(name, STRING), AT, MANY(containers, SHARED(CONTAINER)), MANY(networks, SHARED(NETWORK)),
	MANY(secrets, SHARED(SECRET)), MANY(volumes, OWNED(VOLUME)),
	MANY(assertions, STRUCT(ASSERTION)), ONE(netguard, STRUCT(NETGUARD)),
	ONE(start_profile, NOT_STORED), /* only the engine's coarse filter is made from it */
	ONE(target, UP_TO(TARGET_COUNT - 1)), ONE(kubernetes, OWNED(KUBERNETES), OR_NULL),
};
#undef SELF

#define SELF struct container
static const struct field container_fields[] = {
	ONE(name, STRING), ONE(role, UP_TO(ROLE_COUNT - 1)), AT, ONE(image, STRING, OR_NULL),
	MANY(command, STRING), ONE(user, NUMBER), ONE(group, NUMBER),
	ONE(restart, UP_TO(RESTART_NEVER)), ARRAY(capacities, STRUCT(AMOUNT)),
	MANY(mounts, STRUCT(MOUNT)), MANY(secret_bindings, STRUCT(SECRET_BINDING)),
	MANY(endpoints, STRUCT(ENDPOINT)), MANY(attachments, STRUCT(ATTACHMENT)),
	MANY(outgoing_edges, SHARED(EDGE)), MANY(incoming_edges, SHARED(EDGE)),
	MANY(external_ports, STRUCT(PORT_RANGE)), MANY(after, SHARED(CONTAINER)),
	ONE(profile, OWNED(PROFILE_NAME)), MANY(ready_command, STRING),
	ONE(ready_profile, OWNED(PROFILE_NAME), OR_NULL), ONE(sandbox, STRUCT(SANDBOX)),
	ONE(egress, STRUCT(EGRESS)), MANY(relays, STRUCT(RELAY)),
	ONE(image_at, SPAN), ONE(command_at, SPAN), ONE(user_at, SPAN),
	ONE(replicas, UP_TO(REPLICA_LIMIT)), ONE(replicas_at, SPAN),
	ONE(unsupported_features, UP_TO(UNSUPPORTED_BIT(UNSUPPORTED_FEATURE_COUNT) - 1)),
};
#undef SELF

#define SELF struct profile_name
static const struct field profile_name_fields[] = {
	ONE(name, STRING),
};
#undef SELF

#define SELF struct amount
static const struct field amount_fields[] = {
	ONE(value, NUMBER), AT,
};
#undef SELF

#define SELF struct mount
static const struct field mount_fields[] = {
	ONE(kind, UP_TO(MOUNT_SCRATCH)), ONE(source, STRING, OR_NULL), ONE(target, STRING),
	ONE(writable, FLAG), ONE(size, NUMBER), AT, ONE(executable, FLAG),
};
#undef SELF

#define SELF struct secret
static const struct field secret_fields[] = {
	ONE(name, STRING), ONE(source, UP_TO(SECRET_DERIVED)), ONE(origin, STRING, OR_NULL),
	ONE(master, SHARED(SECRET), OR_NULL), AT,
};
#undef SELF

#define SELF struct secret_binding
static const struct field secret_binding_fields[] = {
	ONE(secret, SHARED(SECRET)), ONE(path, STRING, OR_NULL), ONE(variable, STRING, OR_NULL), AT,
};
#undef SELF

#define SELF struct network
static const struct field network_fields[] = {
	ONE(name, STRING), ONE(kind, UP_TO(NETWORK_EXTERNAL)), ONE(subnet, NUMBER),
	ONE(prefix, UP_TO(32)), MANY(members, SHARED(CONTAINER)), AT,
};
#undef SELF

#define SELF struct attachment
static const struct field attachment_fields[] = {
	ONE(network, SHARED(NETWORK)), ONE(address, NUMBER),
};
#undef SELF

#define SELF struct endpoint
static const struct field endpoint_fields[] = {
	ONE(name, STRING, OR_NULL), ONE(port, NUMBER), ONE(network, SHARED(NETWORK), OR_NULL),
	ONE(token, SHARED(SECRET), OR_NULL), AT,
};
#undef SELF

#define SELF struct edge
static const struct field edge_fields[] = {
	ONE(from, SHARED(CONTAINER)), ONE(to, SHARED(CONTAINER)), ONE(endpoint, OWNED(ENDPOINT)),
	ONE(network, SHARED(NETWORK)), ONE(from_address, NUMBER), ONE(to_address, NUMBER), AT,
};
#undef SELF

#define SELF struct port_range
static const struct field port_range_fields[] = {
	ONE(first, NUMBER), ONE(last, NUMBER), AT,
};
#undef SELF

#define SELF struct sandbox
static const struct field sandbox_fields[] = {
	MANY(tools, STRUCT(TOOL)), ONE(files, OWNED(PROFILE_NAME), OR_NULL),
	ONE(outbox_types, UP_TO(AVP_OUTBOX_ALL)), ONE(outbox_at, SPAN), ONE(token, SHARED(SECRET), OR_NULL),
};
#undef SELF

#define SELF struct tool
static const struct field tool_fields[] = {
	ONE(name, STRING), ONE(description, STRING, OR_NULL), MANY(command, STRING),
	MANY(inputs, STRUCT(TOOL_INPUT)), ONE(profile, OWNED(PROFILE_NAME)), AT,
};
#undef SELF

#define SELF struct tool_input
static const struct field tool_input_fields[] = {
	ONE(name, STRING), ONE(description, STRING), ONE(option, STRING, OR_NULL),
	ONE(type, UP_TO(AVP_INPUT_FLAG)), ONE(is_stdin, FLAG), ONE(optional, FLAG), AT,
};
#undef SELF

#define SELF struct egress
static const struct field egress_fields[] = {
	ONE(proxy_port, NUMBER), MANY(public_ports, STRUCT(PORT_RANGE)),
	MANY(host_lists, STRUCT(HOST_LIST)), MANY(gates, STRUCT(GATE)),
};
#undef SELF

#define SELF struct host_list
static const struct field host_list_fields[] = {
	MANY(hosts, STRING), MANY(clients, SHARED(CONTAINER)), AT,
};
#undef SELF

#define SELF struct gate
static const struct field gate_fields[] = {
	ONE(name, STRING), ONE(url, STRING), ONE(uses_tls, FLAG), ONE(host, STRING), ONE(base_path, STRING),
	ONE(upstream_port, NUMBER), ONE(port, NUMBER), ONE(key, SHARED(SECRET)),
	ONE(token, SHARED(SECRET)), ONE(header, STRING, OR_NULL), MANY(routes, STRUCT(ROUTE)), AT,
};
#undef SELF

#define SELF struct route
static const struct field route_fields[] = {
	ONE(method, STRING), ONE(path, STRING), AT,
};
#undef SELF

#define SELF struct relay
static const struct field relay_fields[] = {
	ONE(port, NUMBER), ONE(to_host, STRING), ONE(to_port, NUMBER),
	ONE(published_address, STRING, OR_NULL), ONE(published_port, NUMBER), AT,
};
#undef SELF

#define SELF struct volume
static const struct field volume_fields[] = {
	ONE(name, STRING), AT,
};
#undef SELF

#define SELF struct deployment_assertion
static const struct field deployment_assertion_fields[] = {
	ONE(quantifier, UP_TO(FOR_ONLY)), MANY(subjects, SHARED(CONTAINER)),
	ONE(predicate, STRUCT(PREDICATE)), AT,
};
#undef SELF

#define SELF struct predicate
static const struct field predicate_fields[] = {
	ONE(kind, UP_TO(PREDICATE_STORAGE)), ONE(target, SHARED(CONTAINER), OR_NULL),
	ONE(endpoint, OWNED(ENDPOINT), OR_NULL), ONE(directly, FLAG),
	ONE(secret, SHARED(SECRET), OR_NULL), ONE(path, STRING, OR_NULL), ONE(host, STRING, OR_NULL),
	ONE(port, NUMBER),
};
#undef SELF

#define SELF struct netguard
static const struct field netguard_fields[] = {
	AT, MANY(hosts, OWNED(KNOWN_HOST)), ONE(hosts_by_name, NOT_STORED),
};
#undef SELF

#define SELF struct known_host
static const struct field known_host_fields[] = {
	ONE(name, STRING), MANY(addresses, STRUCT(ADDRESS)), AT,
};
#undef SELF

#define SELF struct address_block
static const struct field address_block_fields[] = {
	ARRAY(first, NUMBER), ONE(prefix, UP_TO(128)), ONE(name, STRING, OR_NULL),
};
#undef SELF

#define SELF struct kubernetes
static const struct field kubernetes_fields[] = {
	AT, ONE(runtime_image, STRING, OR_NULL), ONE(runtime_at, SPAN), MANY(waivers, STRUCT(WAIVER)),
	ONE(dns, STRUCT(CLUSTER_PEER)), MANY(hosts, STRUCT(CLUSTER_PEER)),
	MANY(claims, STRUCT(VOLUME_CLAIM)),
};
#undef SELF

#define SELF struct waiver
static const struct field waiver_fields[] = {
	ONE(feature, UP_TO(UNSUPPORTED_FEATURE_COUNT - 1)), AT,
};
#undef SELF

#define SELF struct cluster_peer
static const struct field cluster_peer_fields[] = {
	ONE(host, STRING, OR_NULL), ONE(namespace_name, STRING, OR_NULL), ONE(label, STRING, OR_NULL),
	ONE(value, STRING, OR_NULL), ONE(address, STRING, OR_NULL), ONE(port, NUMBER), AT,
};
#undef SELF

#define SELF struct volume_claim
static const struct field volume_claim_fields[] = {
	ONE(name, STRING), ONE(source, STRING), ONE(is_for_volume, FLAG), AT,
};
#undef SELF

#define SELF struct assertion
static const struct field assertion_fields[] = {
	ONE(can, FLAG), ONE(question, STRUCT(QUESTION)), AT,
};
#undef SELF

/* `syscall` is written as its name, which the loader looks up in the table. */
static_assert(offsetof(struct syscall, name) == 0);

#define SELF struct question
static const struct field question_fields[] = {
	ONE(kind, UP_TO(RULE_KIND_COUNT - 1)), ONE(text, STRING), ONE(rights, NUMBER),
	ONE(location.parameter, STRING, OR_NULL), ONE(location.path, STRING, OR_NULL),
	ONE(first_port, NUMBER), ONE(last_port, NUMBER), ONE(syscall, STRING, OR_NULL),
	ONE(when[ARCH_X86_64], CONDITION, OR_NULL), ONE(when[ARCH_AARCH64], CONDITION, OR_NULL),
	ONE(host, STRING, OR_NULL),
};
#undef SELF

/* clang-format on */

#define LAYOUT(tag) { #tag, sizeof(struct tag), tag##_fields, ARRAY_LEN(tag##_fields) }

const struct layout layouts[TYPE_COUNT] = {
	[TYPE_WRITTEN_RULES] = LAYOUT(written_rules),
	[TYPE_PROFILE] = LAYOUT(profile),
	[TYPE_PATH_EXPRESSION] = LAYOUT(path_expression),
	[TYPE_FILE_RULE] = LAYOUT(file_rule),
	[TYPE_PORT_RULE] = LAYOUT(port_rule),
	[TYPE_SCOPE_RULE] = LAYOUT(scope_rule),
	[TYPE_SYSCALL_STATEMENT] = LAYOUT(syscall_statement),
	[TYPE_SYSCALL_RULES] = LAYOUT(rules_of_one_arch),
	[TYPE_SYSCALL_RULE] = LAYOUT(syscall_rule),
	[TYPE_DEPLOYMENT] = LAYOUT(deployment),
	[TYPE_CONTAINER] = LAYOUT(container),
	[TYPE_PROFILE_NAME] = LAYOUT(profile_name),
	[TYPE_AMOUNT] = LAYOUT(amount),
	[TYPE_MOUNT] = LAYOUT(mount),
	[TYPE_SECRET] = LAYOUT(secret),
	[TYPE_SECRET_BINDING] = LAYOUT(secret_binding),
	[TYPE_NETWORK] = LAYOUT(network),
	[TYPE_ATTACHMENT] = LAYOUT(attachment),
	[TYPE_ENDPOINT] = LAYOUT(endpoint),
	[TYPE_EDGE] = LAYOUT(edge),
	[TYPE_PORT_RANGE] = LAYOUT(port_range),
	[TYPE_SANDBOX] = LAYOUT(sandbox),
	[TYPE_TOOL] = LAYOUT(tool),
	[TYPE_TOOL_INPUT] = LAYOUT(tool_input),
	[TYPE_EGRESS] = LAYOUT(egress),
	[TYPE_HOST_LIST] = LAYOUT(host_list),
	[TYPE_GATE] = LAYOUT(gate),
	[TYPE_ROUTE] = LAYOUT(route),
	[TYPE_RELAY] = LAYOUT(relay),
	[TYPE_VOLUME] = LAYOUT(volume),
	[TYPE_ASSERTION] = LAYOUT(deployment_assertion),
	[TYPE_PREDICATE] = LAYOUT(predicate),
	[TYPE_NETGUARD] = LAYOUT(netguard),
	[TYPE_KNOWN_HOST] = LAYOUT(known_host),
	[TYPE_ADDRESS] = LAYOUT(address_block),
	[TYPE_KUBERNETES] = LAYOUT(kubernetes),
	[TYPE_WAIVER] = LAYOUT(waiver),
	[TYPE_CLUSTER_PEER] = LAYOUT(cluster_peer),
	[TYPE_VOLUME_CLAIM] = LAYOUT(volume_claim),
	[TYPE_PROFILE_ASSERTION] = LAYOUT(assertion),
	[TYPE_QUESTION] = LAYOUT(question),
};
