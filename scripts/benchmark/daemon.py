"""A running e2bfs, and what /proc says that it costs."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

PATIENCE = 30

_CPUCLOCK_SCHED = 2


class Failure(Exception):
    """e2bfs, or a program beside it, misbehaved, so no figure from the run counts."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def wait_for(condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        require(time.monotonic() < deadline, f"waited {patience:g} s for {what}")
        time.sleep(0.02)


def client_environment(home: Path, url: str, key: str) -> dict[str, str]:
    """Inherits PATH alone, so that no proxy, key or login of the developer's gets in."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C.UTF-8", "NO_COLOR": "1",
            "NO_UPDATE_NOTIFIER": "1", "E2B_API_URL": url, "E2B_SANDBOX_URL": url,
            "E2B_API_KEY": key}


def unmount(path: Path) -> None:
    """Lazily, which also works on a dead or busy mount."""
    subprocess.run(["fusermount3", "-uz", path], capture_output=True, timeout=PATIENCE)


class Daemon:
    """In the foreground, on a new mount point below `directory`."""

    def __init__(self, binary: Path, directory: Path, environment: Mapping[str, str],
                 options: Sequence[str] = ()) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="mount-", dir=directory)).resolve()
        self._log = self.path.with_suffix(".log")
        self._command = [str(binary), "-f", *options, str(self.path)]
        self._environment = environment

    def __enter__(self) -> "Daemon":
        self.start()
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        status = self.stop()
        require(kind or status == 0, f"e2bfs ended with status {status}: {self.log()}")

    def start(self) -> None:
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, env=self._environment, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True)
        try:
            wait_for(lambda: self.process.poll() is not None or self._mounted(), "the mount")
            require(self.process.poll() is None, f"e2bfs could not mount: {self.log()}")
        except BaseException:
            self.process.kill()
            self.stop()
            raise

    def stop(self) -> int:
        """Returns the exit status. A daemon that will not end is killed."""
        unmount(self.path)
        self.process.terminate()  # another mount namespace may still have a copy of the mount
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(PATIENCE)
        self.process.kill()
        return self.process.wait()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def status(self) -> Any:
        return json.loads((self.path / "status.json").read_bytes())

    def cpu_seconds(self) -> float:
        # What clock_getcpuclockid(3) returns; /proc/PID/stat counts only in ticks.
        return time.clock_gettime(~self.process.pid << 3 | _CPUCLOCK_SCHED)

    def resident_mib(self) -> float:
        return _field(self._proc / "status", "VmRSS") / 1024

    def peak_mib(self) -> float:
        return _field(self._proc / "status", "VmHWM") / 1024

    def context_switches(self) -> int:
        return sum(_field(status, f"{kind}_ctxt_switches")
                   for status in self._proc.glob("task/*/status")
                   for kind in ("voluntary", "nonvoluntary"))

    def descriptors(self) -> int:
        return len(os.listdir(self._proc / "fd"))

    @property
    def _proc(self) -> Path:
        return Path("/proc", str(self.process.pid))

    def _mounted(self) -> bool:
        return f"/{self.path.name} fuse.e2bfs " in Path("/proc/self/mounts").read_text()


def _field(status: Path, name: str) -> int:
    match = re.search(rf"^{name}:\s*(\d+)", status.read_text(), re.MULTILINE)
    if not match:
        raise Failure(f"no {name} in {status}; e2bfs has probably died")
    return int(match[1])
