"""Believable files, so that every recipe for fs/ has something to find."""

import json
import random
import time
from collections.abc import Callable

from ..sandbox import Sandbox
from ..wire import DAY, SECOND
from .filesystem import FileSystem, Node

_LOG_INTERVAL = 2 * SECOND
_LOG_BACKLOG = 200  # lines that are made up at most, however long nobody has looked
_STEPS = ("planning the next step", "calling tool read_file", "calling tool run_tests",
          "tool returned 0", "writing out/results.csv", "waiting for the model")
_TRACEBACK = """\
Traceback (most recent call last):
  File "/app/main.py", line 9, in <module>
    run(settings["task"])
  File "/app/agent/loop.py", line 4, in run
    raise TimeoutError("the tool did not answer")
TimeoutError: the tool did not answer
"""
_AS_ROOT = {
    "/etc/os-release": 'PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"\nID=debian\nVERSION_ID="12"\n',
    "/etc/passwd": "root:x:0:0:root:/root:/bin/bash\nuser:x:1000:1000::/home/user:/bin/bash\n",
    "/etc/hosts": "127.0.0.1\tlocalhost\n",
    "/etc/hostname": "e2b.local\n",
    "/usr/bin/python3.11": "\x7fELF\2\1\1" + "\0" * 57,
}
_AS_USER = {
    "/app/main.py": 'import json\n\nfrom agent.loop import run\n\n'
                    'with open("/app/settings.json") as file:\n    settings = json.load(file)\n\n'
                    'print("starting")\nrun(settings["task"])\n',
    "/app/agent/__init__.py": "",
    "/app/agent/loop.py": 'def run(task):\n    """Works until the task is done."""\n'
                          '    if not task:\n'
                          '        raise TimeoutError("the tool did not answer")\n',
    "/home/user/.bashrc": "export PATH=$HOME/.local/bin:$PATH\n",
    "/home/user/notes.md": "# Notes\n\nResults go to out/, and the log to /tmp/agent.log.\n",
}
_LINKS = {
    "/bin": "usr/bin",
    "/usr/bin/python3": "python3.11",
    "/home/user/app": "/app",
    "/home/user/out/latest.csv": "results.csv",
    "/home/user/out/agent.log": "/tmp/agent.log",
}
_PROCESSES = ("/sbin/init", "/usr/bin/envd", "/usr/sbin/sshd -D", "python3 /app/main.py")
_OTHER_PROCESSES = ("node server.js", "bash -l", "pytest -q", "git fetch")


def add_demo_files(sandbox: Sandbox, files: FileSystem) -> None:
    """The same sandbox always gets the same files. A third have a Traceback in /tmp/agent.log.

    Give it to SandboxProxy as `populate`, and only a sandbox that is visited costs anything.
    """
    chance, started = random.Random(sandbox.id), sandbox.started_ns
    built = started - started % DAY - 3 * DAY
    for path, content in _AS_ROOT.items():
        files.write(path, content, owner="root", group="root", mtime_ns=built,
                    mode=0o755 if "/bin/" in path else 0o644)
    for path, content in _AS_USER.items():
        files.write(path, content, mtime_ns=built)
    for path, content in _own_files(chance).items():
        files.write(path, content, mtime_ns=started)
    for path, target in _LINKS.items():
        files.symlink(path, target, mtime_ns=started)
    _add_kernel_files(sandbox, files, chance)
    _add_log(files, chance, started)
    for name in files.names("/"):
        if name != "app":
            files.node("/" + name).owner = files.node("/" + name).group = "root"
    for path in ("/app", "/app/agent", "/home/user", "/home/user/out"):
        files.mkdir(path, mtime_ns=started)


def _own_files(chance: random.Random) -> dict[str, str]:
    scores = [round(chance.random(), 3) for _ in range(chance.randint(5, 40))]
    task = chance.choice(("summarise the data", "fix the failing test", "plot the results"))
    return {
        "/app/settings.json": json.dumps({"task": task, "seed": chance.randrange(10**6)},
                                         indent=2) + "\n",
        "/app/requirements.txt": f"pandas==2.{chance.randrange(3)}.0\nrequests==2.32.3\n",
        "/home/user/out/results.csv": "step,score\n" + "".join(
            f"{step},{score}\n" for step, score in enumerate(scores, start=1)),
        "/home/user/out/report.md": f"# Report\n\nTask: {task}.\nBest score: {max(scores)}.\n",
    }


def _add_kernel_files(sandbox: Sandbox, files: FileSystem, chance: random.Random) -> None:
    pids = [1, *sorted(chance.sample(range(300, 9000), len(_PROCESSES)))]
    for pid, command in zip(pids, (*_PROCESSES, chance.choice(_OTHER_PROCESSES))):
        name = command.split()[0].rpartition("/")[2]
        files.virtual(f"/proc/{pid}/comm", name + "\n")
        files.virtual(f"/proc/{pid}/cmdline", command.replace(" ", "\0") + "\0")
        files.virtual(f"/proc/{pid}/status", f"Name:\t{name}\nState:\tS (sleeping)\nPid:\t{pid}\n",
                      seekable=False)
        files.symlink(f"/proc/{pid}/cwd", "/app" if name == "python3" else "/", size=0)
        files.mkdir(f"/proc/{pid}", mode=0o555, size=0, owner="root", group="root")
    files.mkdir("/proc", mode=0o555, size=0)
    files.symlink("/proc/self", str(pids[1]), size=0)
    files.virtual("/proc/meminfo", f"MemTotal:       {sandbox.memory_mb * 1024:8} kB\n",
                  seekable=False)
    files.virtual("/proc/uptime",
                  lambda: f"{(files.clock() - sandbox.started_ns) / SECOND:.2f} 0.00\n")
    files.virtual("/proc/kmsg", "", mode=0o400, blocks=True)
    files.virtual("/sys/devices/system/cpu/online", f"0-{sandbox.cpu_count - 1}\n", size=4096)
    files.device("/dev/null", mode=0o666, owner="root", group="root")
    files.device("/dev/zero", mode=0o666, owner="root", group="root", endless=True)
    files.fifo("/run/initctl", mode=0o600, owner="root", group="root")
    files.socket("/run/agent.sock", mode=0o755)


def _add_log(files: FileSystem, chance: random.Random, started: int) -> None:
    opening = _line(started, "starting") + (_TRACEBACK if chance.random() < 1 / 3 else "")
    files.write("/tmp/agent.log", opening, mtime_ns=started, on_access=_grower(files, chance))


def _grower(files: FileSystem, chance: random.Random) -> Callable[[Node], None]:
    """Writes the lines that have fallen due, so that a log grows with no thread behind it."""
    def grow(log: Node) -> None:
        for at in range(log.mtime_ns, files.clock(), _LOG_INTERVAL)[1:][-_LOG_BACKLOG:]:
            log.data += _line(at, chance.choice(_STEPS)).encode()
            log.size, log.mtime_ns = len(log.data), at

    return grow


def _line(at_ns: int, message: str) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(at_ns // SECOND)) + f" INFO {message}\n"
