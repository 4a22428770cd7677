#include "config/server.h"

#include <stdlib.h>
#include <strings.h>

#include "config/url.h"

#define DEFAULT_API_URL "https://api.e2b.app"
/* The SDKs use these two when E2B_DEBUG is true. */
#define DEBUG_API_URL "http://localhost:3000"
#define DEBUG_SANDBOX_URL "http://localhost:49983"

static bool is_debug(const struct server_variables *source)
{
	return source->debug && strcasecmp(source->debug, "true") == 0;
}

static bool set_api_url(struct config *config, const struct server_variables *source,
			const char *where, struct fault *fault)
{
	if (source->api_url) {
		config->api_url_origin = xformat("E2B_API_URL%s", where);
		config->api_url = url_from_text(source->api_url, config->api_url_origin, fault);
	} else if (is_debug(source)) {
		config->api_url_origin = xformat("E2B_DEBUG%s", where);
		config->api_url = xstrdup(DEBUG_API_URL);
	} else {
		config->api_url_origin = xformat("E2B_DOMAIN%s", where);
		config->api_url = url_from_domain(source->domain, config->api_url_origin, fault);
	}
	return config->api_url != NULL;
}

static void set_domain(struct config *config, const struct server_variables *source)
{
	if (!source->domain) {
		config->domain = url_domain(config->api_url);
		return;
	}
	struct fault ignored;
	char *url = url_from_domain(source->domain, "", &ignored);

	if (url)
		config->domain = url_domain(url);
	free(url);
}

static bool set_sandbox_url(struct config *config, const struct server_variables *source,
			    const char *where, struct fault *fault)
{
	if (config->sandbox_url)
		return true;
	if (source->sandbox_url) {
		config->sandbox_url_origin = xformat("E2B_SANDBOX_URL%s", where);
		config->sandbox_url =
			url_from_text(source->sandbox_url, config->sandbox_url_origin, fault);
		/* The variable is the SDKs' too, and a mount without fs/ has no use for it. */
		return config->sandbox_url || !config->files;
	}
	if (is_debug(source)) {
		config->sandbox_url_origin = xformat("E2B_DEBUG%s", where);
		config->sandbox_url = xstrdup(DEBUG_SANDBOX_URL);
	}
	return true;
}

/* Takes everything from @source. In a message, @where follows the name of its variable. */
static bool use_source(struct config *config, const struct server_variables *source,
		       const char *where, struct fault *fault)
{
	if (!set_api_url(config, source, where, fault))
		return false;
	set_domain(config, source);
	return set_sandbox_url(config, source, where, fault);
}

/* As in the SDKs, a URL comes before E2B_DEBUG, and that comes before a domain. */
static bool file_wins(const struct server_variables *file,
		      const struct server_variables *environment)
{
	if (file->api_url)
		return true;
	if (is_debug(file))
		return !environment->api_url;
	return file->domain && !is_debug(environment);
}

bool server_choose(struct config *config, const struct server_variables *file,
		   const struct server_variables *environment, struct fault *fault)
{
	struct server_variables inherited = *environment;

	if (file->debug) /* even E2B_DEBUG=false in the file overrides the environment's */
		inherited.debug = NULL;

	if (!config->api_url) {
		if (file_wins(file, &inherited))
			return use_source(config, file, " in key_file", fault);
		if (inherited.api_url || inherited.domain || is_debug(&inherited))
			return use_source(config, &inherited, "", fault);
		config->api_url = xstrdup(DEFAULT_API_URL);
	}
	config->domain = url_domain(config->api_url);
	return true;
}
