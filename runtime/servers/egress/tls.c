#include "runtime/servers/egress/tls.h"

#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "runtime/launch/libavp/message.h"
#include "runtime/servers/egress/address.h"
#include "runtime/servers/egress/memory.h"

int tls_load(const char *ca_bundle, SSL_CTX **ret_context, struct avp_error *error)
{
	/* A configuration file would be the image's, and could weaken this or load code. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
	SSL_CTX *context = *ret_context = check_allocation(SSL_CTX_new(TLS_client_method()));
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	if (SSL_CTX_load_verify_file(context, ca_bundle))
		return 0;
	unsigned long cause = ERR_peek_error();
	return avp_fail(error, ERR_SYSTEM_ERROR(cause) ? ERR_GET_REASON(cause) : EBADMSG,
			"cannot load the authorities in %.300s: %m", ca_bundle);
}

struct bufferevent *tls_connect(struct event_base *events, SSL_CTX *context, int socket,
				const char *host, int options)
{
	SSL *session = check_allocation(SSL_new(context));
	X509_VERIFY_PARAM *expected = SSL_get0_param(session);
	struct in6_addr address;
	X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
							  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	bool is_set =
		address_parse(host, &address)
			? X509_VERIFY_PARAM_set1_ip_asc(expected, address_format(&address).text)
			: X509_VERIFY_PARAM_set1_host(expected, host, 0) &&
				  SSL_set_tlsext_host_name(session, host);
	return check_allocation(is_set ? bufferevent_openssl_socket_new(events, socket, session,
									BUFFEREVENT_SSL_CONNECTING,
									options)
				       : nullptr);
}

const char *tls_get_error(struct bufferevent *stream)
{
	long verify_result = SSL_get_verify_result(bufferevent_openssl_get_ssl(stream));
	return verify_result != X509_V_OK
		       ? X509_verify_cert_error_string(verify_result)
		       : ERR_reason_error_string(bufferevent_get_openssl_error(stream));
}
