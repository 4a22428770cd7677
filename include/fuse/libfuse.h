/* libfuse's low-level API, at the one version of it that this layer is written to. */
#pragma once

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>
