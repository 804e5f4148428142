/* avp-egress: a deployment's only outbound route. docs/reference/egress.md describes it. */
#include <errno.h>
#include <event2/dns.h>
#include <inttypes.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/digest.h"
#include "runtime/servers/common/log.h"
#include "runtime/servers/common/verified_bundle.h"
#include "runtime/servers/egress/dial.h"
#include "runtime/servers/egress/gate.h"
#include "runtime/servers/egress/listeners.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/options.h"
#include "runtime/servers/egress/tls.h"

/* For the standard streams, the event loop and the name servers. */
constexpr int SPARE_DESCRIPTORS = 32;

static int reserve_descriptors(const struct egress *egress, struct avp_error *error)
{
	uint64_t connections = MIN(egress_get_limit(egress, AVP_EGRESS_CONNECTIONS), UINT32_MAX);
	uint64_t required =
		2 * (connections + PIPE_LIMIT) + egress->rules.listener_count + SPARE_DESCRIPTORS;
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = MAX(limit.rlim_cur, required);
	if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
		return 0;
	return avp_fail(error, EMFILE,
			"%" PRIu64 " connections need %" PRIu64
			" open files, and the limit is %" PRIu64,
			connections, required, (uint64_t)limit.rlim_max);
}

static const struct timeval *create_common_timeout(struct egress *egress,
						   enum avp_egress_limit limit)
{
	struct timeval timeout = convert_to_timeval(egress_get_limit(egress, limit));
	return event_base_init_common_timeout(egress->events, &timeout);
}

static void create_event_loop(struct egress *egress, const struct options *options)
{
	struct event_config *config = check_allocation(event_config_new());
	/* The changelist merges one step's removal of a socket and the next step's addition into
	 * one epoll_ctl(). */
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
					      EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
	egress->events = check_allocation(event_base_new_with_config(config));
	event_config_free(config);
	log_open(egress->events, "avp-egress");
	egress->connect_timeout = create_common_timeout(egress, AVP_EGRESS_CONNECT_TIME);
	egress->idle_timeout = create_common_timeout(egress, AVP_EGRESS_IDLE_TIME);
	egress->resolver = dial_resolver_new(egress, options->resolv_conf, options->hosts);
}

static int prepare_listener(struct egress *egress, struct listener *listener,
			    const struct options *options, struct avp_error *error)
{
	listener->egress = egress;
	int result =
		listener->kind == LISTENER_GATE ? gate_load(listener, options->secrets, error) : 0;
	if (result == 0 && listener->gate && listener->gate->uses_tls && !egress->tls)
		result = tls_load(options->ca_bundle, &egress->tls, error);
	return result;
}

/* No listener opens until all are prepared, so an open port means that the server is ready. */
static int start_server(struct egress *egress, const struct options *options,
			struct avp_error *error)
{
	struct rules *rules = &egress->rules;
	int result = options_apply(options, rules, error);
	if (result == 0)
		result = reserve_descriptors(egress, error);
	for (size_t i = 0; i < rules->listener_count && result == 0; i++)
		result = prepare_listener(egress, &rules->listeners[i], options, error);
	for (size_t i = 0; i < rules->listener_count && result == 0; i++)
		result = listener_open(&rules->listeners[i], &options->address,
				       options_find_socket(options, &rules->listeners[i]), error);
	return result;
}

static void on_signal(int, short, void *events)
{
	event_base_loopbreak(events);
}

static void run_event_loop(struct egress *egress, const struct avp_header *bundle)
{
	struct event terminate, interrupt;
	evsignal_assign(&terminate, egress->events, SIGTERM, on_signal, egress->events);
	evsignal_assign(&interrupt, egress->events, SIGINT, on_signal, egress->events);
	event_add(&terminate, nullptr);
	event_add(&interrupt, nullptr);
	log_line(STDOUT_FILENO,
		 json_pack("{ss ss ss}", "event", "ready", "egress", egress->rules.name, "bundle",
			   compute_bundle_digest(bundle).hex));
	event_base_dispatch(egress->events);
	event_del(&terminate);
	event_del(&interrupt);
}

static void stop_server(struct egress *egress)
{
	for (size_t i = 0; i < egress->rules.listener_count; i++)
		listener_close(&egress->rules.listeners[i]);
	while (!LIST_EMPTY(&egress->connections))
		connection_abort(LIST_FIRST(&egress->connections));
	/* Canceled lookups and closed streams free themselves in a callback. */
	event_base_loop(egress->events, EVLOOP_NONBLOCK);
	for (size_t i = 0; i < egress->rules.listener_count; i++)
		gate_free(&egress->rules.listeners[i]);
	pipes_close(&egress->pipes);
	evdns_base_free(egress->resolver, 0);
	log_close();
	event_base_free(egress->events);
	SSL_CTX_free(egress->tls);
	origins_free(&egress->origins);
	rules_free(&egress->rules);
}

static int run_server(const struct avp_header *bundle, const struct options *options,
		      struct avp_error *error)
{
	struct egress egress = { 0 };
	if (!rules_read(bundle, &egress.rules))
		return avp_fail(error, EINVAL,
				"%.300s is not the bundle of an egress; those are in containers/",
				options->bundle);
	egress.origins = origins_read(bundle);
	create_event_loop(&egress, options);
	int result = start_server(&egress, options, error);
	if (result == 0)
		run_event_loop(&egress, bundle);
	stop_server(&egress);
	return result;
}

int main(int argc, char **argv)
{
	struct options options;
	struct avp_bundle *bundle = nullptr;
	struct avp_error error;
	int status;
	signal(SIGPIPE, SIG_IGN);
	if (options_read(argc, argv, &options, &status)) {
		bool has_served = open_verified_bundle(options.bundle, &bundle, &error) == 0 &&
				  run_server(avp_bundle_get_header(bundle), &options, &error) == 0;
		if (!has_served)
			fprintf(stderr, "avp-egress: %s\n", error.message);
		status = has_served ? 0 : 1;
	}
	avp_bundle_close(bundle);
	options_free(&options);
	return status;
}
