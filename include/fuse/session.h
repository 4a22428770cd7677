/* The connection to the kernel: one mounted FUSE session. */
#pragma once
#include <stdbool.h>

#include "config/config.h"
#include "vfs/tree.h"

struct session;

/* Mounts @tree at the resolved mount point. @tree must outlive the result. */
struct session *session_mount(const struct config *config, struct tree *tree, struct fault *fault);
/* Fails the parked calls and unmounts, unless someone else has. NULL is fine. */
void session_unmount(struct session *session);

/* The descriptor to wait on. */
int session_fd(const struct session *session);
/* Serves some of the calls that have come. False once the mount is gone. */
bool session_serve(struct session *session);
/* As calls_retry(). */
nanos session_retry(struct session *session, nanos now);
