/* The meaning of a host pattern, shared by the compiler, the audit commands and the egress. A
 * pattern is a host name, or "*.name" for every host beneath that name but not the name itself. */
#pragma once

#include <string.h>

/* Iterates over the wildcard patterns that cover `host`, which may itself be a pattern. Each is "*"
 * followed by the returned suffix of `host`: ".b.c" for "a.b.c", then ".c" for ".b.c", then
 * nullptr. */
static inline const char *avp_find_wildcard_suffix(const char *host)
{
	return *host ? strchr(host + 1, '.') : nullptr;
}

#define AVP_FOR_EACH_WILDCARD_SUFFIX(suffix, host) \
	for (const char *(suffix) = avp_find_wildcard_suffix(host); (suffix); \
	     (suffix) = avp_find_wildcard_suffix(suffix))
