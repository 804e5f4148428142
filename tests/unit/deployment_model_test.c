/* What the compiler derives from a deployment. */
#include "base/strings.h"
#include "compiler/compile.h"
#include "compiler/model/keywords.h"
#include "tests/support/test.h"

#define PROGRAM "image \"i\"; command \"c\"; "

static struct compilation *compilation;

static const struct deployment *compile_text(const char *text)
{
	if (compilation)
		compilation_free(compilation);
	compilation = compile_policy((struct policy_input){ "test.avpol", .text = text },
				     WITHOUT_EXPORTS);
	diagnostics_print(&compilation->diagnostics, stderr, false);
	assert_true(compilation_succeeded(compilation));
	return compilation->policy.deployment;
}

static const struct deployment *compile_deployment(const char *body)
{
	return compile_text(FORMAT("avpol 1\nuse \"std/call\"\ndeployment d {\n%s\n}\n", body));
}

static void compile_example(void)
{
	compile_text(
		read_file(get_source_path("examples/agent-platform/deployment.avpol"), nullptr));
}

static const struct container *find_container(const char *name)
{
	const struct container *found =
		deployment_find_container(compilation->policy.deployment, name);
	assert_non_null(found);
	return found;
}

static const char *list_networks(const char *name)
{
	struct buffer text = { .arena = get_test_arena() };
	FOR_EACH(attachment, &find_container(name)->attachments)
		buffer_join(&text, " ", attachment->network->name);
	return buffer_get_string(&text);
}

static const char *list_secrets(const char *name)
{
	struct buffer text = { .arena = get_test_arena() };
	FOR_EACH(holding, &find_container(name)->secret_bindings)
		buffer_join(&text, " ", holding->secret->name);
	return buffer_get_string(&text);
}

static const char *list_ports(const char *name, unsigned right)
{
	const struct ruleset *ruleset =
		&find_confinement(&compilation->index, find_container(name)->profile)->ruleset;
	struct buffer text = { .arena = get_test_arena() };
	for (unsigned port = 0; (port = ruleset_find_next_port(ruleset, right, port)) < PORT_COUNT;
	     port++)
		buffer_join(&text, " ", FORMAT("%u", port));
	return buffer_get_string(&text);
}

static void each_pair_with_an_edge_has_a_network(void **)
{
	compile_example();
	assert_string_equal(list_networks("vessel"),
			    "analyst--vessel front gate--vessel search--vessel vessel--writer");
	assert_string_equal(list_networks("analyst"), "analyst--vessel");
	assert_string_equal(list_networks("search"), "gate--search search--vessel");
	assert_string_equal(list_networks("gate"), "gate--outside gate--search gate--vessel");
}

static void port_rules_give_the_direction(void **)
{
	compile_example();
	assert_string_equal(list_ports("vessel", AVP_NET_CONNECT_TCP), "3128 8080 8710");
	assert_string_equal(list_ports("vessel", AVP_NET_BIND_TCP), "8700");
	assert_string_equal(list_ports("vessel", AVP_NET_CONNECT_UDP), "");
	assert_string_equal(list_ports("search", AVP_NET_CONNECT_TCP), "3128");
	assert_string_equal(list_ports("analyst", AVP_NET_CONNECT_TCP), "");
	assert_string_equal(list_ports("gate", AVP_NET_CONNECT_TCP), "53 80 443");
}

static void each_secret_is_only_where_it_is_needed(void **)
{
	compile_example();
	assert_string_equal(list_secrets("vessel"), "master");
	assert_string_equal(list_secrets("analyst"), "analyst.token");
	assert_string_equal(list_secrets("search"), "search_secret");
	assert_string_equal(list_secrets("gate"), "gate.model.token model_key");
	assert_string_equal(find_container("analyst")->sandbox.token->origin, "sandbox:analyst");
	assert_string_equal(find_container("gate")->egress.gates.items[0].token->origin,
			    "egress:model");
}

static void every_container_of_the_example_runs_on_the_default_floor(void **)
{
	compile_example();
	FOR_EACH(each, &compilation->policy.deployment->containers)
		assert_int_equal(
			find_confinement(&compilation->index, (*each)->profile)->minimum_abi, 6);
}

static void a_caller_without_the_master_is_given_the_token(void **)
{
	compile_deployment(
		"secret m generated; sandbox s { image \"i\"; token from m }; sandbox t { image "
		"\"i\" }\n"
		"container a { " PROGRAM "}; container b { " PROGRAM
		"holds m }; allow a, b -> s, t");
	assert_string_equal(list_secrets("a"), "s.token t.token");
	assert_string_equal(list_secrets("b"), "m t.token");
	assert_int_equal(find_container("t")->sandbox.token->source, SECRET_GENERATED);
}

static void a_container_with_no_edge_has_no_network(void **)
{
	compile_deployment("container a { " PROGRAM "listen 80 }");
	assert_string_equal(list_networks("a"), "");
	assert_int_equal(find_container("a")->user, 65532);
	assert_int_equal(find_container("a")->capacities[CAPACITY_MEMORY].value, 1 << 30);
}

static void relays_hold_the_routes_out(void **)
{
	compile_deployment("service pay at \"Pay.Internal:443\"; allow web -> pay\n"
			   "container web { " PROGRAM "listen 80; publish 80 at 8080 }");
	assert_string_equal(list_networks("web"), "pay--web web--web-published");
	assert_string_equal(list_networks("pay"), "pay--outside pay--web");
	assert_string_equal(find_container("pay")->relays.items[0].to_host, "pay.internal");
	assert_string_equal(find_container("web-published")->relays.items[0].published_address,
			    "127.0.0.1");
	assert_string_equal(list_ports("web-published", AVP_NET_CONNECT_TCP), "80");
}

static void a_block_replaces_what_its_template_says(void **)
{
	compile_deployment(
		"template t(memory = 1GiB) { image \"one\"; limit memory $memory, cpus 0.5, time "
		"5s\n"
		"mount \"./agents\" / $name at \"/agent\"; tool x runs \"a\" as sealed_call }\n"
		"sandbox a from t\n"
		"sandbox b from t(memory = 64m) { image \"two\"; limit time 7s; tool x runs \"b\" "
		"as sealed_call }");
	assert_string_equal(find_container("a")->image, "one");
	assert_string_equal(find_container("b")->image, "two");
	assert_string_equal(find_container("b")->mounts.items[0].source, "agents/b");
	assert_int_equal(find_container("a")->capacities[CAPACITY_MEMORY].value, 1 << 30);
	assert_int_equal(find_container("b")->capacities[CAPACITY_MEMORY].value, 64 << 20);
	assert_int_equal(find_container("b")->capacities[CAPACITY_CPUS].value, 500);
	assert_int_equal(find_container("b")->sandbox.tools.count, 1);
	const struct tool *tool = find_container("b")->sandbox.tools.items;
	assert_string_equal(tool->command.items[0], "b");
	assert_int_equal(profile_find_limit(tool->profile, AVP_LIMIT_TIME)->amount, 7000);
}

static void no_file_is_larger_than_a_turn(void **)
{
	compile_deployment("sandbox s { image \"i\"; limit scratch 1GiB\n"
			   "tool large runs \"a\" as sealed_call\n"
			   "tool small runs \"a\" as sealed_call { limit file_size 1MiB } }");
	const struct tool *tools = find_container("s")->sandbox.tools.items;
	assert_int_equal(profile_find_limit(tools[0].profile, AVP_LIMIT_FILE_SIZE)->amount,
			 256 << 20);
	assert_int_equal(profile_find_limit(tools[1].profile, AVP_LIMIT_FILE_SIZE)->amount,
			 1 << 20);
}

static void a_sandbox_includes_what_its_tools_need(void **)
{
	compile_deployment(
		"egress g { allow public on 443 }; allow s -> g\n"
		"sandbox s { image \"i\"; tool t runs \"a\" as sealed_call { allow connect tcp "
		"3128; allow syscall personality } }");
	bool allows_personality = false;
	FOR_EACH(statement, &find_container("s")->profile->syscall_statements)
		FOR_EACH(rule, &(*statement)->rules[ARCH_X86_64])
			allows_personality |= strings_equal(
				find_syscall_by_number(ARCH_X86_64, rule->number)->name,
				"personality");
	assert_true(allows_personality);
	assert_string_equal(list_ports("s", AVP_NET_CONNECT_TCP), "3128");
}

static const struct deployment *compile_agents(unsigned count)
{
	struct buffer body = { .arena = get_test_arena() };
	buffer_format(&body, "subnets \"10.1.0.0/22\"; network front; container v { " PROGRAM "}\n"
			     "template t { image \"i\"; allow v -> self }\n");
	for (unsigned i = 0; i < count; i++)
		buffer_format(&body, "sandbox a%u from t\n", i);
	return compile_deployment(body.bytes);
}

/* The range is nearly full, so most networks collide with another. */
static void adding_an_agent_moves_no_subnet_and_none_overlap(void **)
{
	uint32_t subnets[96];
	for (unsigned count = 1; count <= ARRAY_LEN(subnets); count++) {
		const struct deployment *deployment = compile_agents(count);
		for (unsigned i = 0; i < count; i++) {
			uint32_t subnet = find_container(FORMAT("a%u", i))
						  ->attachments.items[0]
						  .network->subnet;
			if (i + 1 < count)
				assert_int_equal(subnet, subnets[i]);
			subnets[i] = subnet;
			assert_int_equal(subnet >> 10, 0x0a010000 >> 10);
		}
		FOR_EACH(a, &deployment->networks)
			FOR_EACH(b, &deployment->networks)
				assert_true(a == b ||
					    ((*a)->subnet ^ (*b)->subnet) >> (32 - (*a)->prefix));
	}
}

static void test_proxy_clients_get_node_variable(void **)
{
	for (const char *const *target = ARGUMENTS(
		     "", "kubernetes { runtime \"r\"; waive pids, noexec, inodes, logs }");
	     *target; target++) {
		compile_deployment(FORMAT("container a { " PROGRAM "}; container b { " PROGRAM "}\n"
					  "egress g { allow public on 443 }; allow a -> g; %s",
					  *target));
		const struct setting *variable = profile_find_setting(
			find_container("a")->profile, SETTING_VARIABLE, "NODE_USE_ENV_PROXY");
		assert_non_null(variable);
		assert_string_equal(variable->value.path, "1");
		assert_null(profile_find_setting(find_container("b")->profile, SETTING_VARIABLE,
						 "NODE_USE_ENV_PROXY"));
	}
}

static void test_no_proxy_covers_sandbox_replicas(void **)
{
	compile_deployment(
		"container a { " PROGRAM "}; egress g { allow public on 443 }\n"
		"sandbox box { image \"i\"; tool x runs \"x\" as sealed_call }; allow a -> box, g");
	assert_string_equal(
		profile_find_setting(find_container("a")->profile, SETTING_VARIABLE, "NO_PROXY")
			->value.path,
		"localhost,127.0.0.1,box,.box,g");
}

/* The model SDKs' own default timeout is ten minutes. */
static void test_default_idle_timeout_covers_slow_model(void **)
{
	compile_example();
	assert_int_equal(find_container("gate")->capacities[CAPACITY_IDLE_TIME].value,
			 10 * 60 * 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_pair_with_an_edge_has_a_network),
		cmocka_unit_test(port_rules_give_the_direction),
		cmocka_unit_test(each_secret_is_only_where_it_is_needed),
		cmocka_unit_test(every_container_of_the_example_runs_on_the_default_floor),
		cmocka_unit_test(a_caller_without_the_master_is_given_the_token),
		cmocka_unit_test(a_container_with_no_edge_has_no_network),
		cmocka_unit_test(relays_hold_the_routes_out),
		cmocka_unit_test(a_block_replaces_what_its_template_says),
		cmocka_unit_test(no_file_is_larger_than_a_turn),
		cmocka_unit_test(a_sandbox_includes_what_its_tools_need),
		cmocka_unit_test(test_proxy_clients_get_node_variable),
		cmocka_unit_test(test_no_proxy_covers_sandbox_replicas),
		cmocka_unit_test(test_default_idle_timeout_covers_slow_model),
		cmocka_unit_test(adding_an_agent_moves_no_subnet_and_none_overlap),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
