/* The top directory: the views and the files about the whole fleet. It never waits. */
#pragma once
#include "tree/node.h"

extern const struct node_type root_type;
