#include "tests/support/mixed_requests.h"

#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/egress.h"
#include "tests/support/random.h"
#include "tests/support/web_server.h"

#define UPSTREAM "93.184.217.1"
#define PRIVATE_UPSTREAM "10.0.0.1"
#define GET "GET /v1/models HTTP/1.1\r\nHost: x\r\n"
#define REPLY "HTTP/1.1 200 OK\r\nContent-Length: 37\r\n\r\npage " GATE_KEY

constexpr int CLIENTS = 64;
constexpr int TLS_GATE_PORT = 8081;

static const struct kind {
	uint16_t port;
	bool reaches_upstream;
	const char *request;
	const char *expected; /* nullptr: the client resets the connection */
} kinds[] = {
	{ PROXY_PORT, true, "CONNECT " UPSTREAM ":80 HTTP/1.1\r\n\r\n" GET "\r\n", "page " },
	{ PROXY_PORT, true, "CONNECT site.test:80 HTTP/1.1\r\n\r\n" GET "\r\n", "page " },
	{ PROXY_PORT, true, "GET http://site.test/ HTTP/1.0\r\n\r\n", "page " },
	{ PROXY_PORT, true, "GET http://site.test/ HTTP/1.0\r\n\r\n", nullptr },
	{ PROXY_PORT, false, "CONNECT inner.test:80 HTTP/1.1\r\n\r\n", "special_address" },
	{ PROXY_PORT, false, "CONNECT absent.test:80 HTTP/1.1\r\n\r\n", "unresolved" },
	{ PROXY_PORT, false, "CONNECT " UPSTREAM ":81 HTTP/1.1\r\n\r\n", "unreachable" },
	{ PROXY_PORT, false, "CONNECT " UPSTREAM ":443 HTTP/1.1\r\n\r\n", "\"port\"" },
	{ PROXY_PORT, false, "CONNECT \n", "malformed" },
	{ PROXY_PORT, false, "CONNECT ", nullptr },
	{ GATE_PORT, true, GET BEARER "\r\n", "page ****" },
	{ GATE_PORT, true, GET BEARER "\r\n", nullptr },
	{ GATE_PORT, false, GET "\r\n", "\"token\"" },
};

/* Its mock upstream is slow, so it is sent only once in each round. */
static const struct kind over_tls = { TLS_GATE_PORT, false,
				      GET "Authorization: Bearer other-" GATE_TOKEN "\r\n\r\n",
				      "Bearer ****" };

static int upstream_listener;

void start_mixed_egress(void)
{
	static const struct dns_record names[] = { { "site.test", .addresses = UPSTREAM },
						   { "inner.test", .addresses = PRIVATE_UPSTREAM },
						   { 0 } };
	require_own_network();
	const char *authority = create_certificate_authority();
	start_name_server(names);
	start_web_server(UPSTREAM, 443, create_certificate(authority, "DNS:site.test", 1));
	upstream_listener = tcp_listen(UPSTREAM, 80);
	tcp_listen(PRIVATE_UPSTREAM, 80);
	start_egress((struct egress_config){
		"egress door { allow public on 80, 81; forward model to \"http://site.test\" with "
		"key\n"
		"forward other to \"https://site.test\" with key on 8081 }; allow a -> door",
		.authorities = write_file(
			create_scratch_directory(), "authorities.pem",
			FORMAT("%s%s", read_file("/etc/ssl/certs/ca-certificates.crt", nullptr),
			       read_file(authority, nullptr))) });
}

static void send_round(struct random *random)
{
	const struct kind *chosen[CLIENTS];
	int clients[CLIENTS], upstreams[CLIENTS];
	size_t reached = 0;
	for (size_t i = 0; i < CLIENTS; i++) {
		chosen[i] = i ? &RANDOM_ITEM(random, kinds) : &over_tls;
		clients[i] = send_as_container("a", chosen[i]->port, chosen[i]->request);
		reached += chosen[i]->reaches_upstream;
	}
	for (size_t i = 0; i < reached; i++) {
		upstreams[i] = tcp_accept(upstream_listener);
		receive_until(upstreams[i], "\r\n\r\n");
	}
	for (size_t i = 0; i < CLIENTS; i++)
		if (!chosen[i]->expected)
			tcp_reset(clients[i]);
	for (size_t i = 0; i < reached; i++) {
		send(upstreams[i], REPLY, strlen(REPLY), MSG_NOSIGNAL);
		close(upstreams[i]);
	}
	for (size_t i = 0; i < CLIENTS; i++)
		if (chosen[i]->expected)
			assert_contains(receive_all(clients[i]), chosen[i]->expected);
}

void send_mixed_requests(size_t count)
{
	struct random random = { count };
	for (size_t sent = 0; sent < count; sent += CLIENTS)
		send_round(&random);
}
