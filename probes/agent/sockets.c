/* Sockets. Addresses are numeric, so that only `lookup` depends on a resolver. */
#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "compiler/model/tables/tables.h"
#include "probes/agent/operation.h"

constexpr int PEER_LIMIT = 16384;
constexpr int MESSAGE_LIMIT = 1 << 20;

static const struct socket_kind {
	const char *name;
	bool is_local;
	int type, protocol;
} socket_kinds[] = {
	{ "tcp", false, SOCK_STREAM, 0 },
	{ "udp", false, SOCK_DGRAM, 0 },
	{ "mptcp", false, SOCK_STREAM, IPPROTO_MPTCP },
	{ "sctp", false, SOCK_STREAM, IPPROTO_SCTP },
	{ "unix", true, SOCK_STREAM, 0 },
	{ "unix-datagram", true, SOCK_DGRAM, 0 },
};

struct endpoint {
	const struct socket_kind *kind;
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
	};
	socklen_t size;
};

static const struct socket_kind *parse_kind(const char *argument)
{
	for (size_t i = 0; i < sizeof(socket_kinds) / sizeof(socket_kinds[0]); i++)
		if (strcmp(argument, socket_kinds[i].name) == 0)
			return &socket_kinds[i];
	fail_usage("'%s' is not a kind of socket", argument);
}

static void parse_local_address(const char *argument, struct endpoint *endpoint)
{
	size_t length = strlen(argument);
	if (length == 0 || length >= sizeof(endpoint->local.sun_path))
		fail_usage("'%s' does not fit a socket address", argument);
	endpoint->local.sun_family = AF_UNIX;
	memcpy(endpoint->local.sun_path, argument, length);
	if (argument[0] == '@')
		endpoint->local.sun_path[0] = '\0';
	endpoint->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

static void parse_internet_address(const char *argument, struct endpoint *endpoint)
{
	char host[INET6_ADDRSTRLEN];
	const char *colon = strrchr(argument, ':');
	uint64_t port = colon ? parse_value(colon + 1) : UINT64_MAX;
	if (port > UINT16_MAX)
		fail_usage("'%s' does not end in a port", argument);

	int end = 0;
	if (sscanf(argument, "[%45[^]]]%n", host, &end) == 1 && argument + end == colon &&
	    inet_pton(AF_INET6, host, &endpoint->ipv6.sin6_addr) == 1) {
		endpoint->ipv6.sin6_family = AF_INET6;
		endpoint->ipv6.sin6_port = htons((uint16_t)port);
		endpoint->size = sizeof(endpoint->ipv6);
	} else if (sscanf(argument, "%45[^:]%n", host, &end) == 1 && argument + end == colon &&
		   inet_pton(AF_INET, host, &endpoint->ipv4.sin_addr) == 1) {
		endpoint->ipv4.sin_family = AF_INET;
		endpoint->ipv4.sin_port = htons((uint16_t)port);
		endpoint->size = sizeof(endpoint->ipv4);
	} else {
		fail_usage("'%s' is neither IPV4:PORT nor [IPV6]:PORT", argument);
	}
}

static struct endpoint parse_endpoint(const char *kind, const char *address)
{
	struct endpoint endpoint = { .kind = parse_kind(kind), .local = { 0 } };
	if (endpoint.kind->is_local)
		parse_local_address(address, &endpoint);
	else
		parse_internet_address(address, &endpoint);
	return endpoint;
}

static int make_socket(const struct endpoint *endpoint)
{
	return socket(endpoint->any.sa_family, endpoint->kind->type, endpoint->kind->protocol);
}

static struct result send_byte(int fd, const struct endpoint *peer, int flags)
{
	return make_result("sendto",
			   sendto(fd, "\n", 1, flags | MSG_NOSIGNAL, &peer->any, peer->size));
}

OPERATION(connect_socket)
{
	struct endpoint peer = parse_endpoint(arguments[0], arguments[1]);
	int fd = STEP("socket", make_socket(&peer));
	return make_result("connect", connect(fd, &peer.any, peer.size));
}

OPERATION(send_unconnected)
{
	struct endpoint peer = parse_endpoint(arguments[0], arguments[1]);
	return send_byte(STEP("socket", make_socket(&peer)), &peer, 0);
}

OPERATION(send_with_fast_open)
{
	struct endpoint peer = parse_endpoint("tcp", arguments[0]);
	return send_byte(STEP("socket", make_socket(&peer)), &peer, MSG_FASTOPEN);
}

OPERATION(send_from_pair)
{
	struct endpoint peer = parse_endpoint("unix-datagram", arguments[0]);
	int pair[2];
	STEP("socketpair", socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	return send_byte(pair[0], &peer, 0);
}

OPERATION(bind_socket)
{
	struct endpoint local_endpoint = parse_endpoint(arguments[0], arguments[1]);
	int fd = STEP("socket", make_socket(&local_endpoint));
	return make_result("bind", bind(fd, &local_endpoint.any, local_endpoint.size));
}

OPERATION(listen_on_address)
{
	struct endpoint local_endpoint = parse_endpoint(arguments[0], arguments[1]);
	int fd = STEP("socket", make_socket(&local_endpoint));
	STEP("bind", bind(fd, &local_endpoint.any, local_endpoint.size));
	return make_result("listen", listen(fd, 1));
}

OPERATION(listen_unbound)
{
	int fd = STEP("socket", socket((int)parse_value(arguments[0]), SOCK_STREAM, 0));
	return make_result("listen", listen(fd, 1));
}

/* Starts a non-blocking connect to `line`, "ADDRESS [HOPS]". Returns 0, EINPROGRESS or another
 * errno. */
static int start_connecting(char *line, int *ret_fd)
{
	struct endpoint peer = parse_endpoint("tcp", strsep(&line, " \n"));
	int hops = line ? (int)strtol(line, nullptr, 10) : 0;
	int fd = *ret_fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (fd < 0 || (hops && setsockopt(fd, IPPROTO_IP, IP_TTL, &hops, sizeof(hops)) < 0))
		return errno;
	return connect(fd, &peer.any, peer.size) < 0 ? errno : 0;
}

static long get_time_ms(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* Connects concurrently, so that all unresponsive peers share one timeout. */
OPERATION(reach_peers)
{
	static struct pollfd peers[PEER_LIMIT];
	static int errors[PEER_LIMIT];
	long timeout_ms = (long)parse_value(arguments[0]);
	size_t count = 0;
	for (char line[128]; fgets(line, sizeof(line), stdin); count++) {
		if (count == PEER_LIMIT)
			return (struct result){ E2BIG, "read" };
		errors[count] = start_connecting(line, &peers[count].fd);
		peers[count].events = POLLOUT;
	}
	long deadline = get_time_ms() + timeout_ms;
	for (size_t i = 0; i < count; i++) {
		long remaining_ms = deadline - get_time_ms();
		if (errors[i] == EINPROGRESS &&
		    poll(&peers[i], 1, remaining_ms > 0 ? (int)remaining_ms : 0) > 0)
			STEP("getsockopt", getsockopt(peers[i].fd, SOL_SOCKET, SO_ERROR, &errors[i],
						      &(socklen_t){ sizeof(*errors) }));
		const char *name = get_errno_name(errors[i] == EINPROGRESS ? ETIMEDOUT : errors[i]);
		fprintf(output, " %s", !errors[i] ? "ok" : name ? name : "EIO");
	}
	return SUCCESS;
}

OPERATION(exchange_bytes)
{
	static char bytes[MESSAGE_LIMIT];
	struct endpoint peer = parse_endpoint("tcp", arguments[0]);
	size_t size = fread(bytes, 1, sizeof(bytes), stdin);
	int fd = STEP("socket", make_socket(&peer));
	STEP("connect", connect(fd, &peer.any, peer.size));
	STEP("send", send(fd, bytes, size, MSG_NOSIGNAL));
	size = 0;
	for (ssize_t byte_count = 1;
	     byte_count > 0 && size < sizeof(bytes) &&
	     !(arguments[1] && memmem(bytes, size, arguments[1], strlen(arguments[1])));
	     size += (size_t)byte_count) {
		byte_count = read(fd, bytes + size, sizeof(bytes) - size);
		/* A peer that answers without reading all of the request resets the connection. */
		byte_count = byte_count < 0 && errno == ECONNRESET && size
				     ? 0
				     : STEP("read", byte_count);
	}
	if (size)
		add_escaped_item(output, bytes, size);
	return SUCCESS;
}

OPERATION(look_up_host)
{
	struct addrinfo *results;
	int error = getaddrinfo(arguments[0], nullptr,
				&(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &results);
	if (error)
		return (struct result){ error == EAI_SYSTEM  ? errno
					: error == EAI_AGAIN ? EAGAIN
							     : ENOENT,
					"getaddrinfo" };
	for (const struct addrinfo *result = results; result; result = result->ai_next) {
		char address[NI_MAXHOST];
		if (getnameinfo(result->ai_addr, result->ai_addrlen, address, sizeof(address),
				nullptr, 0, NI_NUMERICHOST) == 0)
			fprintf(output, " %s", address);
	}
	freeaddrinfo(results);
	return SUCCESS;
}

static const struct operation operations[] = {
	{ "connect", "KIND ADDRESS", "connect to a peer", connect_socket },
	{ "send", "KIND ADDRESS", "send a byte without connecting", send_unconnected },
	{ "fast-open", "ADDRESS", "connect by sending a byte over TCP", send_with_fast_open },
	{ "pair-send", "ADDRESS", "send a byte from a datagram pair", send_from_pair },
	{ "bind", "KIND ADDRESS", "bind to an address", bind_socket },
	{ "listen", "KIND ADDRESS", "bind, then listen", listen_on_address },
	{ "listen-unbound", "DOMAIN", "listen on a port that the kernel picks", listen_unbound },
	{ "reach", "MILLISECONDS", "connect to each line of input: ADDRESS [HOPS]", reach_peers },
	{ "exchange", "ADDRESS [END]", "send stdin; print the reply, up to END", exchange_bytes },
	{ "lookup", "HOST", "print its addresses, in /etc/hosts or by DNS", look_up_host },
};

const struct operation_group socket_operations_group =
	OPERATION_GROUP("Sockets (tcp, udp, mptcp or sctp with IPV4:PORT or [IPV6]:PORT;\n"
			"         unix or unix-datagram with PATH or @ABSTRACT)",
			operations);
