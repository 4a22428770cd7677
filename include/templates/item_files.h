/* The files in the directory of a template and in that of a build. Most show one field of the
 * item's row, and the live ones have a route of their own. */
#pragma once
#include "vfs/row.h"

extern const struct row template_file_rows[];
extern const struct row build_file_rows[];
