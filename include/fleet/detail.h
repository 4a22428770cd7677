/* Decodes what the detail route says of one sandbox. That route is the judge of whether a sandbox
 * exists, and the only source of its token. All who ask share one reply, and the listing learns
 * from it. */
#pragma once
#include "fleet/fleet.h"

/* Any program can make up IDs, so those that the listing lacks are asked for at this pace. */
#define UNKNOWN_ID_INTERVAL (SECOND / 5)
#define UNKNOWN_ID_BURST (20 * UNKNOWN_ID_INTERVAL)

enum detail_state {
	DETAIL_GONE,
	DETAIL_RUNNING, /* also if the server does not say, as an old one knows no other state */
	DETAIL_PAUSED,
	DETAIL_OTHER,
};

/* What one reply of the detail route says. */
struct detail_facts {
	enum detail_state state;
	bool wakeable; /* traffic would resume it after a pause, or the server does not say */
	struct timespec started, ends; /* all zeroes if the reply lacks them */
};

/* A resource in the fleet's .details, whose key is the ID. Its content is detail.json. */
struct detail {
	struct resource resource;
	bool exists;
	bool running;  /* also if the server does not say, as an old one knows no other state */
	bool wakeable; /* traffic would resume it after a pause, or the server does not say */
	bool mistaken; /* the reply was about another sandbox */
	struct timespec started, ends; /* all zeroes if the reply lacks them */
	char *domain, *token;	       /* either may be NULL */
	/* How many commands are pausing or killing it. A request to the sandbox itself would undo a
	 * pause, so none is sent while there are any. Whoever counts one also pins the item. */
	unsigned stops;
	/* The lane of the requests to the sandbox itself, or NULL. Each detail reply closes it, so
	 * that nothing goes out before the lane's owner has seen that reply. */
	struct lane *lane;
};

extern const struct resource_type detail_type;

/* For a caller that has sent request_detail() itself: decodes the @reply about @id into @facts, and
 * lets the listing learn from it, which uses up the body. That the sandbox does not exist is a
 * success. It fails if the request has failed, or if the reply is about another sandbox. */
bool detail_read(struct fleet *fleet, const char *id, struct reply *reply,
		 struct detail_facts *facts, struct fault *fault, nanos now);

/* Whether @name has the shape of the IDs that the service makes. */
bool detail_id_is_plausible(const char *name);
/* As fleet_find(), but it asks the API for an ID that the listing lacks, which may be brand new. */
int detail_discover(struct fleet *fleet, const char *id, struct demand *demand,
		    struct sandbox **sandbox);
