/* The forward proxy: CONNECT, and GET or HEAD of an http URL. */
#include <ctype.h>
#include <string.h>

#include "runtime/servers/egress/dial.h"
#include "runtime/servers/egress/listeners.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/message.h"
#include "runtime/servers/egress/tunnel.h"

#define SCHEME "http://"

constexpr int LABEL_LIMIT = 63;

static bool is_host_name(const char *name)
{
	for (;; name++) {
		size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
		if (size == 0 || size > LABEL_LIMIT)
			return false;
		name += size;
		if (*name != '.')
			return !*name;
	}
}

/* Normalizes the host to the one form in which it is checked, logged and resolved. */
static bool set_host(struct connection *connection, const char *text, size_t size)
{
	char host[HOST_LIMIT + 1];
	struct in6_addr address;
	size -= size > 1 && text[size - 1] == '.';
	if (size > HOST_LIMIT)
		return false;
	for (size_t i = 0; i < size; i++)
		host[i] = (char)tolower((unsigned char)text[i]);
	host[size] = '\0';
	if (address_parse(host, &address))
		memcpy(host, address_format(&address).text, sizeof(struct address_text));
	else if (!is_host_name(host))
		return false;
	memcpy(connection->host, host, strlen(host) + 1);
	return true;
}

/* Sets the connection's host and port from the HOST[:PORT] in [start, end). */
static bool parse_authority(struct connection *connection, const char *start, const char *end,
			    bool requires_port)
{
	bool is_ipv6 = *start == '[';
	const char *host = start + is_ipv6;
	const char *host_end = host + strcspn(host, is_ipv6 ? "]/?" : ":/?");
	size_t host_size = (size_t)(host_end - host);
	if (is_ipv6 && (*host_end != ']' || !memchr(host, ':', host_size)))
		return false;

	const char *suffix = host_end + is_ipv6;
	unsigned long port = HTTP_PORT;
	if (requires_port || suffix != end) {
		char *port_end;
		if (*suffix != ':' || !isdigit((unsigned char)suffix[1]))
			return false;
		port = strtoul(suffix + 1, &port_end, 10);
		if (port_end != end || port > UINT16_MAX)
			return false;
	}
	if (!set_host(connection, host, host_size))
		return false;
	connection->port = (uint16_t)port;
	return true;
}

/* Includes the query. `request->target` must be an http URL. */
static const char *get_url_path(const struct message *request)
{
	const char *authority = request->target + strlen(SCHEME);
	return authority + strcspn(authority, "/?");
}

/* Returns an error message, or nullptr. */
static const char *parse_target(struct connection *connection)
{
	const struct message *request = connection->request;
	bool is_tunnel = request->parser.method == HTTP_CONNECT;
	if (request->is_chunked || (request->length != UNKNOWN_LENGTH && request->length > 0))
		return "the request has a body";
	if (!is_tunnel && strncasecmp(request->target, SCHEME, strlen(SCHEME)) != 0)
		return "the target is not an http URL";
	const char *start = request->target + (is_tunnel ? 0 : strlen(SCHEME));
	const char *end = is_tunnel ? start + request->target_size : get_url_path(request);
	return parse_authority(connection, start, end, is_tunnel)
		       ? nullptr
		       : "the host or the port is malformed";
}

static void open_tunnel(struct connection *connection)
{
	static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
	const struct message *request = connection->request;
	decision_log(connection, connection->allow_decision);
	tunnel_start(connection, (struct tunnel_plan){
					 .for_client = { established, strlen(established) },
					 .for_upstream = { request->bytes + request->head_size,
							   request->size - request->head_size },
				 });
}

/* The reply is not parsed: this is the connection's only request, so every byte received belongs to
 * its reply. */
static void forward_request(struct connection *connection)
{
	const struct message *request = connection->request;
	const char *path = get_url_path(request);
	struct evbuffer *head = check_allocation(evbuffer_new());
	evbuffer_add_printf(head, "%s %s%s HTTP/1.%u\r\n", connection->method,
			    *path == '/' ? "" : "/", path, request->parser.http_minor);
	write_host_header(head, connection->host, connection->port, HTTP_PORT);
	message_write_headers(request, (const char *const[]){ nullptr }, head);
	write_end_of_head(head, UNKNOWN_LENGTH, false);
	decision_log(connection, connection->allow_decision);
	tunnel_start(connection,
		     (struct tunnel_plan){ .for_upstream = { (char *)evbuffer_pullup(head, -1),
							     evbuffer_get_length(head) },
					   .discards_client = true });
	evbuffer_free(head);
}

/* Checks everything but the address, which is checked after resolution. So a name that is not
 * allowed is never resolved. */
static struct decision decide_request(struct connection *connection)
{
	const struct listener *proxy = connection->listener;
	llhttp_method_t method = connection->request->parser.method;
	if (method != HTTP_CONNECT && method != HTTP_GET && method != HTTP_HEAD)
		return (struct decision){ RULE_METHOD, .record = proxy->record };
	const char *error = parse_target(connection);
	if (error)
		return (struct decision){ RULE_MALFORMED, .detail = error };
	const struct avp_record *ports = find_port_rule(proxy, connection->port);
	if (!ports)
		return (struct decision){ RULE_PORT, .record = proxy->record };
	const struct avp_record *first_list = client_get_host_list(connection->client);
	if (!first_list)
		return (struct decision){ RULE_PUBLIC, .record = ports };
	const struct avp_record *list = find_host_rule(proxy, connection->client, connection->host);
	return list ? (struct decision){ RULE_LISTED_HOST, .record = list }
		    : (struct decision){ RULE_UNLISTED_HOST, .record = first_list };
}

void proxy_serve(struct connection *connection)
{
	bool is_tunnel = connection->request->parser.method == HTTP_CONNECT;
	connection->allow_decision = decide_request(connection);
	if (decision_allows(connection->allow_decision))
		dial_start(connection, is_tunnel ? open_tunnel : forward_request);
	else
		connection_refuse(connection, connection->allow_decision);
}
