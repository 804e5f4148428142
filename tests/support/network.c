#include "tests/support/network.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "tests/support/random.h"

constexpr int TIMEOUT_SECONDS = 10;
constexpr int STALL_MILLISECONDS = 200;
constexpr int PATTERN_PERIOD = 100003;

static bool is_inside;

static bool write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool is_written = write(fd, text, strlen(text)) > 0;
	close(fd);
	return is_written;
}

/* The UID is unchanged. Child processes may configure the new namespace and bind its low ports. */
static bool unshare_without_root(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	const char *users = FORMAT("%u %u 1", geteuid(), geteuid()),
		   *groups = FORMAT("%u %u 1", getegid(), getegid());
	/* Without a mapped GID, no process could create a nested user namespace. */
	if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 ||
	    !write_setting("/proc/self/uid_map", users) ||
	    !write_setting("/proc/self/setgroups", "deny") ||
	    !write_setting("/proc/self/gid_map", groups) || syscall(SYS_capget, &header, sets) != 0)
		return false;
	sets[0].inheritable = CAP_TO_MASK(CAP_NET_ADMIN);
	return syscall(SYS_capset, &header, sets) == 0 &&
	       prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0) == 0;
}

bool enter_private_network(void)
{
	/* A private Docker engine or cluster already provides such a namespace. */
	is_inside = is_inside || getenv("PRIVATE_ENGINE") || getenv("PRIVATE_CLUSTER");
	if (is_inside)
		return true;
	if (geteuid() == 0 ? unshare(CLONE_NEWNET) != 0 : !unshare_without_root())
		return false;
	assert_status(RUN("ip", "link", "set", "lo", "up"), 0);
	is_inside = true;
	return true;
}

void add_local_address(const char *address)
{
	assert_true(is_inside);
	if (!string_starts_with(address, "127.") && !strings_equal(address, "::1"))
		assert_status(RUN("ip", "address", "replace", address, "dev", "lo",
				  strchr(address, ':') ? "nodad" : nullptr),
			      0);
}

static struct addrinfo *parse_endpoint(const char *address, uint16_t port)
{
	struct addrinfo hints = { AI_NUMERICHOST, .ai_socktype = SOCK_STREAM }, *found;
	assert_true(is_inside);
	assert_int_equal(getaddrinfo(address, FORMAT("%u", port), &hints, &found), 0);
	return found;
}

static int create_socket_with_timeout(int family)
{
	struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), enabled = 1;
	assert_true(fd >= 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof(enabled));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof(enabled));
	return fd;
}

int tcp_listen(const char *address, uint16_t port)
{
	if (address)
		add_local_address(address);
	struct addrinfo *at = parse_endpoint(address ? address : "::", port);
	int fd = create_socket_with_timeout(at->ai_family);
	assert_int_equal(bind(fd, at->ai_addr, at->ai_addrlen), 0);
	assert_int_equal(listen(fd, SOMAXCONN), 0);
	freeaddrinfo(at);
	return fd;
}

int tcp_connect(const char *from, const char *address, uint16_t port)
{
	struct addrinfo *to = parse_endpoint(address, port);
	int fd = create_socket_with_timeout(to->ai_family);
	if (from) {
		struct addrinfo *source = parse_endpoint(from, 0);
		setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int));
		assert_int_equal(bind(fd, source->ai_addr, source->ai_addrlen), 0);
		freeaddrinfo(source);
	}
	/* A server may have reset the connection before this returns. */
	if (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != ECONNRESET)
		fail_msg("cannot connect to port %u of %s: %m", port, address);
	freeaddrinfo(to);
	return fd;
}

int tcp_accept(int listener)
{
	int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
	if (fd < 0)
		fail_msg("accept failed: %m");
	return fd;
}

const char *get_local_address(int socket)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char text[NI_MAXHOST];
	assert_int_equal(getsockname(socket, (struct sockaddr *)&address, &size), 0);
	assert_int_equal(getnameinfo((struct sockaddr *)&address, size, text, sizeof(text), nullptr,
				     0, NI_NUMERICHOST),
			 0);
	return FORMAT("%s", string_starts_with(text, "::ffff:") ? text + strlen("::ffff:") : text);
}

bool is_readable_within(int socket, int milliseconds)
{
	return poll(&(struct pollfd){ socket, .events = POLLIN }, 1, milliseconds) == 1;
}

void tcp_reset(int socket)
{
	setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
	close(socket);
}

void send_text(int socket, const char *text)
{
	assert_int_equal(send(socket, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

const char *receive_until(int socket, const char *end)
{
	struct buffer text = { .arena = get_test_arena() };
	size_t size = strlen(end);
	while (!text.bytes || text.size < size ||
	       memcmp(text.bytes + text.size - size, end, size) != 0) {
		char byte;
		if (recv(socket, &byte, 1, 0) != 1)
			fail_msg("'%s' did not come after '%s'", end, buffer_get_string(&text));
		buffer_add(&text, &byte, 1);
	}
	return buffer_get_string(&text);
}

const char *receive_all(int socket)
{
	struct buffer text = { .arena = get_test_arena() };
	char block[16384];
	ssize_t size;
	while ((size = recv(socket, block, sizeof(block), 0)) > 0)
		buffer_add(&text, block, (size_t)size);
	if (size < 0)
		fail_msg("no EOF after '%.300s': %m", buffer_get_string(&text));
	close(socket);
	return buffer_get_string(&text);
}

int wait_for_close(int socket)
{
	char block[16384];
	ssize_t size;
	while ((size = recv(socket, block, sizeof(block), 0)) > 0)
		continue;
	int error = size < 0 ? errno : 0;
	close(socket);
	return error;
}

/* Lower-case letters, with a period that divides no buffer's size. */
static const char *get_pattern(size_t offset)
{
	static char letters[2 * PATTERN_PERIOD];
	struct random random = { 1 };
	for (size_t i = 0; !letters[sizeof(letters) - 1]; i++)
		letters[i] = letters[i + PATTERN_PERIOD] = (char)('a' + random_below(&random, 26));
	return letters + offset % PATTERN_PERIOD;
}

size_t send_until_stalled(int socket, size_t limit)
{
	size_t sent = 0;
	while (sent < limit &&
	       poll(&(struct pollfd){ socket, .events = POLLOUT }, 1, STALL_MILLISECONDS) == 1) {
		ssize_t size = send(socket, get_pattern(sent), MIN(limit - sent, PATTERN_PERIOD),
				    MSG_DONTWAIT | MSG_NOSIGNAL);
		assert_true(size > 0);
		sent += (size_t)size;
	}
	return sent;
}

void receive_pattern(int socket, size_t size)
{
	static char block[PATTERN_PERIOD];
	for (size_t received = 0; received < size;) {
		ssize_t part = recv(socket, block, MIN(size - received, sizeof(block)), 0);
		assert_true(part > 0);
		assert_int_equal(memcmp(block, get_pattern(received), (size_t)part), 0);
		received += (size_t)part;
	}
}
