"""The fleet as it was at an earlier moment, which is what a lagging replica lists."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator

from .fleet import STATES, Fleet, Position, listed_place
from .sandbox import Sandbox


class Replica:
    """Today's fleet with the changes since `moment` undone, so it costs only as much as those.

    It is valid for as long as the caller holds the fleet's lock.
    """

    def __init__(self, fleet: Fleet, moment: int) -> None:
        self._fleet = fleet
        self._earlier = fleet.versions_at(moment)
        self._rows = [(*place, old) for old in self._earlier.values()
                      if old and (place := listed_place(old))]

    def now(self) -> int:
        return self._fleet.now()

    def count(self, state: str) -> int:
        changed = filter(None, map(listed_place, filter(None, map(self._fleet.get, self._earlier))))
        return (self._fleet.count(state) - sum(place[0] == state for place in changed)
                + sum(row[0] == state for row in self._rows))

    def walk(self, states: Collection[str] = STATES, ascending: bool = False,
             above: Position | None = None, below: Position | None = None) -> Iterator[Sandbox]:
        unchanged = (sandbox for sandbox in self._fleet.walk(states, ascending, above, below)
                     if sandbox.id not in self._earlier)
        restored = [old for state, where, old in self._rows if state in states
                    and (above is None or where > above) and (below is None or where < below)]
        restored.sort(key=_position_of, reverse=not ascending)
        return iter(heapq.merge(unchanged, restored, key=_position_of, reverse=not ascending))


def _position_of(sandbox: Sandbox) -> Position:
    place = listed_place(sandbox)
    assert place
    return place[1]
