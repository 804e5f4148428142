#include "probes/agent/operation.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/model/tables/tables.h"

struct result make_result(const char *step, long returned)
{
	return returned < 0 ? (struct result){ errno, step } : SUCCESS;
}

struct result make_open_result(int fd)
{
	struct result result = make_result("open", fd);
	if (fd >= 0)
		close(fd);
	return result;
}

void fail_usage(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fputs("avp-probe: ", stderr);
	vfprintf(stderr, format, arguments);
	fputs("; see avp-probe --help\n", stderr);
	va_end(arguments);
	exit(2);
}

static uint64_t parse_term(const char *term)
{
	const struct constant *constant = find_constant_by_name(term);
	if (constant)
		return (uint64_t)constant->value[get_host_arch()];

	char *end;
	errno = 0;
	uint64_t value = strtoull(term, &end, 0);
	if (errno || end == term || *end)
		fail_usage("'%s' is neither a 64-bit number nor a constant", term);
	return value;
}

uint64_t parse_value(const char *argument)
{
	uint64_t value = 0;
	do {
		char term[80];
		size_t length = strcspn(argument, "|");
		if (length >= sizeof(term))
			fail_usage("'%s' is too long for a value", argument);
		memcpy(term, argument, length);
		term[length] = '\0';
		value |= parse_term(term);
		argument += length;
	} while (*argument++);
	return value;
}

size_t parse_choice(const char *argument, const char *const *choices)
{
	for (size_t i = 0; choices[i]; i++)
		if (strcmp(argument, choices[i]) == 0)
			return i;
	fail_usage("'%s' is not one of the choices here", argument);
}

void add_escaped_item(FILE *output, const char *bytes, size_t length)
{
	fputc(' ', output);
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)bytes[i];
		if (byte > ' ' && byte <= '~' && byte != '\\')
			fputc(byte, output);
		else
			fprintf(output, "\\x%02x", byte);
	}
}
