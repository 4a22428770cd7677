#include "fs/file_log.h"

#include "base/log.h"
#include "base/secret.h"
#include "base/text.h"

void file_log(const struct remote *remote, const char *path, const char *decision,
	      const char *reason)
{
	struct buffer printable = { 0 };

	buffer_format(&printable, "%s/fs", remote->id);
	text_add_line(&printable, path);
	if (remote->envd.token)
		secret_mask(printable.data, printable.size, remote->envd.token);
	secret_mask_lookalikes(printable.data);
	log_debug("%s %s: %s", printable.data, decision, reason);
	buffer_free(&printable);
}
