/* Seeded deployments, with what each allows worked out from the choices and not by the compiler. */
#pragma once

#include "compiler/model/deployment.h"

/* The mock servers of network_policy.py that the expected lines name, beyond its own. */
#define RANDOM_MOCK_PEERS \
	"--pod", "member:avpol.r.front=member", "--pod", "data/database:app=db", "--pod", \
		"database-here:app=db", "--pod", "other/member-elsewhere:avpol.r.front=member", \
		"--pod", "old:avpol.deployment=r,avpol.container=old", "--address", \
		"known=10.9.9.9"

struct random_deployment {
	const char *body; /* of the deployment `r`; two containers' ports may collide */
	struct strings
		allowed; /* as network_policy.py prints them, in any order and with repeats */
};

struct random_deployment generate_random_deployment(uint64_t seed);
