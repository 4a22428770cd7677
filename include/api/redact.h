/* Cuts the secrets out of replies, in place, before any other layer sees them. */
#pragma once
#include <cJSON.h>

/* Keeps only what is on the allowlist. */
void redact_detail(cJSON *detail);
/* Keeps the fields we do not know, but not the detail route's secrets, should a server list them.
 */
void redact_rows(cJSON *rows);
/* Cuts a redacted detail down further, to the fields that a row of the listing has. */
void redact_detail_to_row(cJSON *detail);
