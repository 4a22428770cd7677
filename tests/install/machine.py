"""A private copy of this system, to install into and mount on as several users."""

import json
import os
import shlex
import subprocess

from harness import wait_until

USERS = {"root": 0, "alice": 61001, "bob": 61002}
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Process 1 of the new namespaces. Every write lands on the tmpfs, and ends with it.
_INIT = r"""
mount -t tmpfs -o mode=755 tmpfs /run
for name in etc usr var; do
    mkdir -p /run/overlay/$name/{upper,work}
    mount -t overlay overlay /$name \
        -o lowerdir=/$name,upperdir=/run/overlay/$name/upper,workdir=/run/overlay/$name/work
done
mknod -m 666 /run/fuse c 10 229
mount --bind /run/fuse /dev/fuse
mkdir -m 1777 /run/sanitizer
rm -f /etc/{fstab,fuse.conf,nsswitch.conf} /etc/dpkg/dpkg.cfg.d/* /usr{,/local}/bin/e2bfs
touch /etc/{fstab,fuse.conf}
# With no DNS, the real service is out of reach whatever a test forgets.
printf '%s: files\n' passwd group hosts >/etc/nsswitch.conf
echo ready
cat
exit
"""


def home(user):
    return f"/run/home/{user}"


class Machine:
    """Mount and PID namespaces of its own, sharing loopback with `api`."""

    def __init__(self, api):
        assert os.geteuid() == 0, "these tests need root; run scripts/test-install"
        self.api = api
        self._init = subprocess.Popen(
            ["unshare", "--mount", "--propagation", "private", "--pid", "--fork", "--kill-child",
             "--mount-proc", "bash", "-ec", _INIT],
            env={"PATH": PATH}, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._init.stdout.readline() == "ready\n", "could not set up the namespaces"
        for user, uid in USERS.items():
            self.sh(f"install -d -o {uid} -g {uid} {home(user)}")
            if uid:
                self.sh(f"echo {user}:x:{uid}:{uid}::{home(user)}:/bin/sh >>/etc/passwd\n"
                        f"echo {user}:x:{uid}: >>/etc/group")

    def close(self):
        """Ends every process and mount with process 1."""
        self._init.communicate(timeout=30)

    def command(self, script, user="root", env=None, wrapper=()):
        """The arguments that run `script` in the user's home. In `env`, None removes a variable.

        `wrapper` runs inside, but still as root.
        """
        sanitizer = "log_path=/run/sanitizer/report"
        variables = {
            "PATH": PATH, "HOME": home(user), "LC_ALL": "C.UTF-8",
            "E2B_API_URL": self.api.url, "E2B_API_KEY": self.api.key,
            "ASAN_OPTIONS": sanitizer, "UBSAN_OPTIONS": sanitizer, **(env or {})}
        namespaces = f"/proc/{self._init.pid}/ns"
        return ["nsenter", f"--mount={namespaces}/mnt", f"--pid={namespaces}/pid_for_children",
                *wrapper,
                "setpriv", f"--reuid={USERS[user]}", f"--regid={USERS[user]}", "--clear-groups",
                "env", "-i", *(f"{name}={value}" for name, value in variables.items() if value),
                "bash", "-euc", f"cd {home(user)} 2>/dev/null || cd /\n{script}"]

    def attempt(self, script, user="root", env=None, timeout=40):
        """Returns the CompletedProcess, with text."""
        return subprocess.run(self.command(script, user, env), stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=timeout)

    def sh(self, script, user="root", env=None, timeout=40):
        """Returns the output of a script that must succeed."""
        __tracebackhide__ = True
        result = self.attempt(script, user, env, timeout)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout

    def write(self, path, text, user="root"):
        self.sh(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}", user)

    def mounts(self, path):
        """The rows of the mount table for `path`, each as source, type and a list of options."""
        rows = (line.split() for line in self.sh("cat /proc/self/mounts").splitlines())
        return [(row[0], row[2], row[3].split(",")) for row in rows if row[1] == path]

    def ids(self, path, user="root"):
        return self.sh(f"ls {path}/sandboxes | LC_ALL=C sort", user).split()

    def status(self, path, user="root"):
        return json.loads(self.sh(f"cat {path}/status.json", user))

    def daemons(self):
        """The IDs of the living e2bfs processes, as seen inside."""
        return self.attempt("pgrep -x -r D,R,S,T,t e2bfs").stdout.split()

    def crash(self, path, user="root"):
        """kill -9 for the daemon behind `path`."""
        pid = self.status(path, user)["pid"]
        self.sh(f"kill -9 {pid}")
        wait_until(lambda: str(pid) not in self.daemons())
