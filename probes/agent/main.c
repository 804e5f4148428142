/* avp-probe runs one operation and prints the kernel's result: "ok", or an errno name. */
#include <string.h>

#include "probes/agent/operation.h"

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--help") == 0) {
		print_help();
		return 0;
	}
	if (argc == 2 && strcmp(argv[1], "--version") == 0) {
		puts("avp-probe " AVPOL_VERSION);
		return 0;
	}
	if (argc == 2 && strcmp(argv[1], "--serve") == 0)
		return serve_requests();
	return run_command_line(argv + 1, stdout);
}
