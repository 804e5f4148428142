#include "tests/bench/tunnels.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/support/network.h"

enum {
	CLIENTS = 16,
	BLOCK_SIZE = 256 << 10,
	TIMEOUT_MILLISECONDS = 10000
};

enum role {
	SITE,
	AWAITS_TUNNEL,
	AWAITS_ECHO,
	ECHOES
};

struct load {
	int poller;
	struct sockaddr_in from, proxy;
	const char *request;
	size_t to_start, open_ends;
	enum role roles[1024]; /* by descriptor */
};

static const char *format_connect_request(const struct tunnel_route *route)
{
	return FORMAT("CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", route->target, route->target);
}

static void watch_descriptor(struct load *load, int socket, enum role role)
{
	if (socket < 0 || (size_t)socket >= ARRAY_LEN(load->roles))
		abort();
	load->roles[socket] = role;
	load->open_ends += role != SITE;
	epoll_ctl(load->poller, EPOLL_CTL_ADD, socket,
		  &(struct epoll_event){ EPOLLIN, { .fd = socket } });
}

/* With as few calls as can be, so that the proxy is what is measured. */
static void start_client(struct load *load)
{
	if (!load->to_start)
		return;
	load->to_start--;
	int client = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(client, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int));
	assert_int_equal(bind(client, (struct sockaddr *)&load->from, sizeof(load->from)), 0);
	assert_int_equal(connect(client, (struct sockaddr *)&load->proxy, sizeof(load->proxy)), 0);
	send_text(client, load->request);
	watch_descriptor(load, client, AWAITS_TUNNEL);
}

static void advance_tunnel(struct load *load, int socket)
{
	char text[256] = "";
	enum role role = load->roles[socket];
	ssize_t size = role == SITE ? 0 : recv(socket, text, sizeof(text) - 1, 0);
	if (role == SITE) {
		watch_descriptor(load, tcp_accept(socket), ECHOES);
	} else if (role == AWAITS_TUNNEL) {
		assert_contains(text, " 200 ");
		assert_contains(text, "\r\n\r\n");
		load->roles[socket] = AWAITS_ECHO;
		send_text(socket, "?");
	} else if (role == ECHOES && size > 0) {
		send_text(socket, "!");
	} else {
		assert_string_equal(text, role == AWAITS_ECHO ? "!" : "");
		close(socket);
		load->open_ends--;
		if (role == AWAITS_ECHO)
			start_client(load);
	}
}

void make_tunnels(const struct tunnel_route *route, size_t count)
{
	struct load load = {
		epoll_create1(EPOLL_CLOEXEC),
		{ AF_INET, .sin_addr.s_addr = inet_addr(route->from) },
		{ AF_INET, htons(route->proxy_port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK) },
		format_connect_request(route),
		.to_start = count,
	};
	watch_descriptor(&load, route->site, SITE);
	for (size_t i = 0; i < CLIENTS; i++)
		start_client(&load);
	while (load.open_ends) {
		struct epoll_event events[4 * CLIENTS];
		int ready =
			epoll_wait(load.poller, events, ARRAY_LEN(events), TIMEOUT_MILLISECONDS);
		assert_true(ready > 0);
		for (int i = 0; i < ready; i++)
			advance_tunnel(&load, events[i].data.fd);
	}
	close(load.poller);
}

struct upload {
	int socket;
	size_t size;
};

static void *send_zeros(void *context)
{
	static const char block[BLOCK_SIZE];
	struct upload *upload = context;
	for (ssize_t sent = 0; upload->size && sent >= 0; upload->size -= (size_t)MAX(sent, 0))
		sent = send(upload->socket, block, MIN(upload->size, sizeof(block)), MSG_NOSIGNAL);
	return nullptr;
}

void download(const struct tunnel_route *route, size_t size)
{
	static char block[BLOCK_SIZE];
	int client = tcp_connect(route->from, "127.0.0.1", route->proxy_port);
	send_text(client, format_connect_request(route));
	assert_contains(receive_until(client, "\r\n\r\n"), " 200 ");
	struct upload upload = { tcp_accept(route->site), size };
	pthread_t sender;
	assert_int_equal(pthread_create(&sender, nullptr, send_zeros, &upload), 0);
	while (size) {
		ssize_t part = recv(client, block, sizeof(block), 0);
		assert_true(part > 0);
		size -= (size_t)part;
	}
	pthread_join(sender, nullptr);
	close(client);
	wait_for_close(upload.socket);
}
