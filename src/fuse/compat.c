#include "fuse/compat.h"

#include <linux/fuse.h>
#include <sys/uio.h>
#include <unistd.h>

/* These are part of the kernel's protocol, but older headers lack them. */
#define OPCODE_STATX 52
#define FLAG2_DIRECT_IO_ALLOW_MMAP (1U << 4)

static bool want(struct fuse_conn_info *connection, unsigned capability)
{
	connection->want |= connection->capable & capability;
	return connection->capable & capability;
}

#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)

void compat_attach(struct fuse_session *fuse)
{
	(void)fuse;
}

static bool ask_to_map_uncached_files(struct fuse_conn_info *connection)
{
	return want(connection, FUSE_CAP_DIRECT_IO_ALLOW_MMAP);
}

#elif defined(HAVE_FUSE_CUSTOM_IO)

/* What the kernel has offered in INIT. It sends no other request until that has been answered. */
static struct {
	bool awaits_reply;
	bool parallel_lookups;
	bool uncached_mapping;
} offer;

static void note_offer(const struct fuse_init_in *init)
{
	offer.awaits_reply = true;
	offer.parallel_lookups = init->flags & FUSE_PARALLEL_DIROPS;
	if (init->flags & FUSE_INIT_EXT)
		offer.uncached_mapping = init->flags2 & FLAG2_DIRECT_IO_ALLOW_MMAP;
}

static void accept_offer(struct fuse_init_out *reply)
{
	offer.awaits_reply = false;
	if (offer.parallel_lookups)
		reply->flags |= FUSE_PARALLEL_DIROPS;
	if (offer.uncached_mapping) {
		reply->flags |= FUSE_INIT_EXT;
		reply->flags2 |= FLAG2_DIRECT_IO_ALLOW_MMAP;
	}
}

static ssize_t read_request(int fd, void *buffer, size_t size, void *context)
{
	const struct fuse_in_header *header = buffer;
	ssize_t got = read(fd, buffer, size);

	(void)context;
	if (got > (ssize_t)sizeof(*header) && header->opcode == FUSE_INIT)
		note_offer((const void *)(header + 1));
	return got;
}

/* A reply has a header and, unless it is an error, a body. */
static ssize_t write_reply(int fd, struct iovec *parts, int count, void *context)
{
	(void)context;
	if (offer.awaits_reply && count == 2)
		accept_offer(parts[1].iov_base);
	return writev(fd, parts, count);
}

void compat_attach(struct fuse_session *fuse)
{
	static const struct fuse_custom_io io = { .read = read_request, .writev = write_reply };

	fuse_session_custom_io(fuse, &io, fuse_session_fd(fuse));
}

static bool ask_to_map_uncached_files(struct fuse_conn_info *connection)
{
	(void)connection;
	return offer.uncached_mapping;
}

#else

void compat_attach(struct fuse_session *fuse)
{
	(void)fuse;
}

static bool ask_to_map_uncached_files(struct fuse_conn_info *connection)
{
	(void)connection;
	return false;
}

#endif

bool compat_ask_for_capabilities(struct fuse_conn_info *connection)
{
#ifdef FUSE_CAP_CACHE_SYMLINKS /* from 3.10 on */
	want(connection, FUSE_CAP_CACHE_SYMLINKS);
#endif
	/* Versions before 3.17 accept this, but do not pass it on. */
	want(connection, FUSE_CAP_PARALLEL_DIROPS);
	return ask_to_map_uncached_files(connection);
}

/* Early releases of 3.18 never answer STATX if they were built without statx(). Every version
 * answers an unknown opcode with ENOSYS, after which the kernel asks with GETATTR. */
void compat_screen_request(struct fuse_buf *request)
{
	struct fuse_in_header *header = request->mem;

	if (header->opcode == OPCODE_STATX)
		header->opcode = 0;
}
