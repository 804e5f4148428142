/* Probes profiles on this host. Probes modify only one temporary directory, and connect only to
 * sockets that this process has bound. */
#include <arpa/inet.h>
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"
#include "probes/check/runner/target.h"
#include "tools/proxy/proxy.h"

constexpr int OUTPUT_LIMIT = 1 << 20;

struct host {
	struct avp_bundle *bundle;
	const char *directory, *program;
	struct strings environment;
	sigset_t saved_signal_mask; /* the mask to restore */
};

static const char *choose_temporary_root(const struct policy *policy)
{
	const char *tmpdir = getenv("TMPDIR");
	/* A call with a private /tmp could not see a directory in the host's. */
	FOR_EACH(profile, &policy->profiles)
		if ((*profile)->privates[AVP_PRIVATE_TMP].lo)
			return "/var/tmp";
	return tmpdir && *tmpdir ? tmpdir : "/tmp";
}

int host_open(struct check *check)
{
	struct arena *arena = &check->compilation->arena;
	struct host *host = check->host = NEW(arena, struct host, .bundle = nullptr);
	/* Defer termination signals until host_close() has removed the directory. */
	sigset_t termination_signals;
	sigemptyset(&termination_signals);
	sigaddset(&termination_signals, SIGINT);
	sigaddset(&termination_signals, SIGTERM);
	sigaddset(&termination_signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &termination_signals, &host->saved_signal_mask);

	host->program = path_find_sibling_program(arena, "avp-probe");
	for (char **variable = environ; *variable; variable++)
		PUSH(arena, &host->environment, *variable);
	PUSH(arena, &host->environment, "AVPOL_CHECK=must not arrive");
	PUSH(arena, &host->environment, nullptr);
	struct buffer bytes = build_profile_bundle(check->compilation);
	struct avp_error error;
	int result = avp_bundle_load(bytes.bytes, bytes.size, &host->bundle, &error);
	if (result < 0)
		return system_error_set(&check->error, result, "%s", error.message);
	char *directory = arena_format(arena, "%s/avpc-check.XXXXXX",
				       choose_temporary_root(&check->compilation->policy));
	if (!mkdtemp(directory) || !(host->directory = path_resolve(arena, directory)))
		return system_error_set(&check->error, -errno, "cannot make %s: %m", directory);
	return 0;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	remove(path);
	return 0;
}

void host_close(struct check *check)
{
	struct host *host = check->host;
	if (!host)
		return;
	if (host->directory)
		nftw(host->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	avp_bundle_close(host->bundle);
	sigprocmask(SIG_SETMASK, &host->saved_signal_mask, nullptr);
}

const char *host_get_directory(const struct check *check)
{
	return check->host->directory;
}

void host_create_path(struct subject *subject, const char *path)
{
	const char *directory = host_get_directory(subject->target->check);
	if (!path || !avp_strip_path_prefix(path, directory))
		return;
	char *copy = FORMAT(subject->target, "%s/", path);
	for (char *slash = copy + strlen(directory) + 1; (slash = strchr(slash, '/'));
	     *slash++ = '/') {
		*slash = '\0';
		mkdir(copy, 0700);
	}
}

/* If the bound is outside the temporary directory, returns the default value or the bound
 * itself. */
static const char *choose_parameter_value(struct subject *subject,
					  const struct parameter *parameter)
{
	struct probe_target *target = subject->target;
	const char *directory = host_get_directory(target->check);
	if (parameter->type == AVP_PARAMETER_TEXT)
		return parameter->default_value.path ? parameter->default_value.path : "probe";
	if (!parameter->bound.path)
		return FORMAT(target, "%s/%s/%s", directory, subject->profile->name,
			      parameter->name);
	const char *bound = resolve_subject_path(subject, parameter->bound);
	if (avp_strip_path_prefix(bound, directory))
		return FORMAT(target, "%s/%s", bound, parameter->name);
	return parameter->default_value.path
		       ? resolve_subject_path(subject, parameter->default_value)
		       : bound;
}

void host_fill_parameters(struct subject *subject)
{
	struct probe_target *target = subject->target;
	FOR_EACH(parameter, &subject->profile->parameters) {
		const char *value = choose_parameter_value(subject, parameter);
		PUSH(&target->arena, &subject->query_options.values, { parameter->name, value });
		host_create_path(subject, value);
	}
	FOR_EACH(rule, &subject->profile->file_rules)
		host_create_path(subject, resolve_subject_path(subject, (*rule)->location));
	const struct setting *workdir = profile_find_setting(subject->profile, SETTING_WORKDIR, "");
	if (workdir && workdir->value.path)
		host_create_path(subject, resolve_subject_path(subject, workdir->value));
	subject->query_options.follow_links = true;
	subject->query_options.locations =
		NEW(&target->arena, struct rule_locations, .arena = &target->arena);
	FOR_EACH(value, &subject->query_options.values)
		if (!subject->workspace &&
		    avp_strip_path_prefix(value->path, host_get_directory(target->check)) &&
		    profile_permits(subject, AVP_FS_MAKE_REG, value->path))
			subject->workspace = value->path;
}

static bool open_listener(struct probe_target *target, int type, void *address, socklen_t *size)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	PUSH(&target->arena, &target->listeners, fd);
	return bind(fd, address, *size) == 0 &&
	       (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0) &&
	       getsockname(fd, address, size) == 0;
}

/* Uses a random address in 127.128.0.0/9, to avoid conflicts with other listeners. */
const char *host_listen(struct probe_target *target, int type, uint16_t port)
{
	uint32_t number =
		0x7f800001 |
		(uint32_t)(strtoul(generate_turn_key(target) + 26, nullptr, 16) & 0x7ffffd);
	struct sockaddr_in address = { AF_INET, htons(port), .sin_addr.s_addr = htonl(number) };
	return open_listener(target, type, &address, &(socklen_t){ sizeof(address) })
		       ? FORMAT(target, "%s:%u", format_ipv4_address(&target->arena, number),
				ntohs(address.sin_port))
		       : nullptr;
}

const char *host_listen_abstract(struct probe_target *target)
{
	const char *name = FORMAT(target, "@avpc-check-%s", generate_turn_key(target));
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	memcpy(address.sun_path + 1, name + 1, strlen(name) - 1);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
	return open_listener(target, SOCK_STREAM, &address, &size) ? name : nullptr;
}

static struct call_result launch_probe(struct subject *subject, struct probe_request probe_request,
				       int input, int output)
{
	struct probe_target *target = subject->target;
	struct host *host = target->check->host;
	struct strings argv = { 0 }, settings = { 0 };
	PUSH(&target->arena, &argv, host->program);
	do
		PUSH(&target->arena, &argv, *probe_request.arguments);
	while (*probe_request.arguments++);
	FOR_EACH(value, &subject->query_options.values)
		if (!probe_request.has_invalid_parameters)
			PUSH(&target->arena, &settings,
			     FORMAT(target, "%s=%s", value->parameter, value->path));
	if (probe_request.has_invalid_parameters)
		PUSH(&target->arena, &settings, "no such parameter=");
	PUSH(&target->arena, &settings, nullptr);

	struct avp_request request = { subject->profile->name, argv.items, settings.items,
				       host->environment.items,
				       .streams = { input, output, output } };
	struct avp_call *call;
	struct avp_error error;
	struct avp_outcome outcome;
	if (avp_start_probe(host->bundle, &request, &probe_request.options, &call, &error) < 0)
		return (struct call_result){ .line = FORMAT(target, "%s", error.message) };
	avp_wait(call, &outcome);

	struct buffer captured = { .arena = &target->arena };
	lseek(output, 0, SEEK_SET);
	file_read_descriptor(output, OUTPUT_LIMIT, &captured);
	const char *name = avp_ending_name(outcome.ending);
	const char *line =
		outcome.ending == AVP_EXITED || outcome.ending == AVP_SIGNALED
			? parse_result_line(target,
					    outcome.code << (outcome.ending == AVP_EXITED ? 8 : 0),
					    buffer_get_string(&captured), captured.size)
			: FORMAT(target, "%s: %s", name, outcome.message);
	return (struct call_result){ line, name, .output_size = captured.size };
}

struct call_result send_host_request(struct subject *subject, struct probe_request probe_request)
{
	const char *input_string = probe_request.input ? probe_request.input : "";
	int input = memfd_create("input", MFD_CLOEXEC),
	    output = memfd_create("output", MFD_CLOEXEC);
	struct host_proxy proxy = { 0 };
	int error_number =
		input < 0 || output < 0 || pwrite(input, input_string, strlen(input_string), 0) < 0
			? errno
			: 0;
	if (!error_number && probe_request.options.layers != AVP_NO_LAYERS)
		error_number = -host_proxy_start(subject->target->check->compilation,
						 subject->profile, PROXY_IS_PROBED, &proxy);
	probe_request.options.door = proxy.monitor ? &proxy.listener : nullptr;
	struct call_result result =
		error_number ? (struct call_result){ .line = FORMAT(subject->target,
								    "cannot prepare a call: %s",
								    strerror(error_number)) }
			     : launch_probe(subject, probe_request, input, output);
	host_proxy_stop(&proxy);
	if (proxy.monitor)
		close(proxy.listener.channel);
	close(input);
	close(output);
	return result;
}
