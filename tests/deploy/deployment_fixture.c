#include "tests/deploy/deployment_fixture.h"

#include <netinet/in.h>

#include "compiler/model/deployment.h"

void rewrite_deployment(const struct deployment_fixture *deployed, const char *body)
{
	write_file(deployed->directory, "deployment.avpol",
		   FORMAT("avpol 1\nuse \"std/call\"\ndeployment %s {\n%s\n}\n", deployed->name,
			  body));
}

static struct deployment_fixture create_fixture(const char *name)
{
	const char *directory = create_scratch_directory();
	return (struct deployment_fixture){ name, directory,
					    .policy = FORMAT("%s/deployment.avpol", directory) };
}

struct deployment_fixture write_deployment(const char *name, const char *body)
{
	struct deployment_fixture deployed = create_fixture(name);
	rewrite_deployment(&deployed, body);
	return deployed;
}

struct deployment_fixture copy_example(void)
{
	static const char *const variables[] = { "MODEL_KEY=sk-example-model-key", nullptr };
	struct deployment_fixture deployed = create_fixture("assistant");
	deployed.options.environment = variables;
	assert_status(RUN("sh", "-ec",
			  "\"$0\"/make-images; cp -r \"$0\"/* \"$1\"; chmod -R a+rX \"$1\"",
			  get_source_path("examples/agent-platform"), deployed.directory),
		      0);
	return deployed;
}

static struct run_result run_joined(struct run_options options, const char *const *first,
				    const char *const *second)
{
	struct strings arguments = { 0 };
	for (; *first; first++)
		PUSH(get_test_arena(), &arguments, *first);
	do
		PUSH(get_test_arena(), &arguments, *second);
	while (*second++);
	return run_argv(options, arguments.items);
}

struct run_result run_avpc(const struct deployment_fixture *deployed, const char *const *arguments)
{
	return run_joined(deployed->options,
			  ARGUMENTS(get_program_path("avpc"), arguments[0], deployed->policy),
			  arguments + 1);
}

void start_deployment(const struct deployment_fixture *deployed)
{
	assert_status(AVPC(deployed, "up", "--no-check"), 0);
}

void stop_deployment(const struct deployment_fixture *deployed)
{
	assert_status(AVPC(deployed, "down"), 0);
}

const char *get_engine_name(const struct deployment_fixture *deployed, const char *container)
{
	return FORMAT("%s-%s-1", deployed->name, container);
}

const char *inspect_container(const struct deployment_fixture *deployed, const char *container,
			      const char *template)
{
	return DOCKER("inspect", "--format", template, get_engine_name(deployed, container));
}

const char *get_container_address(const struct deployment_fixture *deployed, const char *container,
				  const char *network)
{
	return inspect_container(deployed, container,
				 FORMAT("{{(index .NetworkSettings.Networks \"%s_%s\").IPAddress}}",
					deployed->name, network));
}

const char *get_container_logs(const struct deployment_fixture *deployed, const char *container)
{
	struct run_result result = RUN("docker", "logs", get_engine_name(deployed, container));
	assert_status(result, 0);
	return FORMAT("%s%s", result.out, result.err);
}

struct run_result run_in_container(const struct deployment_fixture *deployed, const char *container,
				   enum layers layers, const char *const *arguments)
{
	const char *name = get_engine_name(deployed, container),
		   *launcher = RUNTIME_DIRECTORY "/avp-run", *bundle = BUNDLE_PATH;
	return run_joined((struct run_options){ 0 },
			  layers == WITH_PROFILE ? ARGUMENTS("docker", "exec", name, launcher,
							     bundle, container, "--")
						 : ARGUMENTS("docker", "exec", name),
			  arguments);
}

const char *run_shell_in_container(const struct deployment_fixture *deployed, const char *container,
				   const char *script)
{
	return get_output(run_in_container(deployed, container, WITH_PROFILE,
					   ARGUMENTS("sh", "-ec", script)));
}

const char *run_probe_in_container(const struct deployment_fixture *deployed, const char *container,
				   enum layers layers, const char *command)
{
	struct strings arguments = { 0 };
	char *rest = FORMAT(RUNTIME_DIRECTORY "/avp-probe %s", command), *word;
	do
		PUSH(get_test_arena(), &arguments, word = strsep(&rest, " "));
	while (word);
	struct run_result result = run_in_container(deployed, container, layers, arguments.items);
	return *result.out ? FORMAT("%.*s", (int)strcspn(result.out, "\n"), result.out)
			   : FORMAT("status %d: %s", result.status, result.err);
}

void listen_on_host(uint16_t port)
{
	struct sockaddr_in6 any = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(fd, (struct sockaddr *)&any, sizeof(any)), 0);
	assert_int_equal(listen(fd, SOMAXCONN), 0);
}
