/* A sandbox's fs/ and the directories in it. Readers of one path share its node, so that a working
 * directory lasts through a pause. */
#pragma once
#include "fs/guest_node.h"
