/* Mock servers for all that `avpc check` could contact, on the private engine's host. */
#pragma once

#include "tests/deploy/deployment_fixture.h"

#define PUBLIC_SITE "site.test"

struct mock_internet {
	const char *authority; /* of the model's certificate */
	const char *model_log;
};

/* The site is on port 443 and the model is api.example.com. Each address that the proxy is asked to
 * refuse is a mock too. All else is routed into a blackhole route. */
struct mock_internet create_mock_internet(void);
/* The model is this script of tests/support. */
struct mock_internet create_mock_internet_with_model(const char *model_script);
/* How many packets have gone to the mock servers or into the blackhole route, DNS queries included.
 */
unsigned long count_external_packets(void);
