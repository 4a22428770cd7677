/* Keeps keys and tokens out of what people see. Masking overwrites with '*', in place. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Masks each occurrence of @secret, unless it is so short that it could be ordinary text. */
void secret_mask(char *data, size_t size, const char *secret);
/* Masks what has the shape of an E2B key or a JWT, and tells whether there was any. */
bool secret_mask_lookalikes(char *text);
/* Wipes @secret and frees it. NULL is fine. */
void secret_free(char *secret);
