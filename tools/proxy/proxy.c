#include "tools/proxy/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "runtime/launch/libavp/command_line.h"

/*
 * Bounds the memory that a call can make the monitor use. Further targets are still
 * printed, but are not deduplicated.
 */
constexpr int STORED_TARGET_LIMIT = 1 << 16;
/* The descriptor of the decisions file in the monitor; it follows the channel's. */
constexpr int DECISIONS_FD = 4;

struct monitor {
	struct arena arena;
	const struct compilation *compilation;
	const struct profile *profile;
	enum proxy_mode mode;
	int channel;
	char bundle_path[sizeof("/tmp/avp-proxy.XXXXXX")]; /* empty once the proxy has read it */
	struct map reported;
};

static int receive_descriptor(int channel)
{
	int fd = -1;
	alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(fd))];
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = rights,
				  .msg_controllen = sizeof(rights) };
	if (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(fd));
	return fd;
}

/* Returns false once the launcher has closed the channel and `fd` has no pending input. */
static bool wait_for_input(const struct monitor *monitor, int fd)
{
	struct pollfd events[] = { { fd, POLLIN, 0 }, { monitor->channel, POLLIN, 0 } };
	return poll(events, ARRAY_LEN(events), -1) > 0 && events[0].revents;
}

/*
 * The proxy runs under its own container profile, which preserves the standard streams, so the
 * listening socket is passed as stdin.
 */
[[noreturn]] static void run_proxy(struct monitor *monitor, int socket, int log)
{
	struct arena *arena = &monitor->arena;
	struct compilation *compilation =
		compile_policy((struct policy_input){ "std/container", .profile = "host_proxy",
						      .as_container = true },
			       WITHOUT_EXPORTS);
	struct buffer bytes = build_profile_bundle(compilation);
	const char *program = path_find_sibling_program(arena, "avp-egress");
	const char *arguments[] = { "host_proxy",
				    "--set",
				    arena_format(arena, "program=%s", program),
				    "--set",
				    arena_format(arena, "bundle=%s", monitor->bundle_path),
				    "--",
				    program,
				    "--socket",
				    "proxy=0",
				    monitor->bundle_path,
				    nullptr };
	struct avp_bundle *bundle;
	struct avp_error error;
	if (clearenv() != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
	    dup2(socket, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
	    avp_bundle_load(bytes.bytes, bytes.size, &bundle, &error) < 0)
		_exit(1);
	_exit(avp_run_command_line(bundle, nullptr, "avpc: the proxy", (char **)arguments));
}

static void record_decision(struct monitor *monitor, struct arena *arena, const json_t *entry)
{
	const char *host = json_get_string_member(entry, "host");
	const char *rule = json_get_string_member(entry, "rule");
	int port = (int)json_integer_value(json_object_get(entry, "port"));
	if (host && strings_equal(rule, "public") &&
	    map_add_string(&monitor->arena, &monitor->reported, host))
		dprintf(DECISIONS_FD, "%s\n", host);
	if (!host || !rule || monitor->mode == PROXY_IS_PROBED ||
	    !strings_equal(json_get_string_member(entry, "decision"), "refused"))
		return;
	const char *target =
		arena_format(arena, "%s:%d", string_escape_unprintable(arena, host), port);
	if (map_find_string(&monitor->reported, target))
		return;
	const char *cause =
		port != HTTPS_PORT			 ? "host rules are for HTTPS on port 443"
		: strings_equal(rule, "special_address") ? "it is not a public address"
		: strings_equal(rule, "unlisted_host")
			? arena_format(arena, "to allow it, add `allow connect https %s`",
				       string_quote(arena, host))
			: rule;
	/* The terminal may be raw. */
	dprintf(STDERR_FILENO, "avpc: refused %s: %s%s\n", target, cause,
		isatty(STDERR_FILENO) ? "\r" : "");
	if (monitor->reported.count >= STORED_TARGET_LIMIT)
		return;
	map_add_string(&monitor->arena, &monitor->reported, target);
	if (monitor->mode == PROXY_ENFORCES)
		dprintf(DECISIONS_FD, "%s %s\n", target, cause);
}

char *host_proxy_read_log(struct arena *arena, const struct host_proxy *proxy)
{
	struct buffer lines = { .arena = arena };
	char block[4096];
	for (ssize_t size; proxy->monitor && (size = pread(proxy->decisions_fd, block,
							   sizeof(block), (off_t)lines.size)) > 0;)
		buffer_add(&lines, block, (size_t)size);
	return lines.bytes;
}

static void remove_bundle_file(struct monitor *monitor)
{
	if (*monitor->bundle_path)
		unlink(monitor->bundle_path);
	*monitor->bundle_path = 0;
}

/* Returns false at the end of the log. */
static bool read_log_batch(struct monitor *monitor, int log)
{
	/* Each write is one or more whole lines, and the socket preserves its boundaries. */
	char batch[16384];
	ssize_t size = read(log, batch, sizeof(batch) - 1);
	if (size <= 0)
		return false;
	remove_bundle_file(monitor);
	struct arena scratch = { 0 };
	batch[size] = '\0';
	for (char *rest = batch, *line; (line = strsep(&rest, "\n")) && *line;) {
		json_t *entry = json_loads(line, 0, nullptr);
		if (strings_equal(json_get_string_member(entry, "event"), "log_dropped"))
			dprintf(STDERR_FILENO,
				"avpc: the proxy's log overflowed: %lld decisions are not "
				"reported\n",
				json_integer_value(json_object_get(entry, "lines")));
		record_decision(monitor, &scratch, entry);
		json_decref(entry);
	}
	arena_free(&scratch);
	return true;
}

static int write_bundle(struct monitor *monitor)
{
	struct buffer bundle = host_proxy_build_bundle(&monitor->arena, monitor->compilation,
						       monitor->profile, monitor->mode);
	int fd = mkostemp(monitor->bundle_path, O_CLOEXEC);
	return fd >= 0 && write(fd, bundle.bytes, bundle.size) == (ssize_t)bundle.size ? close(fd)
										       : -1;
}

/* The monitor's stdout is /dev/null. The interrupted write is restarted there. */
static void discard_stderr_if_full(int)
{
	int saved_errno = errno;
	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 0) == 0)
		dup2(STDOUT_FILENO, STDERR_FILENO);
	errno = saved_errno;
}

/* The launcher waits for the monitor, so a full stderr must not block it past the time limit. */
static void start_stderr_timeout(const struct profile *profile)
{
	constexpr uint64_t INTERVAL_MS = 200;
	const struct setting *limit = profile_find_limit(profile, AVP_LIMIT_TIME);
	if (!limit)
		return;
	uint64_t timeout_ms = limit->amount + INTERVAL_MS;
	struct itimerval timer = {
		.it_interval = { .tv_usec = INTERVAL_MS * 1000 },
		.it_value = { (time_t)(timeout_ms / 1000),
			      (suseconds_t)(timeout_ms % 1000 * 1000) },
	};
	struct sigaction action = { .sa_handler = discard_stderr_if_full, .sa_flags = SA_RESTART };
	sigaction(SIGALRM, &action, nullptr);
	setitimer(ITIMER_REAL, &timer, nullptr);
}

[[noreturn]] static void run_monitor(struct monitor monitor, int launcher_channel, int channel,
				     int decisions_fd)
{
	/* The proxy inherits this mask, and must receive SIGTERM. */
	sigset_t empty_mask;
	sigemptyset(&empty_mask);
	sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
	/*
	 * Detach from the terminal, and close pipes on which the launcher's readers wait for EOF.
	 */
	setsid();
	close(launcher_channel);
	dup2(channel, monitor.channel);
	if (channel <= STDERR_FILENO)
		close(channel);
	dup2(decisions_fd, DECISIONS_FD);
	close_range(DECISIONS_FD + 1, ~0U, 0);
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			_exit(1);
	int socket = receive_descriptor(monitor.channel), log[2];
	start_stderr_timeout(monitor.profile);
	if (socket < 0 || !wait_for_input(&monitor, socket))
		_exit(0);

	pid_t proxy =
		write_bundle(&monitor) == 0 && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, log) == 0
			? fork()
			: -1;
	if (proxy == 0)
		run_proxy(&monitor, socket, log[1]);
	if (proxy < 0) {
		perror("avpc: cannot start the proxy");
	} else {
		close(socket);
		close(log[1]);
		while (wait_for_input(&monitor, log[0]) && read_log_batch(&monitor, log[0]))
			continue;
		kill(proxy, SIGTERM);
		/* The proxy may have decisions that it has not written yet. */
		while (read_log_batch(&monitor, log[0]))
			continue;
		waitpid(proxy, nullptr, 0);
	}
	remove_bundle_file(&monitor);
	_exit(0);
}

/* Returns a descriptor of DECISIONS_FD or above, or a negative errno. */
static int create_decisions_file(void)
{
	int memfd = memfd_create("proxy-notes", MFD_CLOEXEC);
	if (memfd < 0)
		return -errno;
	int fd = fcntl(memfd, F_DUPFD_CLOEXEC, DECISIONS_FD);
	int result = fd < 0 ? -errno : fd;
	close(memfd);
	return result;
}

int host_proxy_start(const struct compilation *compilation, const struct profile *profile,
		     enum proxy_mode mode, struct host_proxy *ret_proxy)
{
	int channel[2];
	*ret_proxy = (struct host_proxy){ 0 };
	if (!profile->host_rules.count)
		return 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
		return -errno;
	int decisions_fd = create_decisions_file();
	pid_t monitor = decisions_fd < 0 ? -1 : fork();
	if (monitor == 0)
		run_monitor((struct monitor){ .compilation = compilation,
					      .profile = profile,
					      .mode = mode,
					      .channel = 3,
					      .bundle_path = "/tmp/avp-proxy.XXXXXX" },
			    channel[0], channel[1], decisions_fd);
	/* If a standard stream is closed, socketpair() may have reused its number. */
	int launch_channel =
		monitor < 0 ? -1 : fcntl(channel[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	int result = decisions_fd < 0 ? decisions_fd : launch_channel < 0 ? -errno : 0;
	close(channel[0]);
	close(channel[1]);
	if (result == 0)
		*ret_proxy = (struct host_proxy){ { HOST_PROXY_PORT, launch_channel },
						  monitor,
						  decisions_fd };
	else if (decisions_fd >= 0)
		close(decisions_fd);
	return result;
}

char *host_proxy_read_final_log(struct arena *arena, const struct host_proxy *proxy)
{
	/* The monitor sends nothing, so the read returns when it exits. */
	if (proxy->monitor && shutdown(proxy->listener.channel, SHUT_WR) == 0)
		file_read_descriptor(proxy->listener.channel, SIZE_MAX,
				     &(struct buffer){ .arena = arena });
	return host_proxy_read_log(arena, proxy);
}

void host_proxy_stop(struct host_proxy *proxy)
{
	if (!proxy->monitor)
		return;
	/* An observer may hold the channel too, so closing it would not be enough. */
	shutdown(proxy->listener.channel, SHUT_WR);
	waitpid(proxy->monitor, nullptr, 0);
	close(proxy->listener.channel);
	close(proxy->decisions_fd);
	*proxy = (struct host_proxy){ 0 };
}
