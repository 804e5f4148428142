/* The entry point when avp-sandbox is re-executed, confined, as a built-in tool or the
 * self-test. */
#include <stdio.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/files/files.h"

void sandbox_run_built_in(int argc, char **argv)
{
	const char *name = argc > 2 ? argv[2] : "";
	setlinebuf(stderr);
	if (!strings_equal(name, "self-test"))
		run_file_tool(name, argc - 3, argv + 3);
	int status = run_self_test_operations(argc - 3, argv + 3);
	_exit(fflush(stdout) == 0 ? status : FILE_TOOL_FAILED);
}
