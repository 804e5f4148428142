/*
 * Replaces the glibc functions that would load a shared object into a static program. libevent and
 * OpenSSL refer to them, but no server needs them, and the object would come from an untrusted
 * image. mk/servers.mk passes --wrap for each.
 */
#include <dlfcn.h>
#include <netdb.h>

#define REPLACE(function) typeof(function) refuse_##function __asm__("__wrap_" #function)
REPLACE(dlopen);
REPLACE(getaddrinfo);
REPLACE(gethostbyname);
REPLACE(getprotobynumber);
REPLACE(getservbyname);

void *refuse_dlopen(const char *, int)
{
	return nullptr;
}

int refuse_getaddrinfo(const char *, const char *, const struct addrinfo *, struct addrinfo **)
{
	return EAI_FAIL;
}

struct hostent *refuse_gethostbyname(const char *)
{
	return nullptr;
}

struct protoent *refuse_getprotobynumber(int)
{
	return nullptr;
}

struct servent *refuse_getservbyname(const char *, const char *)
{
	return nullptr;
}
