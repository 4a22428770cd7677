/* A struct sandbox is one version of one sandbox, made from a row of the API's list. It is shared
 * by counting references, so a reader keeps its version when the listing moves on. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <time.h>

#include "base/buffer.h"
#include "base/clock.h"

/* A file in a sandbox's directory that is printed from its row. */
struct field {
	const char *name, *key; /* of the file, and of the row's member */
	const char *none;	/* for a JSON file: what it holds if the row lacks the key */
};

#define FIELD_COUNT 14
extern const struct field sandbox_fields[FIELD_COUNT];

/* Once it is in a listing, only the first four members are written. The strings live as long as it
 * does. */
struct sandbox {
	nanos seen; /* when the latest request that told of it went out */
	unsigned refs;
	bool has_snapshot; /* it has been paused, so it will not just end when it expires */
	bool hidden; /* it was not found, and is not shown until we know whether it has ended */
	bool running, paused; /* neither, in a state that we do not know */
	struct timespec started, ends;
	const char *state;
	const char *template_id;  /* "" if the row has none */
	const char *template;	  /* the alias if there is one, else .template_id */
	const char *row;	  /* compact JSON, with "template" added */
	struct timespec *changed; /* a time for each field; NULL in the first version that we saw */
	char id[];
};

/* Whether @id can be a directory's name and a piece of a URL as it stands. */
bool sandbox_id_is_usable(const char *id);
/* Lends the ID in @row; NULL if it has no usable one. */
const char *sandbox_id_in(const cJSON *row);

/* @row has a usable ID, and loses any "template". The caller owns the one reference. */
struct sandbox *sandbox_new(cJSON *row);
/* Returns, likewise, the successor of @last that ended at @time. Its state is "gone". */
struct sandbox *sandbox_new_ended(const struct sandbox *last, struct timespec time);
struct sandbox *sandbox_ref(struct sandbox *sandbox);
/* NULL is fine. */
void sandbox_unref(struct sandbox *sandbox);

/* Returns a tree that the caller deletes. */
cJSON *sandbox_parse_row(const struct sandbox *sandbox);
/* Lends the metadata in @row, or an empty object if it has none. */
const cJSON *sandbox_metadata_in(const cJSON *row);
/* Replaces @text with the files of all the fields. Field N runs from @offsets[N] to the next. */
void sandbox_print_fields(const struct sandbox *sandbox, struct buffer *text,
			  uint32_t offsets[static FIELD_COUNT + 1]);
/* Returns the place in sandbox_fields of the file @name, which must be there. */
unsigned sandbox_field_number(const char *name);

/* Makes @sandbox the successor of @old: the fields that differ have changed at @time. */
void sandbox_inherit(struct sandbox *sandbox, const struct sandbox *old, struct timespec time);
/* Returns when the field's file @name last changed, or else the first startedAt that we saw. */
struct timespec sandbox_changed(const struct sandbox *sandbox, const char *name);
/* Returns startedAt in microseconds, which is all that survives a pause. */
int64_t sandbox_start_micros(const struct sandbox *sandbox);
/* Whether the two are in the same state of the same run, and if running have the same expiry. */
bool sandbox_same_phase(const struct sandbox *left, const struct sandbox *right);
/* Whether @new is in an earlier run than @old, or in the same run with another state or an earlier
 * expiry. A replica that is behind could show any of those. */
bool sandbox_is_step_back(const struct sandbox *old, const struct sandbox *new);
/* Whether @found, which a request has just brought, changes nothing about @kept. */
bool sandbox_is_confirmed_by(const struct sandbox *kept, const struct sandbox *found);
