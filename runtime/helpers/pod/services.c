#include <arpa/inet.h>
#include <errno.h>
#include <resolv.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/helpers/pod/pod.h"

constexpr int RESPONSE_SIZE = 16384;

static const char *resolve_service(struct arena *arena, res_state resolver, const char *service)
{
	unsigned char response[RESPONSE_SIZE];
	ns_msg message;
	ns_rr record;
	int size = res_nquerydomain(resolver, service, resolver->dnsrch[0], ns_c_in, ns_t_a,
				    response, sizeof(response));
	if (size < 0 || size > RESPONSE_SIZE || ns_initparse(response, size, &message) < 0)
		return nullptr;
	char address[INET_ADDRSTRLEN];
	for (int i = 0; ns_parserr(&message, ns_s_an, i, &record) == 0; i++)
		if (ns_rr_type(record) == ns_t_a && ns_rr_rdlen(record) == NS_INADDRSZ)
			return arena_copy_string(arena, inet_ntop(AF_INET, ns_rr_rdata(record),
								  address, sizeof(address)));
	return nullptr;
}

/* The kubelet puts the namespace's own domain first. No other is tried, since a name there could be
 * controlled by a third party. */
int wait_for_service(struct system_error *error, const char *service, const char **ret_address)
{
	struct __res_state resolver = { 0 };
	if (res_ninit(&resolver) < 0)
		return system_error_set(error, -EIO, "cannot read " _PATH_RESCONF);
	int result = resolver.dnsrch[0]
			     ? 0
			     : system_error_set(error, -ENOENT,
						_PATH_RESCONF " names no domain to search");
	/* A new pod's first packets may be dropped before its NetworkPolicy is applied. */
	resolver.retrans = 1;
	for (bool is_first = true;
	     result == 0 && !(*ret_address = resolve_service(error->arena, &resolver, service));
	     is_first = false) {
		if (is_first)
			fprintf(stderr, "avp-pod: waiting for the DNS to know %s.%s\n", service,
				resolver.dnsrch[0]);
		usleep(POLL_INTERVAL_MICROSECONDS);
	}
	res_nclose(&resolver);
	return result;
}
