/* The command line need not name the key or the server. This completes the settings from the
 * environment, the key file and the e2b CLI's login. */
#pragma once
#include "config/config.h"

/* Finds the key and the server, and makes paths absolute, those in SSL_CERT_FILE and SSL_CERT_DIR
 * too. It connects to nothing. A missing key is a failure, except with .print_config, where
 * .credentials.secret is then NULL. */
bool config_resolve(struct config *config, struct fault *fault);
