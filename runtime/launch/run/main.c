/* avp-run: confines and supervises one command. */
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/command_line.h"
#include "runtime/launch/run/secrets.h"

static const char help[] =
	"Usage: avp-run BUNDLE PROFILE [--set NAME=VALUE]... [--status-fd N] -- COMMAND...\n"
	"\n"
	"Runs COMMAND confined by PROFILE, from a BUNDLE that `avpc compile` made.\n"
	"\n"
	"  --set NAME=VALUE  fill one of the profile's parameters\n"
	"  --status-fd N     write the outcome to descriptor N, as one line of JSON\n"
	"  --help            show this text\n"
	"  --version         show the version\n"
	"\n"
	"The exit status is the command's, or:\n"
	"  124    the time limit was reached\n"
	"  125    another limit was reached, or output was lost\n"
	"  126    nothing ran: a wrong call, or the command could not be confined or executed\n"
	"  127    the command was not found\n"
	"  128+N  signal N ended the command\n";

static int print_message(int fd, const char *text, int status)
{
	return write(fd, text, strlen(text)) < 0 ? 126 : status;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return print_message(STDERR_FILENO, help, 126);
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		return print_message(STDOUT_FILENO, help, 0);
	if (strcmp(argv[1], "--version") == 0)
		return print_message(STDOUT_FILENO, "avp-run " AVPOL_VERSION "\n", 0);

	struct avp_bundle *bundle;
	struct avp_error error;
	if (avp_bundle_open(argv[1], &bundle, &error) < 0 ||
	    (argc > 2 && deliver_secrets(bundle, argv[2], &error) < 0))
		return avp_report_launch_error(&error, "avp-run", argv + 2);
	return avp_run_command_line(bundle, nullptr, "avp-run", argv + 2);
}
