#include "runtime/launch/libavp/limit_hints.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "runtime/launch/libavp/message.h"

static const struct resource {
	enum avp_limit limit;
	int signal_number;
	const char *name, *unit;
	/* What C libraries, shells and language runtimes print when they hit the limit. */
	const char *errors[6];
} resources[] = {
	{ AVP_LIMIT_FILE_SIZE,
	  SIGXFSZ,
	  "file_size",
	  " bytes",
	  { "File too large", "File size limit exceeded" } },
	{ AVP_LIMIT_CPU_TIME, SIGXCPU, "cpu_time", " s", { "CPU time limit exceeded" } },
	{ AVP_LIMIT_OPEN_FILES,
	  0,
	  "open_files",
	  "",
	  { "Too many open files", "No file descriptors available" } },
	{ AVP_LIMIT_MEMORY,
	  0,
	  "memory",
	  " bytes",
	  { "Cannot allocate", "Out of memory", "memory exhausted", "MemoryError", "bad_alloc" } },
	{ AVP_LIMIT_PROCESSES,
	  0,
	  "processes",
	  "",
	  { "Resource temporarily unavailable", "Cannot fork", "can't start new thread" } },
	{ AVP_LIMIT_STACK, SIGSEGV, "stack", " bytes", { "stack overflow" } },
};

static bool has_signal(const struct avp_plan *plan, const struct avp_report *report,
		       const struct resource *resource, int *ret_signal_number)
{
	/* A shell exits with 128 plus the signal that killed its child. */
	int number = report->ending == AVP_SIGNALED ? report->code
		     : report->ending == AVP_EXITED ? report->code - 128
						    : 0;
	/* A process that survives SIGXCPU gets SIGKILL at the hard limit. */
	if (resource->limit == AVP_LIMIT_CPU_TIME && number == SIGKILL &&
	    report->cpu_seconds >= plan->limits[AVP_LIMIT_CPU_TIME]) {
		*ret_signal_number = SIGKILL;
		return true;
	}
	*ret_signal_number = resource->signal_number;
	return resource->signal_number &&
	       (number == resource->signal_number ||
		report->orphan_signals & AVP_SIGNAL_BIT(resource->signal_number));
}

bool avp_mentions_error(const char *text, const char *error)
{
	if (strchr(error, ' '))
		return strcasestr(text, error);
	/* A prefix is allowed, as in OutOfMemoryError. */
	for (; (text = strstr(text, error)); text++)
		if (!isalpha((unsigned char)text[strlen(error)]))
			return true;
	return false;
}

static const char *find_error(const struct avp_plan *plan, const struct avp_report *report,
			      const struct resource *resource)
{
	/* When stdout is mixed in, a successful command may just have printed such a string. */
	if (plan->outputs_are_same_file && report->ending == AVP_EXITED && report->code == 0)
		return nullptr;
	char tail[sizeof(report->stderr_tail) + 1] = "";
	size_t capacity = sizeof(report->stderr_tail);
	size_t length = report->stderr_size < capacity ? report->stderr_size : capacity;
	for (size_t i = 0; i < length; i++) {
		char byte = report->stderr_tail[(report->stderr_size - length + i) % capacity];
		tail[i] = byte ? byte : ' ';
	}
	for (const char *const *error = resource->errors; *error; error++)
		if (avp_mentions_error(tail, *error))
			return *error;
	return nullptr;
}

void avp_format_limit_hint(const struct avp_plan *plan, const struct avp_report *report,
			   struct avp_error *ret_hint)
{
	if (*report->full_file) {
		avp_fail(ret_hint, 0,
			 "the file_size limit of %" PRIu64
			 " bytes was reached, so the file '%.100s' may be truncated",
			 plan->limits[AVP_LIMIT_FILE_SIZE], report->full_file);
		return;
	}
	for (size_t i = 0; i < AVP_COUNT(resources) && !*ret_hint->message; i++) {
		const struct resource *resource = &resources[i];
		uint64_t value = plan->limits[resource->limit];
		if (value == AVP_NO_LIMIT || (report->ending == AVP_RESOURCE_LIMIT &&
					      report->code == resource->signal_number))
			continue;
		int number;
		const char *error = find_error(plan, report, resource);
		if (error)
			avp_fail(ret_hint, 0,
				 "the %s limit of %" PRIu64 "%s may be the cause of '%s'",
				 resource->name, value, resource->unit, error);
		else if (has_signal(plan, report, resource, &number))
			avp_fail(ret_hint, 0,
				 "the %s limit of %" PRIu64 "%s may be the cause of signal %d (%s)",
				 resource->name, value, resource->unit, number, strsignal(number));
	}
}
