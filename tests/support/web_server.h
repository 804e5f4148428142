/* Mock web servers and their certificates. */
#pragma once

#include <stdint.h>

/* Each returns the path of a PEM file with a certificate and its private key. */
const char *create_certificate_authority(void);
/* `names` is as in "DNS:site.test,IP:192.0.2.1". With `days` below zero it has expired. */
const char *create_certificate(const char *authority, const char *names, int days);

/* Starts web_site.py in the test's network namespace; a null `certificate` selects plain HTTP.
 * Returns the path of its request log. */
const char *start_web_server(const char *address, uint16_t port, const char *certificate);
/* Like start_web_server(), for another `script` in this directory that imports web_site.py. */
const char *start_mock_script(const char *script, const char *address, uint16_t port,
			      const char *certificate);
