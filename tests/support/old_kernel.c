/* For LD_PRELOAD: makes the kernel look like one that cannot open a file without asking the daemon.
 * It clears the two flags that offer this in the INIT request, as the daemon reads it. It also
 * hides the flags of newer kernels, so that fs/ is read through the page cache. */
#include <dlfcn.h>
#include <linux/fuse.h>
#include <stddef.h>
#include <unistd.h>

#define INIT_EXT (1U << 30) /* older headers lack it */

struct init_request {
	struct fuse_in_header header;
	struct fuse_init_in init;
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t read(int fd, void *buffer, size_t size)
{
	__typeof__(read) *real;
	struct init_request *request = buffer;

	*(void **)&real = dlsym(RTLD_NEXT, "read");
	ssize_t got = real(fd, buffer, size);

	if (got > (ssize_t)offsetof(struct init_request, init.flags) &&
	    request->header.len == (size_t)got && request->header.opcode == FUSE_INIT)
		request->init.flags &=
			~(unsigned)(FUSE_NO_OPEN_SUPPORT | FUSE_NO_OPENDIR_SUPPORT | INIT_EXT);
	return got;
}
