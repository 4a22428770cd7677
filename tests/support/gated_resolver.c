/* For LD_PRELOAD: every name is loopback. A lookup creates the file $RESOLVER_ASKED, hangs while
 * $RESOLVER_HANGS exists, and then fails if $RESOLVER_FAILS does. No name server is ever asked.
 * libcurl waits for a lookup that it gives up on, as it does before version 7.87. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define OPTION_QUICK_EXIT 322

int curl_easy_setopt(void *easy, int option, ...);

static const char *path_in(const char *variable)
{
	const char *path = getenv(variable);

	return path ? path : "";
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **result)
{
	__typeof__(getaddrinfo) *real;
	int asked = creat(path_in("RESOLVER_ASKED"), 0600);

	(void)name;
	if (asked >= 0)
		close(asked);
	while (access(path_in("RESOLVER_HANGS"), F_OK) == 0)
		usleep(10000);
	if (access(path_in("RESOLVER_FAILS"), F_OK) == 0)
		return EAI_NONAME;
	*(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
	return real("127.0.0.1", service, hints, result);
}

int curl_easy_setopt(void *easy, int option, ...)
{
	__typeof__(curl_easy_setopt) *real;
	va_list arguments;

	va_start(arguments, option);
	void *value = va_arg(arguments, void *); /* every kind of value is one 64-bit word */

	va_end(arguments);
	*(void **)&real = dlsym(RTLD_NEXT, "curl_easy_setopt");
	return option == OPTION_QUICK_EXIT ? 0 : real(easy, option, value);
}
