/* The reader of NetworkPolicy objects, on policies whose meaning the API reference spells out. */
#include "tests/kubernetes/cluster.h"

#define POLICY(spec) \
	"---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: rule}," \
	" spec: {" spec "}}\n"
#define APP(name) "podSelector: {matchLabels: {app: " name "}}"
#define CLOSED POLICY("podSelector: {}, policyTypes: [Ingress, Egress]")
/* These leave the one rule to decide. */
#define INTO_B(rule) \
	CLOSED POLICY(APP("b") ", ingress: [{" rule "}]") \
		POLICY("podSelector: {}, egress: [{to: [{" APP("b") "}]}]")
#define OUT_OF_A(rule) \
	CLOSED POLICY(APP("a") ", egress: [{" rule "}]") \
		POLICY("podSelector: {}, ingress: [{from: [{" APP("a") "}]}]")
#define FROM(peer) INTO_B("ports: [{port: 80}], from: [" peer "]")
#define WHERE(term) FROM("{podSelector: {matchExpressions: [{" term "}]}}")
#define PORTS(ports) INTO_B("from: [{" APP("a") "}], ports: [" ports "]")
#define TO(peer) OUT_OF_A("ports: [{port: 80}], to: [" peer "]")

static const char workloads[] =
	"{apiVersion: v1, kind: Namespace, metadata: {name: far, labels: {team: red}}}\n---\n"
	"{kind: Deployment, metadata: {name: a}, spec: {replicas: 2, template: {"
	"metadata: {labels: {app: a, tier: front}}, spec: {}}}}\n---\n"
	"{kind: StatefulSet, metadata: {name: b}, spec: {template: {metadata: {labels: {app: b}},"
	"spec: {containers: [{ports: [{name: http, containerPort: 8080}]}]}}}}\n";

static const struct row {
	const char *name, *policies, *expected;
} readings[] = {
	{ "all is denied", CLOSED, "" },
	{ "ingress alone is not enough", CLOSED POLICY("ingress: [{from: [{" APP("a") "}]}]"), "" },
	{ "egress alone is not enough", CLOSED POLICY("egress: [{to: [{" APP("b") "}]}]"), "" },
	{ "both ends narrow the ports",
	  CLOSED POLICY(APP("a") ", egress: [{to: [{" APP("b") "}], ports: [{port: 10, endPort: 30}]}]")
	  POLICY(APP("b") ", ingress: [{from: [{" APP("a") "}], ports: [{port: 20, endPort: 40},"
		 "{port: 15, protocol: UDP}]}]"),
	  "a -> b TCP 20-30\n" },
	{ "rules of a type that is not listed do nothing",
	  CLOSED POLICY("policyTypes: [Ingress], egress: [{}]"), "" },
	{ "a pod selector stays in its namespace", FROM("{" APP("a") "}"), "a -> b TCP 80\n" },
	{ "an empty pod selector", FROM("{podSelector: {}}"),
	  "@neighbour -> b TCP 80\na -> b TCP 80\n" },
	{ "a namespace's labels", FROM("{namespaceSelector: {matchLabels: {team: red}}}"),
	  "twin -> b TCP 80\n" },
	{ "two selectors in one peer", FROM("{namespaceSelector: {}, " APP("a") "}"),
	  "a -> b TCP 80\ntwin -> b TCP 80\n" },
	{ "two selectors in two peers", FROM("{namespaceSelector: {}}, {" APP("a") "}"),
	  "@dns -> b TCP 80\n@neighbour -> b TCP 80\n@stranger -> b TCP 80\na -> b TCP 80\n"
	  "twin -> b TCP 80\n" },
	{ "no peers means all", FROM(""),
	  "@dns -> b TCP 80\n@metadata -> b TCP 80\n@neighbour -> b TCP 80\n@private -> b TCP 80\n"
	  "@public -> b TCP 80\n@stranger -> b TCP 80\na -> b TCP 80\ntwin -> b TCP 80\n" },
	{ "every label must match", FROM("{podSelector: {matchLabels: {app: a, tier: back}}}"), "" },
	{ "In", WHERE("key: app, operator: In, values: [a, c]"), "a -> b TCP 80\n" },
	{ "NotIn", WHERE("key: app, operator: NotIn, values: [a]"), "@neighbour -> b TCP 80\n" },
	{ "Exists", WHERE("key: tier, operator: Exists"), "a -> b TCP 80\n" },
	{ "DoesNotExist", WHERE("key: tier, operator: DoesNotExist"), "@neighbour -> b TCP 80\n" },
	{ "no ports means all", PORTS(""),
	  "a -> b SCTP 1-65535\na -> b TCP 1-65535\na -> b UDP 1-65535\n" },
	{ "a whole protocol", PORTS("{protocol: UDP}"), "a -> b UDP 1-65535\n" },
	{ "neighbouring ports are joined", PORTS("{port: 2}, {port: 3, endPort: 5}, {port: 4}, {port: 7}"),
	  "a -> b TCP 2-5\na -> b TCP 7\n" },
	{ "a named port", PORTS("{port: http}, {port: http, protocol: UDP}, {port: other}"),
	  "a -> b TCP 8080\n" },
	{ "a named port is the target's", OUT_OF_A("ports: [{port: http}, {port: dns, protocol: UDP}]"),
	  "a -> @dns UDP 53\na -> b TCP 8080\n" },
	{ "replicas", TO("{" APP("a") "}"), "a -> a TCP 80\n" },
	{ "a StatefulSet's own labels",
	  TO("{podSelector: {matchLabels: {statefulset.kubernetes.io/pod-name: b-0}}}"),
	  "a -> b TCP 80\n" },
	{ "a block's exceptions", TO("{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}"),
	  "a -> @metadata TCP 80\na -> @public TCP 80\n" },
	{ "a block covers pods", TO("{ipBlock: {cidr: 10.244.0.0/16}}"),
	  "a -> @dns TCP 80\na -> @neighbour TCP 80\na -> @stranger TCP 80\n"
"a -> a TCP 80\na -> b TCP 80\na -> twin TCP 80\n" },
	{ "a block of IPv6", TO("{ipBlock: {cidr: '::/0'}}"), "" },
}, mistakes[] = {
	{ "an unknown field", POLICY("podSelectors: {}"), "unknown field 'podSelectors'" },
	{ "`to` in ingress", INTO_B("to: []"), "unknown field 'to'" },
	{ "an empty peer", FROM("{}"), "a peer must have" },
	{ "a block with a selector", FROM("{ipBlock: {cidr: 10.0.0.0/8}, podSelector: {}}"),
	  "cannot be combined" },
	{ "an exception outside its block", TO("{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/9]}}"),
	  "is not a part of" },
	{ "a number as a label", FROM("{" APP("1") "}"), "expected text" },
	{ "a number as a port's name", PORTS("{port: '80'}"), "is not a port's name" },
	{ "a range that runs backwards", PORTS("{port: 9, endPort: 8}"), "no such ports" },
	{ "In with no values", WHERE("key: app, operator: In"), "operator 'In'" },
};

static struct run_result compute_reachability(const char *policies)
{
	const char *path = write_file(create_scratch_directory(), "all.yml",
				      FORMAT("%s%s", workloads, policies));
	return RUN(get_network_policy_program(), "reach", "--pod=far/twin:app=a", path);
}

static void test_reads_policy(void **state)
{
	const struct row *row = *state;
	struct run_result result = compute_reachability(row->policies);
	assert_status(result, 0);
	assert_string_equal(result.out, row->expected);
}

static void test_rejects_policy(void **state)
{
	const struct row *row = *state;
	struct run_result result = compute_reachability(row->policies);
	assert_status(result, 1);
	assert_contains(result.err, "network_policy: NetworkPolicy rule: ");
	assert_contains(result.err, row->expected);
}

static void a_policy_isolates_only_its_own_pods_and_direction(void **)
{
	const char *lines = get_output(compute_reachability(POLICY(APP("b") ", egress: []")));
	assert_null(strstr(lines, "-> b "));
	assert_contains(lines, "\nb -> a TCP 1-65535\n");
	assert_contains(lines, "\n@public -> a UDP 1-65535\n");
}

int main(void)
{
	ROW_TESTS(read, readings, test_reads_policy);
	ROW_TESTS(refused, mistakes, test_rejects_policy);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(a_policy_isolates_only_its_own_pods_and_direction),
	};
	return cmocka_run_group_tests(read, nullptr, nullptr) +
	       cmocka_run_group_tests(refused, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
