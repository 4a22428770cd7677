/* An error is filled in where its cause is known, and reported where the work was asked for. */
#pragma once
#include <stdbool.h>

struct fault {
	int code;	   /* a positive errno, for the kernel; 0 while nothing has failed */
	char message[640]; /* "cause; remedy" on one line, for a person */
};

/* Fills in @fault. In @format, %m stands for errno's description. The message may quote a server or
 * a user's mistake, so control characters and anything that looks like a key are blanked. */
void fault_set(struct fault *fault, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Fills in @fault with ENOMEM, for a reply of @peer, such as "the API", that was denied memory. */
void fault_set_no_memory(struct fault *fault, const char *peer);

/* Calls fault_set() and yields false, so that failing takes one statement. */
#define fail(...) (fault_set(__VA_ARGS__), false)
