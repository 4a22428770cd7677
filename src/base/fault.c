#include "base/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/secret.h"
#include "base/text.h"

void fault_set(struct fault *fault, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault->message, sizeof(fault->message), format, arguments);
	va_end(arguments);
	text_blank_unprintable(fault->message);
	secret_mask_lookalikes(fault->message);
	fault->code = code;
}

void fault_set_no_memory(struct fault *fault, const char *peer)
{
	fault_set(fault, ENOMEM,
		  "no memory for a reply of %s, as e2bfs keeps within 1.5 GiB, or less under a "
		  "ulimit; read fewer large files at once, or narrow the mount with a filter or "
		  "since",
		  peer);
}
