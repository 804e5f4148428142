/* Finds the operation that a command line names, runs it and prints its result. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "base/arena.h"
#include "compiler/model/tables/tables.h"
#include "probes/agent/operation.h"

constexpr int DEFAULT_TIMEOUT_MS = 5000;

static const struct operation_group *const operation_groups[] = {
	&file_operations_group,	   &metadata_operations_group, &socket_operations_group,
	&process_operations_group, &state_operations_group,    &inspection_operations_group,
	&verdict_operations_group
};

void print_help(void)
{
	puts("usage: avp-probe [--timeout MILLISECONDS] OPERATION [ARGUMENT]...\n"
	     "       avp-probe --serve    (for `avpc check`)\n"
	     "\n"
	     "Attempts one operation and prints one line: `ok` and any results (status 0), or\n"
	     "the error's name and the call that failed (status 1). A usage error gives status 2.\n"
	     "A call that blocks for the timeout (5000; 0 for none) gives ETIMEDOUT.\n"
	     "Numbers may be constants, joined by `|`.");
	for (size_t i = 0; i < ARRAY_LEN(operation_groups); i++) {
		printf("\n%s\n", operation_groups[i]->title);
		for (size_t j = 0; j < operation_groups[i]->count; j++) {
			const struct operation *operation = &operation_groups[i]->operations[j];
			printf("  %s %-*s %s\n", operation->name, 34 - (int)strlen(operation->name),
			       operation->arguments, operation->summary);
		}
	}
}

static const struct operation *find_operation(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(operation_groups); i++)
		for (size_t j = 0; j < operation_groups[i]->count; j++)
			if (strcmp(name, operation_groups[i]->operations[j].name) == 0)
				return &operation_groups[i]->operations[j];
	fail_usage("there is no operation '%s'", name);
}

static void check_argument_count(const struct operation *operation, int argument_count)
{
	int required_count = 0, maximum_count = 0;
	for (const char *argument = operation->arguments; *argument;
	     argument += strspn(argument, " ")) {
		maximum_count++;
		required_count += *argument != '[';
		argument += strcspn(argument, " ");
	}
	if (argument_count < required_count ||
	    (argument_count > maximum_count && !strstr(operation->arguments, "...")))
		fail_usage("%s takes %s", operation->name,
			   maximum_count ? operation->arguments : "no argument");
}

static void handle_timer_signal(int)
{
}

/* Ignores errors: the operation still runs under a profile that denies timers. */
static void set_timeout(uint64_t milliseconds)
{
	struct timeval period = { (time_t)(milliseconds / 1000),
				  (suseconds_t)(milliseconds % 1000 * 1000) };
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handle_timer_signal }, nullptr);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, nullptr);
}

static int print_result(struct result result, const char *items, FILE *out)
{
	/* The timer is the only signal with a handler. */
	int error = result.error == EINTR ? ETIMEDOUT : result.error;
	if (!error)
		fprintf(out, "ok%s\n", items);
	else if (get_errno_name(error))
		fprintf(out, "%s %s\n", get_errno_name(error), result.step);
	else
		fprintf(out, "E%d %s\n", error, result.step);
	if (fflush(out) != 0)
		return 2;
	return error ? 1 : 0;
}

static int run_operation(const struct operation *operation, char **arguments, uint64_t timeout,
			 FILE *out)
{
	char *items;
	size_t size;
	FILE *output = open_memstream(&items, &size);
	if (!output) {
		perror("avp-probe");
		return 2;
	}
	if (timeout)
		set_timeout(timeout);
	struct result result = operation->run(arguments, output);
	fclose(output);
	int status = print_result(result, items, out);
	free(items);
	return status;
}

int run_command_line(char **arguments, FILE *out)
{
	uint64_t timeout = DEFAULT_TIMEOUT_MS;
	if (arguments[0] && arguments[1] && strcmp(arguments[0], "--timeout") == 0) {
		timeout = parse_value(arguments[1]);
		arguments += 2;
	}
	if (!*arguments)
		fail_usage("name an operation");
	const struct operation *operation = find_operation(*arguments++);
	int count = 0;
	while (arguments[count])
		count++;
	check_argument_count(operation, count);
	return run_operation(operation, arguments, timeout, out);
}
