/* People paste a server's address in many forms. This checks it and reduces it to one. */
#pragma once
#include "base/fault.h"

/* Each returns an http or https URL without a trailing slash, which the caller frees; or NULL.
 * @origin names the setting in a message. */
char *url_from_text(const char *text, const char *origin, struct fault *fault);
char *url_from_domain(const char *domain, const char *origin, struct fault *fault);

/* Returns the DOMAIN of https://api.DOMAIN, which the caller frees; or NULL for any other @url. */
char *url_domain(const char *url);
