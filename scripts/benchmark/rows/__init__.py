"""The measurements, by the names that scripts/bench takes.

A mount has default options unless its figure says otherwise. Times are medians, and a run counts
only if its output is complete.
"""

from collections.abc import Callable, Iterator

from ..bench import Bench
from ..report import Figure
from . import live, memory, signals, traffic, unlimited

ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "cold": unlimited.cold,
    "warm": unlimited.warm,
    "grep": unlimited.grep,
    "sweep": traffic.sweep,
    "refresh": traffic.refresh,
    "rate": traffic.rate,
    "memory": memory.peak,
    "scale": memory.scale,
    "churn": memory.churn,
    "idle": traffic.idle,
    "signals": signals.signals,
    "logs": live.logs,
    "metrics": live.metrics,
    "log-cache": live.log_cache,
}
