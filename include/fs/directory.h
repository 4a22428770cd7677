#pragma once
#include "fs/fs.h"
