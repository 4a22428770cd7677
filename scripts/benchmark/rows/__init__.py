"""The measurements, by the names that scripts/bench takes.

A mount has default options unless its figure says otherwise. Times are medians where a run is
short enough to repeat, and a run counts only if its output is right.
"""

from collections.abc import Callable, Iterator

from ..api import HOSTED, UNLIMITED
from ..bench import Bench
from ..report import Figure
from . import (ending, following, fs_budgets, fs_load, fs_rescue, fs_tools, history, journals, live,
               memory, oversize, returning, signals, starting, tables, templates, traffic,
               unlimited, views)

Row = Callable[[Bench], Iterator[Figure]]

# Each has a table of its own in the report.
GROUPS: dict[str, dict[str, Row]] = {
    f"What a person waits for, at {HOSTED}": {
        "start": starting.start,
        "start-running": starting.running_first,
        "start-large": starting.start_large,
        "break": returning.many_running,
        "break-few": returning.few_running,
        "break-changes": returning.after_changes,
        "sweeps": returning.sweeps,
        "logs": live.logs,
        "metrics": live.metrics,
        "history": history.history,
        "history-long": journals.long_history,
        "history-refused": journals.refusal,
        "runs": tables.runs,
        "top": tables.top,
        "logs-long": journals.long_log,
        "ending-tar": ending.tar,
        "ending-grep": ending.grep_logs,
        "tail": following.tail,
        "by-metadata": views.new_member,
        "templates": templates.listing,
        "template-tags": templates.tags,
        "signals": signals.signals,
    },
    f"What a mount costs the team, at {HOSTED}": {
        "rate": traffic.rate,
        "production": traffic.production,
        "logs-limited": live.limited_logs,
        "history-left": journals.interrupted,
        "idle": traffic.idle,
    },
    f"What e2bfs itself costs, at {UNLIMITED}": {
        "cold": unlimited.cold,
        "warm": unlimited.warm,
        "grep": unlimited.grep,
        "memory": memory.peak,
        "scale": memory.scale,
        "churn": memory.churn,
        "journal-scale": journals.scale,
        "log-cache": memory.log_cache,
        "oversize": oversize.side_by_side,
    },
    f"The files inside sandboxes, at {UNLIMITED}": {
        "fs-find": fs_tools.find,
        "fs-grep": fs_tools.grep,
        "fs-copy": fs_tools.copy,
        "fs-rg": fs_tools.ripgrep,
        "fs-git-status": fs_tools.git_status,
        "fs-git-log": fs_tools.git_log,
        "fs-rsync": fs_rescue.rsync,
        "fs-snapshot": fs_rescue.snapshot,
        "fs-connections": fs_rescue.connections,
        "fs-address": fs_budgets.address,
        "fs-left-open": fs_budgets.left_open,
        "fs-scattered": fs_budgets.scattered,
        "fs-large": fs_load.large,
        "fs-crowded": fs_load.crowded,
        "fs-slow-link": fs_load.slow_link,
        "fs-copies": fs_load.copies,
        "fs-stalled": fs_load.stalled,
        "fs-across": fs_load.across,
        "fs-thrift": fs_load.thrift,
        "fs-unused": fs_load.unused,
    },
}

ROWS = {name: row for rows in GROUPS.values() for name, row in rows.items()}
