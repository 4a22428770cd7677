/* The connection to the kernel. This module mounts and unmounts, and hands the kernel's requests to
 * libfuse without ever blocking, so that one thread can attend to the network too. */
#pragma once
#include "fuse/calls.h"

/* It starts as zeroes, apart from .calls.tree, and must not move while it is mounted. */
struct session {
	struct calls calls;
	struct fuse_session *fuse;
	struct fuse_buf buffer; /* libfuse allocates it, to fit the largest request */
	nanos busy_poll;	/* how long to wait for another call without sleeping */
};

/* Mounts the tree at the mount point, which mountpoint_prepare() has checked. */
bool session_mount(struct session *session, struct fault *fault);
/* Fails the parked calls and unmounts, unless someone else has. */
void session_unmount(struct session *session);
/* Serves some of the calls that have come. Returns false once the mount is gone. */
bool session_serve(struct session *session);
