#pragma once
#include "fs/file_list.h"
#include "fs/link_text.h"
