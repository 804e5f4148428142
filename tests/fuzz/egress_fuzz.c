/*
 * One connection to avp-egress. The first piece picks the listener and the client, by two digits.
 * Each later one starts with its sender, > the client or < the upstream; alone, that character
 * closes the connection.
 */
#include <signal.h>

#include "runtime/launch/libavp/bundle.h"
#include "runtime/servers/egress/dial.h"
#include "runtime/servers/egress/gate.h"
#include "runtime/servers/egress/listeners.h"
#include "tests/fuzz/io_stubs.h"
#include "tests/fuzz/socket_peer.h"

#define TOKEN "gate-token"
#define KEY "real/key+0123"
#define POST \
	"POST /v1/chat/completions HTTP/1.1\r\nHost: door\r\nAuthorization: Bearer " TOKEN "\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define CLIENT BREAK ">"
#define UPSTREAM BREAK "<"

static const char policy[] = "avpol 1\ndeployment d { secret key generated\n"
			     "container a { image \"i\"; command \"c\" }\n"
			     "container b { image \"i\"; command \"c\" }\n"
			     "egress door { allow public on 443, 80\n"
			     "    hosts \"site.example\", \"*.wild.example\" for b\n"
			     "    limit head_size 2KiB, body_size 1KiB\n"
			     "    forward model to \"http://site.example:81/base\" with key\n"
			     "    forward other to \"http://site.example\" with key on 8081 {\n"
			     "        header \"X-Api-Key\"; route PUT \"/v2/items\" } }\n"
			     "allow a, b -> door.proxy, door.model, door.other }\n";

/* With no name server, these are all the names there are. Nothing is ever dialed; see io_stubs.h.
 */
static const char hosts[] = "1.2.3.4 site.example a.wild.example mixed.example\n"
			    "10.0.0.1 inner.example mixed.example\n"
			    "2600::1 six.example\n";

/* clang-format off */
static const char *const conversations[] = {
	"00" CLIENT "CONNECT site.example:443 HTTP/1.1\r\n\r\nearly" CLIENT "up" UPSTREAM "down" CLIENT UPSTREAM,
	"01" CLIENT "CONNECT A.wild.example.:443 HTTP/1.0\r\n" CLIENT "\r\n" UPSTREAM,
	"00" CLIENT "CONNECT [2600::1]:443 HTTP/1.1\r\nHost: x\r\n" DRY_RUN_HEADER ": 1\r\n\r\n",
	"00" CLIENT "CONNECT [::ffff:10.0.0.1]:80 HTTP/1.1\r\n\r\n",
	"00" CLIENT "CONNECT 0x0a.1:80 HTTP/1.1\r\n\r\n",
	"00" CLIENT "HEAD http://mixed.example HTTP/1.0\r\n\r\n",
	"00" CLIENT "GET http://six.example:80/a?b HTTP/1.1\r\nHost: x\r\nConnection: a, b\r\nA: 1\r\n"
		"Proxy-Authorization: x\r\n\r\n" UPSTREAM OK SIZED "page" UPSTREAM,
	"02" CLIENT "GET http://site.example/ HTTP/1.0\r\n\r\n",
	"10" CLIENT POST "Expect: 100-continue\r\n" SIZED "{}"
		UPSTREAM "HTTP/1.1 103 Early Hints\r\n\r\n" OK "Echo: " KEY "\r\n" SIZED "a " KEY,
	"10" CLIENT POST "Range: bytes=1-\r\n" CHUNKED "2\r\n{}\r\n" CLIENT "0\r\nTrailer: x\r\n\r\n"
		UPSTREAM OK CHUNKED "5;x\r\nreal/\r\n" UPSTREAM "8\r\nkey+0123\r\n0\r\n\r\n",
	"11" CLIENT "GET /v1/models?a=b HTTP/1.0\r\nAuthorization: bearer " TOKEN "\r\n\r\n"
		UPSTREAM "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nreal" UPSTREAM "/key+0123\n" UPSTREAM,
	"10" CLIENT POST "\r\n" UPSTREAM "HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n",
	"10" CLIENT POST "\r\n" UPSTREAM OK "Content-Encoding: gzip\r\n" SIZED "x",
	"20" CLIENT "PUT /v2/items HTTP/1.1\r\nHost: x\r\nX-Api-Key: " TOKEN "\r\n" SIZED "x"
		UPSTREAM "HTTP/1.1 204 No Content\r\n\r\n",
};
/* clang-format on */

static struct egress egress;

static void set_up(struct seeds *seeds)
{
	static const struct timeval never = { .tv_sec = 1 << 20 };
	const struct avp_header *bundle =
		avp_bundle_get_header(compile_container_bundle(policy, "door"));
	write_file(".", "key", KEY);
	write_file(".", "door.model.token", TOKEN);
	write_file(".", "door.other.token", TOKEN);
	signal(SIGPIPE, SIG_IGN);

	assert_true(rules_read(bundle, &egress.rules));
	egress.origins = origins_read(bundle);
	egress.events = event_base_new();
	egress.connect_timeout = egress.idle_timeout = &never;
	egress.resolver = dial_resolver_new(&egress, write_file(".", "resolv.conf", ""),
					    write_file(".", "hosts", hosts));
	for (size_t i = 0; i < egress.rules.listener_count; i++) {
		struct listener *door = &egress.rules.listeners[i];
		struct avp_error error;
		door->egress = &egress;
		if (door->kind == LISTENER_GATE)
			assert_int_equal(gate_load(door, ".", &error), 0);
	}

	for (size_t i = 0; i < ARRAY_LEN(conversations); i++)
		add_text_seed(seeds, conversations[i]);
	add_text_seed(seeds, FORMAT("00" CLIENT "CONNECT site.example:443 HTTP/1.1\r\n\r\n" UPSTREAM
				    "%9000s" UPSTREAM "more",
				    "a stream"));
	struct seeds literals = extract_string_literals("tests/live/egress_{proxy,gate}_test.c");
	FOR_EACH(text, &literals)
		if (buffer_contains(text, " HTTP/1."))
			add_text_seed(seeds, FORMAT("00" CLIENT "%s", text->bytes));
		else if (buffer_contains(text, "\r\n"))
			add_text_seed(seeds,
				      FORMAT("10" CLIENT POST "\r\n" UPSTREAM "%s", text->bytes));
}

static const struct listener *connect_client(const char *choice, int socket)
{
	struct listener *door =
		&egress.rules.listeners[(unsigned char)choice[0] % egress.rules.listener_count];
	size_t client = (choice[0] ? (unsigned char)choice[1] : 0) % (door->client_count + 1);
	struct in6_addr address =
		client < door->client_count ? door->clients[client].address : in6addr_any;
	union socket_address from;
	address_to_socket(&address, 1, &from);
	request_read(connection_new(door, socket, &from.any));
	return door;
}

static void run_until_idle(struct socket_peer *client, struct socket_peer *upstream)
{
	for (bool is_busy = true; is_busy;) {
		is_busy = peer_receive(client, egress.events);
		if (remote_end.socket >= 0) {
			assert_int_equal(upstream->socket, -1);
			upstream->socket = remote_end.socket;
			remote_end.socket = -1;
		}
		is_busy |= peer_receive(upstream, egress.events);
	}
}

/* Judged without the bundle's table. */
static void expect_public_destination(void)
{
	const struct sockaddr_in *ipv4 = (const void *)&remote_end.address;
	const struct sockaddr_in6 *ipv6 = (const void *)&remote_end.address;
	assert_in_set(ntohs(ipv4->sin_port), ((LargestIntegralType[]){ 80, 443 }), 2);
	if (remote_end.address.ss_family == AF_INET6) {
		assert_false(IN6_IS_ADDR_LOOPBACK(&ipv6->sin6_addr) ||
			     IN6_IS_ADDR_V4MAPPED(&ipv6->sin6_addr));
		assert_true(ipv6->sin6_addr.s6_addr[0] < 0xfc);
		return;
	}
	uint32_t address = ntohl(ipv4->sin_addr.s_addr);
	assert_not_in_set(address >> 24, ((LargestIntegralType[]){ 0, 10, 127 }), 3);
	assert_not_in_set(address >> 16, ((LargestIntegralType[]){ 0xa9fe, 0xac10, 0xc0a8 }), 3);
}

static int count_message(llhttp_t *parser)
{
	++*(int *)parser->data;
	return 0;
}

/* It may be cut short. Nothing follows a message that closes its connection, or that is an error.
 */
static void expect_one_request(const struct buffer *bytes)
{
	int count = 0;
	static const llhttp_settings_t settings = { .on_message_begin = count_message };
	llhttp_t parser;
	llhttp_init(&parser, HTTP_REQUEST, &settings);
	parser.data = &count;
	assert_string_equal(
		llhttp_errno_name(llhttp_execute(&parser, buffer_get_string(bytes), bytes->size)),
		"HPE_OK");
	assert_int_equal(count, 1);
}

static void try_input(const struct buffer *input)
{
	struct buffer rest = *input, piece;
	struct socket_peer client, upstream = { -1, { .arena = input->arena } };
	if (!read_next_message(&rest, &piece))
		return;
	remote_end.address.ss_family = AF_UNSPEC;
	const struct listener *door =
		connect_client(buffer_get_string(&piece), peer_connect(&client, input->arena));
	struct buffer said = { .arena = input->arena };
	while (read_next_message(&rest, &piece)) {
		struct socket_peer *speaker =
			*buffer_get_string(&piece) == '<' ? &upstream : &client;
		if (piece.size > 1)
			peer_send(speaker, piece.bytes + 1, piece.size - 1);
		else
			peer_close(speaker);
		if (speaker == &client && piece.size > 1)
			buffer_add(&said, piece.bytes + 1, piece.size - 1);
		run_until_idle(&client, &upstream);
	}
	peer_close(&client);
	peer_close(&upstream);
	run_until_idle(&client, &upstream);
	assert_int_equal(egress.connection_count, 0);

	if (door->kind == LISTENER_PROXY && remote_end.address.ss_family != AF_UNSPEC)
		expect_public_destination();
	if (door->kind == LISTENER_GATE)
		assert_false(buffer_contains(&client.received, KEY));
	if (door->kind == LISTENER_GATE && upstream.received.size) {
		assert_true(buffer_contains(&said, TOKEN));
		expect_one_request(&upstream.received);
	}
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
