"""Runs the real e2bfs in a clean environment, and leaves nothing of it behind."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from system import Adopted, adopt_orphans, children_named, force_unmount, is_mounted, mount_table
from waiting import wait_until

__all__ = ["BINARY", "ROOT", "TTL", "Mount", "Runner", "is_mounted", "mount_table", "wait_until"]

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("E2BFS_BINARY") or ROOT / ".build/test/e2bfs").resolve()
TTL = 0.2

# Unlike the sanitizers' default of 1, this cannot pass for "could not mount".
_SANITIZER_STATUS = 86
_SANITIZER_REPORT = re.compile(r"(ERROR|SUMMARY): \w+Sanitizer|: runtime error: ")
_PATIENCE = 15

# vfork() and posix_spawn() hold the interpreter's lock until the child runs its program. If the
# child touches a mount before that, the simulator's threads need the lock to answer the request.
subprocess._USE_VFORK = subprocess._USE_POSIX_SPAWN = False


class Mount(os.PathLike):
    """A running e2bfs. It stands for its mount point: `mount / "sandboxes"`."""

    def __init__(self, path, process, log, env):
        self.path = path
        self.process = process
        self.pid = process.pid
        self.expected_status = 0
        self._log = log
        self._env = env

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name):
        return self.path / name

    @property
    def stderr(self):
        """So far. A daemonised mount writes here only until it has detached."""
        return self._log.read_text(errors="replace")

    def status(self):
        return json.loads((self / "status.json").read_text())

    def ids(self, directory="sandboxes"):
        """Sorted, with any repeats left in."""
        return sorted(os.listdir(self / directory))

    def read(self, sandbox, name):
        """A file of a sandbox, given as the simulator's object or as an ID."""
        return (self / "sandboxes" / getattr(sandbox, "id", sandbox) / name).read_bytes().decode()

    def shell(self, script, shell="bash", timeout=30):
        """Runs a script in the root of the mount; returns the CompletedProcess, with text."""
        return subprocess.run([shell, "-c", script], cwd=self.path, env=self._env, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=_PATIENCE):
        """Returns the daemon's exit status."""
        return self.process.wait(timeout)

    def unmount(self):
        """As a user would. Returns the daemon's exit status."""
        subprocess.run(["fusermount3", "-u", self.path], check=True, timeout=_PATIENCE)
        return self.wait()

    def kill(self):
        """A crash on purpose, which leaves a dead mount."""
        self.expected_status = -signal.SIGKILL
        self.process.kill()
        self.wait()


class Runner:
    """Starts e2bfs below `directory`, against `api` unless told otherwise.

    In an `env` argument, None removes a variable. As a context manager, it cleans up on the way
    out and raises AssertionError if a run went wrong behind the test's back.
    """

    def __init__(self, directory, api):
        assert os.access(BINARY, os.X_OK), f"no {BINARY}; run scripts/test or set E2BFS_BINARY"
        adopt_orphans()
        self.directory = directory.resolve()
        self.home = self.directory / "home"
        self.home.mkdir()
        self._output = self.directory / "output"
        self._output.mkdir()
        self._api = api
        self._numbers = itertools.count(1)
        self._mounts = []
        self._processes = []
        self._problems = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stop_everything()
        for path in sorted(self._output.iterdir()):
            text = path.read_text(errors="replace")
            if path.name.startswith("sanitizer") or _SANITIZER_REPORT.search(text):
                self._problems.append(f"sanitizer report in {path.name}:\n{text}")
            elif text:
                print(f"--- {path.name}\n{text[-8000:]}")  # pytest shows it if the test failed
        assert not self._problems, "\n".join(self._problems)

    def environment(self, env=None, api=None):
        """Inherits PATH alone, so that no proxy, key or login of the developer's gets in."""
        api = api or self._api
        sanitizer = f"log_path={self._output}/sanitizer:exitcode={_SANITIZER_STATUS}"
        merged = {
            "PATH": os.environ["PATH"],
            "HOME": self.home,
            "LC_ALL": "C.UTF-8",
            "E2B_API_URL": api.url,
            "E2B_API_KEY": api.key,
            # Should a test drop E2B_API_URL, the fall-back is still not the real service.
            "E2B_DOMAIN": f"localhost:{api.port}",
            "ASAN_OPTIONS": f"{sanitizer}:detect_leaks=1",
            "UBSAN_OPTIONS": f"{sanitizer}:halt_on_error=1:print_stacktrace=1",
            **(env or {}),
        }
        return {name: str(value) for name, value in merged.items() if value is not None}

    def mount_point(self):
        """A new, empty directory."""
        path = self.directory / f"mnt{next(self._numbers)}"
        path.mkdir()
        return path

    def run(self, *arguments, env=None, api=None, cwd=None, wrapper=(), timeout=30):
        """Runs e2bfs to its end; returns the CompletedProcess, with text.

        The output goes through pipes, so this times out if a daemon keeps them open.
        """
        result = subprocess.run(
            **self._invocation(arguments, env, api, cwd, wrapper), capture_output=True,
            text=True, errors="replace", timeout=timeout)
        if (result.returncode == _SANITIZER_STATUS or result.returncode < 0
                or _SANITIZER_REPORT.search(result.stderr)):
            self._problems.append(f"e2bfs died with status {result.returncode}:\n{result.stderr}")
        return result

    def mount(self, *arguments, foreground=True, path=None, env=None, api=None, cwd=None,
              wrapper=(), **options):
        """Returns a Mount once it is there.

        `options` become flags: max_stale=1 is --max-stale=1, lazy=True is --lazy, a list repeats
        its option, and None leaves it out. ttl is TTL unless given.
        """
        assert os.path.exists("/dev/fuse") and shutil.which("fusermount3"), \
            "these tests need /dev/fuse and fusermount3"
        path = Path(path) if path else self.mount_point()
        arguments = [*(["-f"] if foreground else []), *_flags({"ttl": TTL, **options}),
                     *arguments, path]
        invocation = self._invocation(arguments, env, api, cwd, wrapper)
        path = Path(os.path.normpath(Path(invocation["cwd"], path)))
        self._adopt()
        replacing = is_mounted(path)

        log = self._output / f"stderr{next(self._numbers)}"
        with log.open("wb") as stream:
            process = subprocess.Popen(**invocation, stdout=stream, stderr=stream)
        self._processes.append(process)
        if foreground:
            wait_until(lambda: process.poll() is not None or _is_served(path, replacing),
                       _PATIENCE, interval=0.005)
        elif process.wait(_PATIENCE) == 0:
            living = [child for child in self._adopt() if child.poll() is None]
            assert living, f"e2bfs returned but left no daemon:\n{log.read_text()}"
            process = living[-1]
        assert process.poll() is None, \
            f"e2bfs ended with status {process.returncode}:\n{log.read_text(errors='replace')}"
        self._mounts.append(Mount(path, process, log, invocation["env"]))
        return self._mounts[-1]

    def abort(self):
        """Frees a test that is stuck in a system call on a mount. For use from another thread."""
        self._problems.append("the test was stuck, so its daemons were killed")
        self._adopt()
        for process in self._processes:
            process.kill()

    def _invocation(self, arguments, env, api, cwd, wrapper):
        arguments = [str(argument) for argument in arguments]
        env = self.environment(env, api)
        assert (env.get("E2B_API_URL") or env.get("E2B_DOMAIN")
                or any(re.search(r"api[-_]url=.|^--print-config$", word) for word in arguments)), \
            "this run could reach the real service; keep E2B_DOMAIN, or give api_url"
        return {"args": [*map(str, wrapper), str(BINARY), *arguments], "env": env,
                "cwd": cwd or self.directory, "stdin": subprocess.DEVNULL}

    def _adopt(self):
        """Returns the daemonised processes that are new since the last call."""
        known = {process.pid for process in self._processes if process.returncode is None}
        new = [Adopted(pid) for pid in children_named(BINARY.name) if pid not in known]
        self._processes += new
        return new

    def _stop_everything(self):
        self._adopt()
        paths = {mount.path for mount in self._mounts}
        for entry in reversed(mount_table()):
            if entry.path in paths or self.directory in entry.path.parents:
                force_unmount(entry.path)

        mounts = {mount.process: mount for mount in self._mounts}
        for process in self._processes:
            status = self._end(process)
            if process in mounts:
                acceptable = [mounts[process].expected_status]
            else:
                acceptable = [0, 1, 2]  # one that did not mount, which is the test's to judge
            if status not in acceptable:
                self._problems.append(f"e2bfs ({process.pid}) ended with status {status}")

    def _end(self, process):
        # A file that the test left open keeps a lazily unmounted daemon going.
        with suppress(subprocess.TimeoutExpired):
            return process.wait(3)
        process.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            return process.wait(_PATIENCE)
        self._problems.append(f"e2bfs ({process.pid}) ignored both the unmount and SIGTERM")
        process.kill()
        return process.wait(_PATIENCE)


def _flags(options):
    for name, values in options.items():
        flag = "--" + name.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                yield flag if value is True else f"{flag}={value}"


def _is_served(path, replacing):
    """A dead mount looks like its successor in the table, but cannot answer."""
    if not is_mounted(path):
        return False
    return not replacing or os.path.exists(path / "status.json")
