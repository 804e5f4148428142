#include "tests/live/netguard_fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/compile.h"
#include "runtime/helpers/netguard/names.h"
#include "tests/support/network.h"

static const char *name, *hierarchy, *last_policy, *probing_container;

const char *get_guarded_name(void)
{
	return name;
}

void enter_netguard_fixture(void)
{
	if (geteuid() != 0)
		SKIP("attaching cgroup eBPF needs root");
	if (name)
		return;
	char *mounts = (char *)RUN("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").out;
	hierarchy = strsep(&mounts, "\n");
	if (!*hierarchy || access(hierarchy, W_OK) != 0)
		SKIP("no cgroup2 file system is mounted for writing");
	if (!enter_private_network() || unshare(CLONE_NEWNS) != 0)
		SKIP("namespaces cannot be made: %m");
	assert_int_equal(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
	assert_int_equal(mount("tmpfs", "/run", "tmpfs", 0, "mode=755"), 0);
	name = FORMAT("test-%x", arc4random());
}

static void bind_udp(const char *host, const char *port)
{
	struct addrinfo hints = { AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM }, *found;
	assert_int_equal(getaddrinfo(host, port, &hints, &found), 0);
	int fd = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(fd, found->ai_addr, found->ai_addrlen), 0);
	freeaddrinfo(found);
}

void add_mock_endpoint(const char *endpoint)
{
	static struct map known;
	void **slot = map_get_string_slot(get_test_arena(), &known, endpoint);
	if (*slot)
		return;
	*slot = &known;
	const char *colon = strrchr(endpoint, ':');
	int brackets = endpoint[0] == '[';
	const char *host =
		FORMAT("%.*s", (int)(colon - endpoint) - 2 * brackets, endpoint + brackets);
	tcp_listen(host, (uint16_t)strtoul(colon + 1, nullptr, 10));
	bind_udp(host, colon + 1);
}

const char *compile_guarded(const char *body)
{
	const char *directory = create_scratch_directory();
	last_policy = write_file(
		directory, "test.avpol",
		FORMAT("avpol 1\nuse \"std/call\"\ndeployment %s {\n%s\n}\n", name, body));
	assert_status(RUN(get_program_path("avpc"), "compile", last_policy, "-o", directory), 0);
	return FORMAT("%s/netguard.avpb", directory);
}

const char *get_peer_address(const char *from, const char *to)
{
	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = last_policy }, WITHOUT_EXPORTS);
	const char *address = nullptr;
	FOR_EACH(edge,
		 &deployment_find_container(compilation->policy.deployment, from)->outgoing_edges)
		if (strings_equal((*edge)->to->name, to))
			address = format_ipv4_address(get_test_arena(), (*edge)->to_address);
	compilation_free(compilation);
	assert_non_null(address);
	return address;
}

struct run_result run_netguard(const char *command, const char *argument)
{
	return RUN(get_program_path("avp-netguard"), command, argument);
}

int detach_guarded(void **)
{
	return name ? run_netguard("detach", name).status : 0;
}

const char *get_cgroup_path(const char *container)
{
	return FORMAT("%s/%s/%s", hierarchy, netguard_format_slice(name, nullptr).text,
		      container ? netguard_format_slice(name, container).text : "");
}

void join_container(const char *container)
{
	const char *leaf = FORMAT("%s/leaf", get_cgroup_path(container));
	if ((mkdir(leaf, 0755) != 0 && errno != EEXIST) ||
	    write(open(FORMAT("%s/cgroup.procs", leaf), O_WRONLY | O_CLOEXEC), "0", 1) != 1) {
		perror(leaf);
		_exit(127);
	}
}

static void join_probing_container(void)
{
	join_container(probing_container);
}

const char *run_probe_in_cgroup(const char *container, const char *command)
{
	probing_container = container;
	struct run_result result =
		RUN_WITH(((struct run_options){ .before_exec = container ? join_probing_container
									 : nullptr }),
			 "sh", "-fc", FORMAT("exec %s %s", get_program_path("avp-probe"), command));
	assert_string_equal(result.err, "");
	return FORMAT("%.*s", (int)strcspn(result.out, "\n"), result.out);
}
