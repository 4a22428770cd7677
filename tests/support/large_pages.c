/* For LD_PRELOAD: makes libfuse believe that a page has $PAGE_SIZE bytes. */
#include <stdlib.h>
#include <unistd.h>

int getpagesize(void)
{
	const char *size = getenv("PAGE_SIZE");

	return (int)(size ? strtol(size, NULL, 10) : sysconf(_SC_PAGESIZE));
}
