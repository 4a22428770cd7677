"""Adds the sandbox proxy to what steers a simulator in another process."""

from __future__ import annotations

import bisect
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..address import AddressLimit
from ..control import Commands
from .messages import ROUTES
from .pattern import pattern
from .proxy import SandboxProxy


class GuestCommands(Commands):
    def __init__(self, proxy: SandboxProxy) -> None:
        super().__init__(proxy.api)
        self._proxy = proxy

    def reset(self) -> None:
        super().reset()
        self._proxy.reset_requests()

    def guest_stats(self) -> dict[str, int]:
        """The requests since the last reset, in all and by route, and their bodies' bytes."""
        proxy = self._proxy
        return {"requests": len(proxy.requests()), "bytes": proxy.bytes_sent(),
                "in_flight": proxy.in_flight, "wakeups": proxy.wakeups,
                "address_refusals": proxy.address_limit.refusals,
                "address_peak": proxy.address_limit.peak,
                "connection_refusals": proxy.connection_refusals,
                "peak_connections": proxy.peak_connections,
                **{route: len(proxy.requests(route)) for route in ROUTES.values()}}

    def guest_peak(self, seconds: float, agent: str) -> int:
        """The most requests that arrived within `seconds`, of the clients whose User-Agent begins
        with `agent`."""
        times = sorted(request.started for request in self._proxy.requests()
                       if request.headers.get("user-agent", "").startswith(agent))
        return max((bisect.bisect_left(times, start + seconds) - index
                    for index, start in enumerate(times)), default=0)

    def limit_link(self, rate: float | None) -> None:
        self._proxy.link.rate = rate

    def limit_guest_address(self, requests: int, seconds: float) -> None:
        self._proxy.address_limit = AddressLimit(requests, seconds)

    def limit_connections(self, limit: int | None) -> None:
        self._proxy.connection_limit = limit

    def guest_fail(self, kind: int | str, **which: Any) -> None:
        self._proxy.fail(kind, **which)

    def stall_reads(self, id: str, after: int) -> None:
        """Until heal(), each download from the sandbox stops after so many bytes."""
        self._proxy.stall(after, route="read", sandbox_id=id, times=None)

    def heal(self) -> None:
        super().heal()
        self._proxy.heal()

    def load_files(self, id: str, path: str, source: str) -> None:
        self._proxy.files(self._find(id)).load(path, Path(source))

    def write_files(self, id: str, files: Mapping[str, str | int]) -> None:
        """Each path gets a text, or so many bytes of the pattern."""
        inside = self._proxy.files(self._find(id))
        for path, content in files.items():
            if isinstance(content, str):
                inside.write(path, content)
            else:
                inside.huge(path, content)

    def write_stretches(self, id: str, paths: list[str], size: int) -> None:
        """Each file takes up the pattern where the one before ends, so no two are alike."""
        for number, path in enumerate(paths):
            self._proxy.files(self._find(id)).huge(path, size, partial(_stretch, number * size))

    def append_file(self, id: str, path: str, text: str) -> None:
        self._proxy.files(self._find(id)).append(path, text)


def _stretch(start: int, offset: int, length: int) -> bytes:
    return pattern(start + offset, length)
