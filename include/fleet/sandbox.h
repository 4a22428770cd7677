/* One version of one sandbox: a row of the listing, shared by counting references. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <time.h>

#include "base/clock.h"
#include "base/content.h"

/* Once it is in a listing, only the first four fields are written. The strings live as long as it
 * does. */
struct sandbox {
	nanos seen; /* when the latest request that told of it went out */
	unsigned refs;
	bool has_snapshot;    /* we have seen it paused, so it will not just end when it expires */
	bool withdrawn;	      /* it is missing, and not shown until we know whether it has ended */
	bool running, paused; /* neither, in a state that we do not know */
	struct timespec started, ends;
	const char *state, *template;
	const char *row;      /* compact JSON, with "template" added */
	struct span metadata; /* compact JSON; always an object */
	struct changes *changes;
	char id[];
};

/* Whether @id can be a directory's name and a piece of a URL as it stands. */
bool sandbox_id_is_usable(const char *id);
/* Lends the ID in @row; NULL if it has no usable one. */
const char *sandbox_id_in(const cJSON *row);

/* @row has a usable ID, and gains its "template". The caller owns the one reference. */
struct sandbox *sandbox_new(cJSON *row);
struct sandbox *sandbox_ref(struct sandbox *sandbox);
/* NULL is fine. */
void sandbox_unref(struct sandbox *sandbox);

/* Each returns a tree that the caller deletes. */
cJSON *sandbox_parse_row(const struct sandbox *sandbox);
cJSON *sandbox_parse_metadata(const struct sandbox *sandbox);

/* Makes @sandbox the successor of @old: the fields that differ have changed at @time. */
void sandbox_succeed(struct sandbox *sandbox, const struct sandbox *old, struct timespec time);
/* When @field of the row last changed; or else the first startedAt that we saw. */
struct timespec sandbox_changed(const struct sandbox *sandbox, const char *field);
/* startedAt in microseconds, which is all that survives a pause. */
int64_t sandbox_start_micros(const struct sandbox *sandbox);
/* Whether the two are in the same state of the same run, and if running have the same expiry. */
bool sandbox_same_phase(const struct sandbox *left, const struct sandbox *right);
