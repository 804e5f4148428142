/* Secrets as they arrive, and which containers a change recreates. */
#include <unistd.h>

#include "base/strings.h"
#include "tests/deploy/deployment_fixture.h"

#define KEY "k$e\"y '#1' ${X}\\n"

static const char base[] =
	"secret made generated; secret key from env \"KEY\"; secret blob from file \"./blob\"\n"
	"template server { image \"test/busybox:1\"; command \"httpd\", \"-f\", \"-p\", \"80\" }\n"
	"container a from server { listen 80; user 4321; holds made, blob; holds key as env "
	"\"API_KEY\"\n"
	"  ready runs \"sh\", \"-c\", \"env >/tmp/of-check\" }\n"
	"container b from server { listen 80; holds made; after a }\n"
	"container c { image \"test/busybox:1\"; command \"sleep\", \"1000\"; after b }\n"
	"allow c -> b\n";

static struct deployment_fixture deployed;

static int set_up_fixture(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	return 0;
}

static struct deployment_fixture format_policy_with_secrets(const char *name, bool unprivileged)
{
	static const char *const variables[] = { "KEY=" KEY, nullptr };
	struct deployment_fixture site = write_deployment(name, base);
	site.options =
		(struct run_options){ .environment = variables, .unprivileged = unprivileged };
	assert_status(RUN_WITH(site.options, "sh", "-c",
			       "umask 077; printf 'a\\0b\\377\\n' >\"$0\"/blob", site.directory),
		      0);
	return site;
}

static const char *read_stored_secret(const struct deployment_fixture *site, const char *name)
{
	return FORMAT("%s/.generated/%s/%s", site->directory, site->name, name);
}

static void expect_secrets(const struct deployment_fixture *site)
{
	const char *made = read_file(read_stored_secret(site, "made.generated"), nullptr);
	assert_string_equal(
		run_shell_in_container(site, "a", "cd /run/secrets; stat -c '%n %a %u' *"),
		"blob 400 4321\nmade 400 4321");
	assert_string_equal(run_shell_in_container(site, "a", "cat /run/secrets/made"), made);
	assert_string_equal(
		run_shell_in_container(site, "b", "ls /run/secrets; cat /run/secrets/made"),
		FORMAT("made\n%s", made));
	assert_string_equal(run_shell_in_container(site, "a", "xxd -p /run/secrets/blob"),
			    "610062ff0a");
	assert_string_equal(
		run_probe_in_container(site, "a", WITH_PROFILE, "unlink /run/secrets/made"),
		"EACCES unlink");
	assert_string_equal(run_probe_in_container(site, "c", ENGINE_ONLY, "list /run/secrets"),
			    "ENOENT open");

	/* Of the real command, of the first process, and of the readiness check. */
	const char *script = "cat /proc/$(pidof httpd)/environ /proc/1/environ | tr -s '\\0' '\\n';"
			     "cat /tmp/of-check";
	const char *seen =
		get_output(run_in_container(site, "a", ENGINE_ONLY, ARGUMENTS("sh", "-c", script)));
	const char *first = strstr(seen, "API_KEY=" KEY "\n");
	assert_non_null(first);
	assert_contains(FORMAT("%s\n", first + 1), "API_KEY=" KEY "\n");
	for (const char *carrier = seen; (carrier = strstr(carrier, "AVPOL_SECRET_")); carrier++)
		assert_int_equal(strchr(carrier, '=')[1], '\n');
	assert_null(
		strstr(run_probe_in_container(site, "a", WITH_PROFILE, "environment"), "AVPOL"));
	assert_null(strstr(run_probe_in_container(site, "b", ENGINE_ONLY, "environment"), "key"));
}

static void secrets_arrive_for_an_operator_who_is_not_root(void **)
{
	struct deployment_fixture site = format_policy_with_secrets("user", true);
	start_deployment(&site);
	expect_secrets(&site);
	assert_string_equal(
		RUN("find", FORMAT("%s/.generated", site.directory), "!", "-user", "nobody").out,
		"");
	stop_deployment(&site);
}

static void and_for_root(void **)
{
	deployed = format_policy_with_secrets("update", false);
	start_deployment(&deployed);
	expect_secrets(&deployed);
}

static const char *list_containers(void)
{
	return FORMAT("%s\n", DOCKER("ps", "--format",
				     "{{.Label \"com.docker.compose.service\"}} {{.ID}}"));
}

/* Brings the policy up, and returns the names of the containers that are new. */
static const char *list_recreated(const char *body)
{
	const char *before = list_containers();
	rewrite_deployment(&deployed, body);
	start_deployment(&deployed);
	struct buffer names = { .arena = get_test_arena() };
	char *after = FORMAT(
		"%s",
		get_output(RUN_WITH((struct run_options){ .input = list_containers() }, "sort")));
	for (char *line; (line = strsep(&after, "\n"));)
		if (!strstr(before, line))
			buffer_join(&names, " ", strsep(&line, " "));
	return buffer_get_string(&names);
}

static const char *replace_in_policy(const char *old, const char *new)
{
	const char *found = strstr(base, old);
	assert_non_null(found);
	return FORMAT("%.*s%s%s", (int)(found - base), base, new, found + strlen(old));
}

/* Debian 13's does two things otherwise, which docs/guide/compose.md names. */
static bool is_compose_2_26(void)
{
	return string_starts_with(DOCKER("compose", "version", "--short"), "2.26.");
}

/* It also recreates whatever starts `after` a new container. */
static void expect_recreated(const char *body, const char *changed, const char *with_followers)
{
	assert_string_equal(list_recreated(body), is_compose_2_26() ? with_followers : changed);
}

static void a_comment_recreates_nothing(void **)
{
	deployed.options.environment = nullptr;
	assert_string_equal(list_recreated(FORMAT("# A comment moves every line.\n\n%s", base)),
			    "");
}

static void a_rule_recreates_its_container_alone(void **)
{
	expect_recreated(
		replace_in_policy("holds made; after a", "holds made; after a; env NEW = \"1\""),
		"b", "b c");
	const char *script = "tr '\\0' '\\n' </proc/$(pidof httpd)/environ | grep NEW";
	assert_string_equal(get_output(run_in_container(&deployed, "b", ENGINE_ONLY,
							ARGUMENTS("sh", "-c", script))),
			    "NEW=1");
	expect_recreated(base, "b", "b c");
}

static void a_new_secret_recreates_its_holders(void **)
{
	const char *old = read_file(read_stored_secret(&deployed, "made.generated"), nullptr);
	assert_int_equal(unlink(read_stored_secret(&deployed, "made.generated")), 0);
	expect_recreated(base, "a b", "a b c");
	assert_string_not_equal(run_shell_in_container(&deployed, "b", "cat /run/secrets/made"),
				old);
	deployed.options.environment = ARGUMENTS("KEY=another");
	expect_recreated(base, "a", "a b c");
	deployed.options.environment = nullptr;
}

static void a_peer_is_added_and_removed(void **)
{
	const char *address = get_container_address(&deployed, "b", "b--c");
	assert_string_equal(list_recreated(FORMAT(
				    "%scontainer d from server { listen 80 }; allow c -> d", base)),
			    "c d");
	assert_string_equal(get_container_address(&deployed, "b", "b--c"), address);
	assert_string_equal(list_recreated(base), "c");
	assert_null(strstr(DOCKER("ps", "--all"), "update-d"));
	assert_string_equal(
		DOCKER("network", "ls", "--format", "{{.Name}}", "--filter", "name=update"),
		"update_b--c");
}

static void the_subnets_can_move(void **)
{
	/* Compose 2.26 never replaces a network. */
	if (is_compose_2_26())
		stop_deployment(&deployed);
	expect_recreated(FORMAT("%ssubnets \"172.30.0.0/16\"", base), "b c", "a b c");
	assert_contains(
		run_shell_in_container(&deployed, "c", "nc b 80 -e true; grep -w b /etc/hosts"),
		"172.30.");
	stop_deployment(&deployed);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secrets_arrive_for_an_operator_who_is_not_root),
		cmocka_unit_test(and_for_root),
		cmocka_unit_test(a_comment_recreates_nothing),
		cmocka_unit_test(a_rule_recreates_its_container_alone),
		cmocka_unit_test(a_new_secret_recreates_its_holders),
		cmocka_unit_test(a_peer_is_added_and_removed),
		cmocka_unit_test(the_subnets_can_move),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
