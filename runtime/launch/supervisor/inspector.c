#include "runtime/launch/supervisor/inspector.h"

#include <signal.h>
#include <sys/wait.h>

#include "runtime/launch/core/command.h"

struct inspection {
	struct avp_plan plan;
	struct avp_inspector_request request;
};

/* The write end stays open, so that the pipe never reports end of file. */
int avp_inspector_open(const struct avp_plan *plan, int pid)
{
	int ends[2] = { -1, -1 };
	if (pid != 1 || !avp_is_container(plan) || SYS(pipe2, ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return -1;
	long fd = SYS(fcntl, ends[0], F_DUPFD_CLOEXEC, AVP_INSPECTOR_FD);
	avp_close(&ends[0]);
	return fd < 0 ? -1 : (int)fd;
}

static bool open_at_descriptor(const char *path, int flags, int target_fd)
{
	long fd = SYS(openat, AT_FDCWD, path, flags | O_CLOEXEC);
	return fd >= 0 && SYS(dup3, fd, target_fd, 0) >= 0;
}

static void write_all(const void *bytes, size_t size)
{
	for (long sent = 0; size > 0 && sent >= 0; size -= (size_t)sent) {
		bytes = (const char *)bytes + sent;
		sent = SYS(write, 1, bytes, size);
	}
}

static int run_command(struct inspection *inspection)
{
	struct avp_inspector_request *request = &inspection->request;
	char *argv[AVP_INSPECTOR_ARGUMENT_LIMIT + 1] = { 0 }, *argument = request->arguments;
	char *last = request->arguments + sizeof(request->arguments) - 1;
	*last = '\0';
	for (size_t i = 0; i < request->argument_count; i++, argument += avp_strlen(argument) + 1) {
		if (i == AVP_INSPECTOR_ARGUMENT_LIMIT || argument > last)
			return AVP_INSPECTOR_NOT_STARTED;
		argv[i] = argument;
	}
	inspection->plan.argv = argv;
	inspection->plan.search_path = "";

	struct avp_report report = { 0 };
	struct avp_command command = { &inspection->plan, &report, .listener = -1 };
	int status = AVP_INSPECTOR_NOT_STARTED;
	if (SYS(dup3, inspection->plan.ruleset, AVP_RULESET_FD, O_CLOEXEC) >= 0 &&
	    avp_command_start(&command, nullptr))
		SYS(wait4, command.pid, &status, __WALL);
	inspection->plan.argv = nullptr;
	return status;
}

static void run_inspection(void *argument)
{
	struct inspection *inspection = argument;
	struct avp_inspector_request *request = &inspection->request;
	request->input[sizeof(request->input) - 1] = '\0';
	request->output[sizeof(request->output) - 1] = '\0';
	if (open_at_descriptor(request->input, O_RDONLY, 0) &&
	    open_at_descriptor(request->output, O_WRONLY, 1) && SYS(dup3, 1, 2, 0) >= 0) {
		int status = 0;
		if (request->argument_count)
			status = run_command(inspection);
		else
			write_all(inspection->plan.bundle, inspection->plan.bundle->size);
		write_all(&status, sizeof(status));
	}
	SYS(exit_group, 0);
}

void avp_inspector_serve(const struct avp_plan *plan, int requests)
{
	struct inspection inspection = { .plan = *plan };
	if (SYS(read, requests, &inspection.request, sizeof(inspection.request)) ==
	    sizeof(inspection.request))
		avp_clone(SIGCHLD, nullptr, nullptr, run_inspection, &inspection);
}
