"""The ways in which one server, or one team's plan, differs from another."""

from __future__ import annotations

DEFAULT_KEY = "e2b_" + "0123456789" * 4


class Settings:
    """Assign to these on a Simulator at any time, as in `api.gzip = True`."""

    # The team
    key: str = DEFAULT_KEY
    token: str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJzaW11bGF0b3IifQ.c2ltdWxhdGVk"
    team_id: str = "460355b3-4f64-48f9-9a16-4442817f79f5"
    banned: bool = False  # 403 on every route
    blocked: bool = False  # 403 on pausing, resuming and extending; reading and killing still work
    longest_run_hours: int = 24  # counted from startedAt; the base plan has 1
    max_running: int | None = None  # with this many running, a resume gets 429

    # While this is off, anything but GET gets 405 and is kept in `refused_writes`.
    allow_writes: bool = False

    # The connection
    latency: float = 0  # seconds that every request takes
    gzip: bool = False  # compress replies, spoilt ones too, for a client that asks

    # Listing
    list_v1_cap: int = 5000  # with more running than this, GET /sandboxes gets 400
    # How often the metadata filter is percent-decoded: 1 as a query value, 2 also each key and
    # value, 3 also the whole string in between, as the service does.
    metadata_decodings: int = 3
    # Be another vendor's server. It has only the v2 list and the detail route, lists oldest
    # first with tokens of its own, sends no X-Total-Running, and takes any parameter other than
    # limit, nextToken, state and metadata for a metadata filter.
    compatible: bool = False
    unknown_route_status: int = 404  # very old servers may say 400

    # Logs
    log_end_inclusive: bool = False  # differs between the service's two log stores
    collector_fields: bool = True  # add the collector's six constant fields to each entry

    # Lifecycle events. For a server without the routes, call lack("events").
    event_delay: float = 0  # seconds from an event's timestamp until the routes show it
    events_store: bool = True  # without one, both routes give 503
    unknown_events_status: int = 200  # for an ID without events: 200 with [], or 404
