/* A call has ended as soon as it starts. It has printed its arguments on stderr, and its input on
 * stdout, so a request also decides what its result must carry. */
#include "tests/fuzz/mock_sandbox.h"

#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "runtime/launch/core/plan.h"
#include "runtime/launch/libavp/call.h"
#include "runtime/servers/sandbox/core.h"
#include "tests/deploy/faulty/fault.h"
#include "tests/fuzz/socket_peer.h"

WRAP(avp_start);
WRAP(avp_start_probe);
WRAP(avp_call_fd);
WRAP(avp_cancel);
WRAP(avp_wait);
WRAP(avp_wait_for_details);
WRAP(check_profiles);
WRAP(run_self_test);
WRAP(job_start);

static const char policy[] =
	"avpol 1\nuse \"std/call\"\ndeployment d { sandbox box { image \"i\"; outbox csv\n"
	"limit turns 2, calls 1, queued_calls 1, head_size 2KiB, body_size 2KiB\n"
	"tool bash runs \"/bin/bash\", \"-c\" as sealed_call\n"
	"tool count runs \"/usr/bin/wc\" as sealed_call {\n"
	"    input lines flag \"Only lines.\" as \"--lines\"\n"
	"    input width integer \"A width.\" as \"-w\" optional\n"
	"    input files texts \"Paths.\"\n"
	"    input body text \"Text.\" as stdin optional } } }\n";

const struct sample_call sample_calls[] = {
	{ "bash",
	  "{\"arguments\": [\"echo Permission denied\"], \"stdin\": \"a\\u0000\xc3\xa9\"}" },
	{ "count", "{\"lines\": true, \"width\": 8, \"files\": [\"a\", \"b\"], \"body\": null}" },
	{ "read", "{\"path\": \"a\", \"offset\": 2, \"limit\": 1}" },
	{ "grep", "{\"pattern\": \"a+\", \"glob\": \"*.csv\", \"ignore_case\": false}" },
	{ "list", "null" },
	{ 0 },
};

struct avp_call {
	int fd;
	struct avp_outcome outcome;
};

static unsigned calls_started;

struct sandbox_options mock_sandbox_get_options(void)
{
	struct event_config *config = event_config_new();
	/* Stdin is a file, which epoll refuses. */
	event_config_require_features(config, EV_FEATURE_FDS);
	struct event_base *loop = event_base_new_with_config(config);
	event_config_free(config);
	return (struct sandbox_options){ loop, compile_container_bundle(policy, "box"), ".",
					 .log_fd = -1 };
}

struct sandbox_core *mock_sandbox_open(const struct sandbox_options *options)
{
	struct sandbox_core *core = nullptr;
	struct avp_error error;
	calls_started = 0;
	if (sandbox_open(options, &core, &error) < 0)
		fail_msg("%s", error.message);
	return core;
}

unsigned mock_sandbox_count_calls(void)
{
	return calls_started;
}

/* No request changes the program, or gives `count` an option that the policy does not offer. */
static void expect_declared_command(const struct avp_request *request)
{
	const char *const *word = request->argv;
	if (strings_equal(request->profile, "box.files"))
		assert_string_equal(word[1], BUILT_IN_OPTION);
	else if (strings_equal(request->profile, "box.bash"))
		assert_string_equal(word[0], "/bin/bash");
	else
		for (word++; *word; word += 1 + strings_equal(*word, "-w"))
			assert_true(**word != '-' || strings_equal(*word, "--lines") ||
				    strings_equal(*word, "-w"));
}

static int simulate_call(const struct avp_request *request, struct avp_call **ret_call)
{
	int count = 0;
	for (; request->argv[count]; count++)
		dprintf(request->streams[2], "%s\n", request->argv[count]);
	sendfile(request->streams[1], request->streams[0], nullptr, STREAM_LIMIT);
	*ret_call = malloc(sizeof(**ret_call));
	**ret_call = (struct avp_call){ eventfd(1, 0), { .code = count % 3 } };
	calls_started++;
	return 0;
}

int wrap_avp_start(const struct avp_bundle *bundle, const struct avp_request *request,
		   struct avp_call **ret_call, struct avp_error *error)
{
	(void)bundle, (void)error;
	expect_declared_command(request);
	return simulate_call(request, ret_call);
}

int wrap_avp_start_probe(const struct avp_bundle *bundle, const struct avp_request *request,
			 const struct avp_probe_options *trial, struct avp_call **ret_call,
			 struct avp_error *error)
{
	(void)bundle, (void)error;
	assert_int_not_equal(trial->layers, AVP_NO_LAYERS);
	return simulate_call(request, ret_call);
}

int wrap_avp_call_fd(const struct avp_call *call)
{
	return call->fd;
}

int wrap_avp_cancel(struct avp_call *call)
{
	call->outcome.ending = AVP_CANCELED;
	return 0;
}

struct avp_call_details wrap_avp_wait_for_details(struct avp_call *)
{
	static const struct avp_open_files no_files;
	return (struct avp_call_details){ .orphan_files = &no_files };
}

void wrap_avp_wait(struct avp_call *call, struct avp_outcome *ret_outcome)
{
	*ret_outcome = call->outcome;
	close(call->fd);
	free(call);
}

int wrap_check_profiles(const struct sandbox_core *core, struct avp_error *error)
{
	(void)core, (void)error;
	return 0;
}

int wrap_run_self_test(struct sandbox_core *core, struct avp_error *error)
{
	(void)error;
	core->self_test = json_object();
	return 0;
}

/* Without a thread, an input takes the same path each time. */
void wrap_job_start(struct jobs *jobs, struct job *job)
{
	(void)jobs;
	job->work(job->context);
	job->done(job->context);
}
