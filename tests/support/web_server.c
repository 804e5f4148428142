#include "tests/support/web_server.h"

#include <unistd.h>

#include "tests/support/egress.h"

#define NEW_KEY "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"

static const char *save_certificate(const char *key, struct run_result result)
{
	assert_status(result, 0);
	return write_file(create_scratch_directory(), "certificate.pem",
			  FORMAT("%s%s", result.out, key));
}

const char *create_certificate_authority(void)
{
	return save_certificate("", RUN("openssl", "req", "-x509", NEW_KEY, "-subj",
					"/CN=Test authority", "-addext", "keyUsage=keyCertSign"));
}

const char *create_certificate(const char *authority, const char *names, int days)
{
	struct run_result request = RUN("openssl", "req", "-new", NEW_KEY, "-subj", "/CN=Test host",
					"-addext", FORMAT("subjectAltName=%s", names));
	assert_status(request, 0);
	return save_certificate(request.out,
				RUN_WITH((struct run_options){ .input = request.out }, "openssl",
					 "x509", "-req", "-CA", authority, "-copy_extensions",
					 "copy", "-days", FORMAT("%d", days)));
}

const char *start_mock_script(const char *script, const char *address, uint16_t port,
			      const char *certificate)
{
	const char *directory = create_scratch_directory(),
		   *requests = write_file(directory, "requests", "");
	int listener = tcp_listen(address, port);
	start_server(ARGUMENTS("/usr/bin/python3", "-B",
			       get_source_path(FORMAT("tests/support/%s", script)), certificate),
		     listener, requests, write_file(directory, "errors", ""));
	close(listener);
	return requests;
}

const char *start_web_server(const char *address, uint16_t port, const char *certificate)
{
	return start_mock_script("web_site.py", address, port, certificate);
}
