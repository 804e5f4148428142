/* Real curl and real TLS, through the proxy and the gate, to mock upstreams. */
#include "tests/support/egress.h"
#include "tests/support/web_server.h"

#define UPSTREAM "93.184.216.34"
#define MODELS_URL "http://127.0.0.1:8080/v1/models"
#define CHAT_URL "http://127.0.0.1:8080/v1/chat/completions"

static const char *authority, *upstream_certificate;

static void start_gate_to(const char *url, const char *hosts)
{
	require_own_network();
	if (!authority) {
		authority = create_certificate_authority();
		upstream_certificate =
			create_certificate(authority, "DNS:site.test,IP:" UPSTREAM, 1);
		start_web_server(UPSTREAM, 443, upstream_certificate);
		start_web_server(UPSTREAM, 80, nullptr);
	}
	start_egress((struct egress_config){
		FORMAT("egress door { allow public on 443, 80; forward model to \"%s\" with key }\n"
		       "allow a -> door.proxy, door.model",
		       url),
		.hosts = hosts, .authorities = authority });
}

#define CURL(proxy, ...) \
	RUN("curl", "--disable", "--silent", "--show-error", "--max-time", "20", "--interface", \
	    get_client_address("a"), "--noproxy", "", "--proxy", proxy, "--cacert", authority, \
	    __VA_ARGS__)
#define BY_PROXY(...) CURL("http://127.0.0.1:3128", __VA_ARGS__)
#define TO_GATE(...) CURL("", "--oauth2-bearer", GATE_TOKEN, __VA_ARGS__)

static void curl_fetches_through_the_proxy(void **)
{
	start_gate_to("https://site.test", UPSTREAM " site.test\n");
	assert_contains(BY_PROXY("https://site.test/page").out, "Host: site.test\n");
	assert_logged("decision=allowed method=CONNECT");
	/* The second request needs a new connection, which curl must be told by the response. */
	struct run_result plain = BY_PROXY("http://site.test/big", "http://site.test/big");
	assert_status(plain, 0);
	assert_int_equal(strlen(plain.out), 16 << 20);
	assert_int_equal(strlen(BY_PROXY("https://site.test/big").out), 8 << 20);
}

static void curl_reports_a_denial(void **)
{
	start_gate_to("https://site.test", "");
	start_web_server("169.254.169.254", 80, nullptr);
	assert_status(CURL("", "--fail", "http://169.254.169.254/"), 0);
	assert_contains(BY_PROXY("http://169.254.169.254/").out, "\"code\":\"special_address\"");
	assert_contains(BY_PROXY("--proxytunnel", "http://169.254.169.254/").err, "403");
}

static void an_echoed_key_is_masked_when_the_client_accepts_gzip(void **)
{
	start_gate_to("https://site.test", UPSTREAM " site.test\n");
	assert_contains(CURL("", "--compressed", "--include", FORMAT("https://%s/", UPSTREAM)).out,
			"Content-Encoding: gzip");
	struct run_result echo = TO_GATE("--compressed", MODELS_URL);
	assert_contains(echo.out, "Authorization: Bearer ********************************\n");
	assert_null(strstr(echo.out, GATE_TOKEN));
}

static void a_large_body_goes_both_ways_over_tls(void **state)
{
	enum {
		SIZE = 12 << 20
	};
	(void)state;
	start_gate_to("https://" UPSTREAM, "");
	char *body = arena_allocate(get_test_arena(), SIZE + 1, 1);
	for (size_t i = 0; i < SIZE; i++)
		body[i] = (char)('0' + i % 71);
	const char *file = FORMAT("@%s", write_file(create_scratch_directory(), "body", body));
	struct run_result echo = TO_GATE("--data-binary", file, CHAT_URL);
	assert_status(echo, 0);
	assert_int_equal(strcmp(echo.out, body), 0);
}

static const struct untrusted_upstream {
	const char *name, *address, *host;
	const char *names; /* of its certificate; nullptr for a server without TLS */
	int days;
	bool has_own_authority;
	const char *detail;
} untrusted_upstreams[] = {
	{ "another name", "93.184.216.50", "model.test", "DNS:other.test", 1, false,
	  "hostname mismatch" },
	{ "another address", "93.184.216.51", "93.184.216.51", "IP:" UPSTREAM, 1, false,
	  "IP address mismatch" },
	{ "expired", "93.184.216.52", "model.test", "DNS:model.test", -1, false,
	  "certificate has expired" },
	{ "another authority", "93.184.216.53", "model.test", "DNS:model.test", 1, true,
	  "unable to get local issuer" },
	{ "no TLS", "93.184.216.54", "model.test", .detail = "no verified connection" },
};

static void untrusted_upstream_receives_no_key(void **state)
{
	const struct untrusted_upstream *row = *state;
	start_gate_to(FORMAT("https://%s", row->host), FORMAT("%s model.test\n", row->address));
	const char *signer = row->has_own_authority ? create_certificate_authority() : authority;
	const char *requests = start_web_server(
		row->address, 443,
		row->names ? create_certificate(signer, row->names, row->days) : nullptr);
	assert_contains(TO_GATE(MODELS_URL).out, row->detail);
	assert_logged("decision=failed rule=tls");
	assert_null(strstr(read_file(requests, nullptr), "/v1/models"));

	const char *url =
		FORMAT("%s://%s:443/v1/models", row->names ? "https" : "http", row->address);
	assert_status(CURL("", "--insecure", url), 0);
	assert_contains(read_file(requests, nullptr), "/v1/models");
}

int main(void)
{
	ROW_TESTS(impostor_tests, untrusted_upstreams, untrusted_upstream_receives_no_key);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(curl_fetches_through_the_proxy),
		cmocka_unit_test(curl_reports_a_denial),
		cmocka_unit_test(an_echoed_key_is_masked_when_the_client_accepts_gzip),
		cmocka_unit_test(a_large_body_goes_both_ways_over_tls),
		cmocka_unit_test(egress_stops_cleanly),
	};
	return cmocka_run_group_tests(impostor_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
