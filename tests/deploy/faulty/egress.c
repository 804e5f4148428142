#include "runtime/servers/common/credential.h"
#include "runtime/servers/egress/rules.h"
#include "tests/deploy/faulty/fault.h"

WRAP(credential_is_bearer);
WRAP(find_special_block);
WRAP(listener_admits_client);

bool wrap_credential_is_bearer(const struct credential *token, const char *authorization)
{
	return has_fault("any token") || real_credential_is_bearer(token, authorization);
}

const char *wrap_find_special_block(const struct listener *proxy, const struct in6_addr *address)
{
	return has_fault("any address") ? nullptr : real_find_special_block(proxy, address);
}

bool wrap_listener_admits_client(const struct listener *door, const struct client *client)
{
	return has_fault("any client") || real_listener_admits_client(door, client);
}
