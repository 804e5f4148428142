#include "base/system_error.h"

#include <errno.h>

int system_error_set(struct system_error *system_error, int error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	errno = -error;
	if (!system_error->message)
		system_error->message = arena_vformat(system_error->arena, format, arguments);
	va_end(arguments);
	return error;
}
