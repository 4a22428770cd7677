"""The two metrics routes: samples, buckets and the batch."""

from __future__ import annotations

from collections.abc import Iterable

from .messages import ApiError, Reply, Request
from .samples import Sample, made_up, second_of
from .sandbox import Sandbox
from .wire import SECOND, encode, format_time

_PERIOD = 5
_RETENTION = 7 * 86400
# A range shorter than the first number gets buckets of the second.
_BUCKETS = ((3600, 5), (6 * 3600, 30), (12 * 3600, 60), (86400, 120), (7 * 86400, 300))


def history(sandbox: Sandbox | None, request: Request, now: int) -> Reply:
    start, end = request.integer("start"), request.integer("end")
    samples = _stored(sandbox, now) if sandbox else []
    if samples:
        start = second_of(samples[0]) if start is None else start
        end = second_of(samples[-1]) if end is None else end
    elif start is None:
        return Reply(body=b"[]")
    if start is None or end is None or start > end:
        raise ApiError(400, "Invalid time range for metrics")

    width = bucket_width(end - start)
    wanted = (sample for sample in samples if start <= second_of(sample) <= end)
    return Reply(body=encode([_wire(point) for point in _maxima(wanted, width)]))


def bucket_width(seconds: int) -> int:
    """For a range of that many seconds."""
    return next((width for span, width in _BUCKETS if seconds < span), 900)


def latest(sandboxes: Iterable[Sandbox], now: int) -> Reply:
    found = {sandbox.id: _wire(samples[-1]) for sandbox in sandboxes
             if (samples := _stored(sandbox, now, only_latest=True))}
    return Reply(body=encode({"sandboxes": found}))


def _stored(sandbox: Sandbox, now: int, only_latest: bool = False) -> list[Sample]:
    oldest = now // SECOND - _RETENTION
    if sandbox.samples or not sandbox.moving_metrics:
        return [sample for sample in sandbox.samples if second_of(sample) >= oldest]
    first = max(sandbox.started_ns // SECOND + 1, oldest)
    last = (now if sandbox.state == "running" else min(now, sandbox.end_ns)) // SECOND
    seconds = range(first + -first % _PERIOD, last + 1, _PERIOD)
    return [made_up(sandbox, second) for second in (seconds[-1:] if only_latest else seconds)]


def _maxima(samples: Iterable[Sample], width: int) -> Iterable[Sample]:
    buckets: dict[int, Sample] = {}
    for sample in samples:
        start = second_of(sample) // width * width
        so_far = buckets.get(start, sample)
        buckets[start] = {name: max(value, so_far.get(name, value))
                          for name, value in sample.items()} | {"timestampUnix": start}
    return buckets.values()


def _wire(sample: Sample) -> dict[str, object]:
    # Go prints a whole float without a fraction.
    numbers = {name: int(value) if value == int(value) else value for name, value in sample.items()}
    return {**numbers, "timestamp": format_time(second_of(sample) * SECOND)}
