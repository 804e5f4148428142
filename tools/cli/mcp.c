#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "tools/cli/cli.h"

static int report_unknown_name(const struct compilation *compilation, struct arena *arena,
			       const char *name)
{
	struct buffer names = { .arena = arena };
	if (compilation->policy.deployment)
		FOR_EACH(container, &compilation->policy.deployment->containers)
			if ((*container)->role == ROLE_SANDBOX)
				buffer_join(&names, ", ", (*container)->name);
	return cli_fail("no sandbox is named `%s`; the policy has %s", name,
			names.size ? names.bytes : "none");
}

/* Returns only on failure. The server reads the bundle from a memfd. */
static int exec_server(struct compilation *compilation, const char *name, const char *workspace)
{
	struct arena *arena = &compilation->arena;
	const struct deployment *deployment = compilation->policy.deployment;
	const struct container *sandbox =
		deployment ? deployment_find_container(deployment, name) : nullptr;
	if (!sandbox || sandbox->role != ROLE_SANDBOX)
		return report_unknown_name(compilation, arena, name);
	struct buffer bundle = build_container_bundle(arena, compilation, sandbox);
	int fd = memfd_create("bundle", 0);
	const char *server = path_find_sibling_program(arena, "avp-sandbox");
	if (fd >= 0 && write(fd, bundle.bytes, bundle.size) == (ssize_t)bundle.size)
		execl(server, server, arena_format(arena, "/proc/self/fd/%d", fd), "--mcp",
		      workspace, nullptr);
	return cli_fail("cannot start %s: %s", server, strerror(errno));
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "workspace", required_argument, nullptr, 'w' },
						 { 0 } };
	const char *workspace = nullptr;
	while (cli_get_next_option(command, argc, argv, ":", options) != -1)
		workspace = optarg;
	if (argc - optind != 2 || !workspace)
		return cli_fail_usage(command, "name a policy file, a sandbox and --workspace");

	struct arena arena = { 0 };
	const char *path = argv[optind], *name = argv[optind + 1];
	const char *directory = path_resolve(&arena, path_join_to_parent(&arena, path, "."));
	struct compilation *compilation = compile_policy(
		(struct policy_input){ path,
				       .host_sandbox = { name, directory ? directory : "/" } },
		WITHOUT_EXPORTS);
	int status = cli_report(compilation, path);
	if (status == EXIT_YES)
		status = exec_server(compilation, name, workspace);
	compilation_free(compilation);
	arena_free(&arena);
	return status;
}

const struct command mcp_command = {
	"mcp",
	"FILE SANDBOX --workspace DIR",
	"Serve a sandbox's tools on this host, by the Model Context Protocol",
	"Speaks on stdin and stdout, and logs each call on stderr. Every call works in DIR, which "
	"is kept.\n"
	"No container is used: a path beneath a mount means the host's own path to that file.\n",
	run,
};
