/* An error: filled in where its cause is known, reported where the work was asked for. */
#pragma once
#include <stdbool.h>

struct fault {
	int code;	   /* a positive errno, for the kernel; 0 while nothing has failed */
	char message[640]; /* "cause; remedy" on one line, for a person */
};

/* Fills in @fault. Control characters, and whatever looks like a key, are blanked in the message:
 * it may quote a server or a user's slip. */
void fault_set(struct fault *fault, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The same as an expression that is false, so that failing takes one statement. */
#define fail(...) (fault_set(__VA_ARGS__), false)
