/* The directory templates/, and the directory builds/ in each template. The two work alike: each
 * shows a list, and each row of that list is a directory with a file for every field. An item is
 * such a row, that is, a template or a build. */
#pragma once
#include "vfs/node.h"

extern const struct component items_component;
