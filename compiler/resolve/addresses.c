/* Parses and validates host names, host patterns and addresses. */
#include <arpa/inet.h>
#include <ctype.h>

#include "base/strings.h"
#include "compiler/resolve/resolver.h"

constexpr int HOST_NAME_LIMIT = 253;

static const char *copy_lowercase(struct arena *arena, const char *text, size_t length)
{
	char *lower = arena_copy_substring(arena, text, length);
	for (char *letter = lower; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return lower;
}

static bool is_host_name(const char *name)
{
	size_t length = strlen(name);
	return length > 0 && length <= HOST_NAME_LIMIT &&
	       !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] &&
	       !strchr(".-", name[0]) && name[length - 1] != '.' && !strstr(name, "..");
}

const char *read_host_pattern(struct scope *scope, const struct node *value)
{
	if (!expect_kind(scope, value, NODE_STRING, "a host name"))
		return nullptr;
	const char *pattern =
		copy_lowercase(scope->resolver->arena, value->text, strlen(value->text));
	if (is_host_name(string_starts_with(pattern, "*.") ? pattern + 2 : pattern))
		return pattern;
	diagnostic_set_help(
		ERROR(scope->resolver, "bad-address", value->at, "this is not a valid host name"),
		"write \"example.org\", or \"*.example.org\" for the hosts beneath it");
	return nullptr;
}

/* Returns the cause, or nullptr if a request to the proxy can match `pattern` and be allowed. */
static const char *find_unreachable_cause(struct arena *arena, const char *pattern)
{
	if (strings_equal(pattern, "localhost") || host_pattern_covers("*.localhost", pattern) ||
	    strings_equal(pattern, ENGINE_HOST))
		return arena_format(arena, "`%s` is a name of the local machine", pattern);
	/* The proxy reads addresses with inet_aton(), and compares them in dotted decimal. */
	struct in_addr ipv4;
	bool is_wildcard = string_starts_with(pattern, "*.");
	if (!inet_aton(is_wildcard ? pattern + 2 : pattern, &ipv4))
		return nullptr;
	if (is_wildcard)
		return arena_format(arena, "`%s` is a wildcard over addresses, not names", pattern);
	struct address_block address = make_ipv4_block(ntohl(ipv4.s_addr), 32, nullptr);
	const char *block_name = find_address_block_name(arena, &address),
		   *canonical = address_block_format(arena, &address);
	if (block_name)
		return arena_format(arena, "%s is in the address block `%s`", canonical,
				    block_name);
	return strings_equal(pattern, canonical)
		       ? nullptr
		       : arena_format(arena, "`%s` must be written as \"%s\"", pattern, canonical);
}

const char *read_public_host_pattern(struct scope *scope, const struct node *value)
{
	const char *pattern = read_host_pattern(scope, value);
	struct arena scratch = {};
	const char *cause = pattern ? find_unreachable_cause(&scratch, pattern) : nullptr;
	if (cause)
		report_no_effect(
			scope->resolver, value->at, cause,
			"the proxy connects only to public hosts; reach a private one with "
			"`allow connect tcp PORT` in a profile without host rules, or with "
			"`service` or `forward` in a deployment");
	arena_free(&scratch);
	return cause ? nullptr : pattern;
}

bool split_host_and_port(struct arena *arena, const char *text, const char **ret_host,
			 uint16_t *port)
{
	bool is_bracketed = text[0] == '[';
	const char *start = text + is_bracketed, *end = strchrnul(start, is_bracketed ? ']' : ':');
	const char *rest = is_bracketed && *end ? end + 1 : end;
	*ret_host = copy_lowercase(arena, start, (size_t)(end - start));
	struct in6_addr address;
	if (is_bracketed ? !*end || inet_pton(AF_INET6, *ret_host, &address) != 1
			 : !is_host_name(*ret_host))
		return false;
	if (!*rest)
		return *port != 0;
	char *number_end;
	unsigned long number = strtoul(rest + 1, &number_end, 10);
	*port = (uint16_t)number;
	return rest[0] == ':' && isdigit((unsigned char)rest[1]) && !*number_end && number > 0 &&
	       number < PORT_COUNT;
}

bool is_loopback_host(const char *host)
{
	struct in_addr address;
	return strings_equal(host, "localhost") || strings_equal(host, "::1") ||
	       (inet_aton(host, &address) && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}
