#include "tests/fuzz/socket_peer.h"

#include <sys/socket.h>
#include <unistd.h>

#include "tests/fuzz/audit.h"
#include "tests/support/policies.h"

static const char *find_substring(const struct buffer *bytes, const char *text)
{
	return memmem(buffer_get_string(bytes), bytes->size, text, strlen(text));
}

bool buffer_contains(const struct buffer *bytes, const char *text)
{
	return find_substring(bytes, text) != nullptr;
}

static void fill_in_length(struct buffer *piece)
{
	static const char header[] = "Content-Length: ?", blank_line[] = "\r\n\r\n";
	const char *length = find_substring(piece, header),
		   *end_of_head = find_substring(piece, blank_line);
	if (!length || !end_of_head)
		return;
	size_t head_size = (size_t)(end_of_head - piece->bytes) + strlen(blank_line);
	size_t end = (size_t)(length - piece->bytes) + strlen(header);
	const char *digits = arena_format(piece->arena, "%zu", piece->size - head_size);
	splice_input(piece, end - 1, end, digits, strlen(digits));
}

bool read_next_message(struct buffer *rest, struct buffer *ret_piece)
{
	if (!rest->size)
		return false;
	const char *end = find_substring(rest, BREAK);
	size_t size = end ? (size_t)(end - rest->bytes) : rest->size,
	       taken = size + (end != nullptr);
	*ret_piece = (struct buffer){ .arena = rest->arena };
	buffer_add(ret_piece, rest->bytes, size);
	fill_in_length(ret_piece);
	rest->bytes += taken;
	rest->size -= taken;
	return true;
}

int peer_connect(struct socket_peer *peer, struct arena *arena)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	*peer = (struct socket_peer){ ends[0], { .arena = arena } };
	return ends[1];
}

/* The server may have gone. */
void peer_send(const struct socket_peer *peer, const char *bytes, size_t size)
{
	if (peer->socket >= 0)
		send(peer->socket, bytes, size, MSG_NOSIGNAL);
}

void peer_close(struct socket_peer *peer)
{
	if (peer->socket >= 0)
		close(peer->socket);
	peer->socket = -1;
}

bool peer_receive(struct socket_peer *peer, struct event_base *loop)
{
	size_t before = peer->received.size;
	char block[4096];
	event_base_loop(loop, EVLOOP_NONBLOCK);
	for (ssize_t size;
	     peer->socket >= 0 && (size = recv(peer->socket, block, sizeof(block), 0)) > 0;)
		buffer_add(&peer->received, block, (size_t)size);
	return peer->received.size > before;
}

struct avp_bundle *compile_container_bundle(const char *policy, const char *container)
{
	struct compilation *compilation = compile_text(policy);
	expect_success(compilation);
	struct buffer bytes = build_container_bundle(
		get_test_arena(), compilation,
		deployment_find_container(compilation->policy.deployment, container));
	struct avp_bundle *bundle;
	struct avp_error error;
	assert_int_equal(avp_bundle_load(bytes.bytes, bytes.size, &bundle, &error), 0);
	return bundle;
}
