#include "base/fault.h"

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
