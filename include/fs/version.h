/* An open file gives the bytes of one version, which may grow. This module is the record of that
 * version: what we know of it, and what has become of it. That is a state, which changes only
 * through version_apply().
 *
 * fs/recheck.h keeps the record up to date, and fs/follower.h tells how a rotated log passes
 * through the states. */
#pragma once
#include "fs/piece.h"
#include "fs/rotation.h"

/* next_state() in version.c has all the transitions. */
enum version_state {
	VERSION_OPENING, /* its first bytes are being fetched */
	VERSION_CURRENT, /* the file's name has it */
	/* The name has a file of the same size with a new mtime, which may or may not be a rewrite.
	 * It is unreadable, unless it is later seen to grow and to have its samples. */
	VERSION_TOUCHED,
	VERSION_SEARCHING, /* its path has lost it, and we look for it under another name */
	VERSION_ROTATED,   /* another name has it, from which a follower gets the rest */
	VERSION_SHORTENED, /* it is gone, and a follower may take up a shorter file at offset 0 */
	VERSION_REPLACED,  /* it is gone for good */
};

enum version_event {
	FIRST_BYTES_CAME,
	FILE_GREW,
	ONLY_MTIME_CHANGED,
	PATH_LOST_VERSION,
	ROTATED_FILE_FOUND,
	NO_ROTATED_FILE,
	REST_WAS_READ,
	SHORTER_FILE_VANISHED,
	FOLLOWER_STARTED_AGAIN,
};

/* Where the reader stands, as its reads tell. In the first two positions it is a follower, and may
 * start again in a shorter file. In all but the last, it gets the rest of a rotated file. */
enum position {
	POSITION_UNREAD,      /* it has read nothing, as tail -n 0 -f has at first */
	POSITION_AT_END,      /* its last read ended at the end of the file */
	POSITION_CATCHING_UP, /* it was at the end, and is reading in order what has been added */
	POSITION_ELSEWHERE,
};

/* What has to be fetched next to bring a watched version up to date. */
enum next_check {
	CHECK_ENTRY,
	CHECK_SAMPLES,	   /* the entry has changed, and only the bytes can tell how */
	CHECK_FIRST_BYTES, /* the file was empty, and is so no longer */
};

/* Others may read the fields. It must not move once initialised. */
struct version {
	struct remote *remote;
	char *name; /* the path that was opened */
	char *path; /* where the version is read from; after a rotation, this is not .name */
	enum version_state state;
	struct file_info info; /* the size and mtime that the reader is shown */
	uint64_t longest;      /* the size that the file is known to have grown to */
	/* What .name has had since it lost the version. The mode is 0 if it had nothing. */
	struct dated_info successor;

	struct samples samples;
	struct piece piece;

	nanos valid_from; /* bytes that were asked for earlier may be of another version */
	nanos confirmed;  /* when the latest request went out that found the version at .path */
	nanos recheck_at; /* a call that is made from this time on needs a new entry */
	nanos lost_at;	  /* when the latest search began */
	/* When the latest reply about the file arrived. Requests can overtake each other, so only
	 * one that is made after this is sure to see a later state. */
	nanos last_reply;

	/* fs/reader.c writes this. While it is true, growth is not shown, so that cat comes to the
	 * end of a log however fast that is written. */
	bool is_in_mid_transfer;

	/* fs/follower.c writes these, and renews .successor. */
	enum position position;
	uint64_t read_to; /* where the last read ended; before the first, the size at the open */
	bool end_shown;	  /* the reader has been told that nothing follows what it has read */
	nanos successor_written; /* when .successor was first seen to have bytes, or 0 */

	/* fs/recheck.c works with these. */
	enum next_check next_check;
	struct opening opening;
	struct dated_info latest; /* the latest entry of .path */
	struct rotation_search search;
	unsigned searches;
};

/* Prepares to open the file at @path, which @entry describes. */
void version_init(struct version *version, struct remote *remote, const char *path,
		  const struct dated_info *entry);
void version_destroy(struct version *version);
/* Moves to the state that follows from @event, and logs that with @reason. */
void version_apply(struct version *version, enum version_event event, const char *reason);

/* Whether the version's bytes can be had, as far as we know. */
bool version_is_readable(const struct version *version);
/* Whether .path is looked at again after each ttl. */
bool version_is_watched(const struct version *version);
/* Whether it has been found under another name than the one that was opened. */
bool version_has_moved(const struct version *version);
/* Whether it would be searched for if its path lost it. */
bool version_is_worth_searching_for(const struct version *version);
/* Whether tail -F has to open the name again, because this open file will not go on with what the
 * name has now. A new inode number tells it so. */
bool version_needs_new_inode(const struct version *version);
/* Whether @info describes a regular file that is shorter than the version. */
bool is_shorter_file(const struct file_info *info, const struct version *version);

/* Takes @entry as the description of the version, and as fresh until ttl after @last_reply. */
void version_adopt_entry(struct version *version, const struct dated_info *entry, nanos last_reply);

/* For these two the remote must have been entered. They return 0, PENDING or an errno. */

/* Completes .opening, and adopts its entry and bytes. That entry may differ from the one that it
 * began with. */
int version_take_first_bytes(struct version *version, struct demand *demand);
/* The same for an OPENING version, which then becomes CURRENT. */
int version_open(struct version *version, struct demand *demand);
