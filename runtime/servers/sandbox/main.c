/* avp-sandbox: serves a sandbox's tools over HTTP or MCP. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/log.h"
#include "runtime/servers/common/verified_bundle.h"
#include "runtime/servers/sandbox/http/listener.h"
#include "runtime/servers/sandbox/http/routes.h"
#include "runtime/servers/sandbox/mcp/mcp.h"

#define BUNDLE_IN_CONTAINER "/avpol/policy/policy.avpb"

constexpr int EXIT_USAGE = 2;
constexpr int EXIT_NOT_STARTED = 126;
constexpr int MMAP_THRESHOLD_BYTES = 1 << 20;

static const char usage[] =
	"usage: avp-sandbox BUNDLE [OPTION]...\n"
	"Serves confined tool calls over HTTP. BUNDLE is containers/NAME/policy.avpb.\n"
	"\n"
	"  --listen ADDRESS:PORT  by default 127.0.0.1 and the policy's port\n"
	"  --token-file FILE      by default /run/secrets/NAME.token\n"
	"  --scratch DIRECTORY    where workspaces go; by default /tmp\n"
	"  --mcp WORKSPACE        serve stdin and stdout instead, as `avpc mcp` does\n"
	"  --unconfined           for tests only: run tools with no confinement\n";

struct arguments {
	const char *bundle, *listen, *token_file, *scratch, *mcp_workspace;
	bool unconfined;
};

static struct arguments parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, nullptr, 'l' },
		{ "token-file", required_argument, nullptr, 't' },
		{ "scratch", required_argument, nullptr, 's' },
		{ "mcp", required_argument, nullptr, 'm' },
		{ "unconfined", no_argument, nullptr, 'u' },
		{ "help", no_argument, nullptr, 'h' },
		{ "version", no_argument, nullptr, 'v' },
		{ 0 },
	};
	struct arguments arguments = { .scratch = "/tmp" };
	bool is_invalid = false;
	for (int option; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
		if (option == 'h' || option == 'v')
			exit(fputs(option == 'h' ? usage : "avp-sandbox " AVPOL_VERSION "\n",
				   stdout) < 0);
		else if (option == 'l')
			arguments.listen = optarg;
		else if (option == 't')
			arguments.token_file = optarg;
		else if (option == 's')
			arguments.scratch = optarg;
		else if (option == 'm')
			arguments.mcp_workspace = optarg;
		/* getopt would also take any abbreviation of it. */
		else if (option == 'u' && strings_equal(argv[optind - 1], "--unconfined"))
			arguments.unconfined = true;
		else
			is_invalid = true;
	}
	if (is_invalid || optind != argc - 1) {
		fputs(usage, stderr);
		exit(EXIT_USAGE);
	}
	arguments.bundle = argv[optind];
	return arguments;
}

static void prepare_process(void)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Return memory to the kernel after a large reply, whichever thread built it. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_BYTES);
}

static void handle_stop_signal(evutil_socket_t, short, void *ret_stopping)
{
	*(bool *)ret_stopping = true;
}

static void trim_memory(evutil_socket_t, short, void *ret_is_idle)
{
	malloc_trim(0);
	*(bool *)ret_is_idle = true;
}

/* After one idle second, returns the memory freed by earlier calls to the kernel. */
static int run_loop(struct event_base *loop, const bool *stopping, struct avp_error *error)
{
	bool is_idle = false;
	struct event *idle_timer = evtimer_new(loop, trim_memory, &is_idle);
	int result = idle_timer ? 0 : -1;
	while (result == 0 && !*stopping) {
		if (!is_idle)
			evtimer_add(idle_timer, &(struct timeval){ .tv_sec = 1 });
		is_idle = false;
		result = event_base_loop(loop, EVLOOP_ONCE);
	}
	if (idle_timer)
		event_free(idle_timer);
	return result < 0 ? avp_fail(error, errno, "cannot wait for requests: %m") : 0;
}

static void log_listening(const struct http_frontend *frontend, const struct listener *listener)
{
	json_t *status = sandbox_get_status(frontend->core);
	log_line(frontend->log_fd,
		 json_pack("{ss sO ss sO sO}", "event", "listening", "sandbox",
			   json_object_get(status, "sandbox"), "address", listener->address,
			   "digest", json_object_get(status, "digest"), "confined",
			   json_object_get(status, "confined")));
	json_decref(status);
}

/* Closes the core before the listener, because pending calls reply on its connections. */
static int serve_http(struct http_frontend *frontend, const char *address,
		      const struct sandbox_settings *settings, const bool *stopping,
		      struct avp_error *error)
{
	struct listener listener;
	int result = http_listener_open(&listener, frontend->loop, address, settings, error);
	if (result == 0) {
		evhttp_set_gencb(listener.http, serve_request, frontend);
		log_listening(frontend, &listener);
		result = run_loop(frontend->loop, stopping, error);
	}

	sandbox_close(frontend->core);
	if (result == 0) {
		/* One more iteration writes the last replies. */
		evhttp_set_gencb(listener.http, nullptr, nullptr);
		event_base_loop(frontend->loop, EVLOOP_NONBLOCK);
	}
	http_listener_close(&listener);
	return result;
}

static int run_http(const struct arguments *arguments, const struct avp_bundle *bundle,
		    struct event_base *loop, const bool *stopping, struct avp_error *error)
{
	struct sandbox_settings settings;
	int result = sandbox_read_settings(bundle, &settings, error);
	if (result < 0)
		return result;
	struct http_frontend frontend = { .loop = loop,
					  .log_fd = STDOUT_FILENO,
					  .is_in_container = strings_equal(arguments->bundle,
									   BUNDLE_IN_CONTAINER) };
	struct sandbox_options options = {
		.loop = loop,
		.bundle = bundle,
		.scratch = arguments->scratch,
		.secret = arguments->token_file ? arguments->token_file : settings.token_file,
		.log_fd = frontend.log_fd,
		.unconfined = arguments->unconfined,
	};
	if ((result = credential_read(options.secret, &frontend.token, error)) < 0 ||
	    (result = sandbox_open(&options, &frontend.core, error)) < 0)
		return result;

	/* A container is attached only to its callers' networks, so it can listen on every
	 * address. */
	char address[32];
	snprintf(address, sizeof(address), "%s:%u",
		 frontend.is_in_container ? "0.0.0.0" : "127.0.0.1", settings.port);
	return serve_http(&frontend, arguments->listen ? arguments->listen : address, &settings,
			  stopping, error);
}

/* Each session has its own scratch directory, so that several can serve the same sandbox. */
static int run_mcp(const struct arguments *arguments, const struct avp_bundle *bundle,
		   struct event_base *loop, const bool *stopping, struct avp_error *error)
{
	char scratch[PATH_MAX];
	snprintf(scratch, sizeof(scratch), "%s/avp-mcp.XXXXXX", arguments->scratch);
	if (!mkdtemp(scratch))
		return avp_fail(error, errno, "cannot make a directory in %s: %m",
				arguments->scratch);
	struct sandbox_options options = { loop, bundle, scratch, .log_fd = STDERR_FILENO,
					   .unconfined = arguments->unconfined };
	struct sandbox_core *core;
	int result = sandbox_open(&options, &core, error);
	if (result == 0)
		result = mcp_serve(&options, core, arguments->mcp_workspace, stopping, error);
	rmdir(scratch);
	return result;
}

/* Serves until SIGTERM or SIGINT. */
static int run_server(const struct arguments *arguments, const struct avp_bundle *bundle,
		      struct event_base *loop, struct avp_error *error)
{
	bool stopping = false;
	struct event *signals[] = { evsignal_new(loop, SIGTERM, handle_stop_signal, &stopping),
				    evsignal_new(loop, SIGINT, handle_stop_signal, &stopping) };
	int result = 0;
	for (size_t i = 0; i < ARRAY_LEN(signals) && result == 0; i++)
		if (!signals[i] || evsignal_add(signals[i], nullptr) < 0)
			result = avp_fail(error, errno, "cannot handle signals: %m");
	if (result == 0)
		result = (arguments->mcp_workspace ? run_mcp : run_http)(arguments, bundle, loop,
									 &stopping, error);
	for (size_t i = 0; i < ARRAY_LEN(signals); i++)
		if (signals[i])
			event_free(signals[i]);
	return result;
}

/* Stdin may be a regular file, which epoll does not support. */
static struct event_base *create_event_loop(bool reads_stdin)
{
	struct event_config *config = event_config_new();
	if (!config)
		return nullptr;
	event_config_require_features(config, reads_stdin ? EV_FEATURE_FDS : 0);
	struct event_base *loop = event_base_new_with_config(config);
	event_config_free(config);
	return loop;
}

int main(int argc, char **argv)
{
	if (argc > 1 && strings_equal(argv[1], BUILT_IN_OPTION))
		sandbox_run_built_in(argc, argv);
	struct arguments arguments = parse_arguments(argc, argv);
	if (arguments.unconfined)
		fputs("avp-sandbox: WARNING: --unconfined: TOOLS ARE NOT CONFINED. Any call can "
		      "read the "
		      "token and every workspace, and do all that this user can.\n",
		      stderr);
	prepare_process();

	struct avp_error error;
	struct avp_bundle *bundle = nullptr;
	struct event_base *loop = create_event_loop(arguments.mcp_workspace);
	log_open(loop, "avp-sandbox");
	int result = loop ? open_verified_bundle(arguments.bundle, &bundle, &error)
			  : avp_fail(&error, errno, "cannot make an event loop: %m");
	if (result == 0)
		result = run_server(&arguments, bundle, loop, &error);
	log_close();
	if (result < 0)
		log_print_error(error.message);
	avp_bundle_close(bundle);
	if (loop)
		event_base_free(loop);
	return result < 0 ? EXIT_NOT_STARTED : 0;
}
