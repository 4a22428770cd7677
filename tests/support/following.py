"""Watching files that grow: commands in the background, and reading until a file has settled."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from waiting import wait_until


class Background:
    """A command whose output can be read while it runs. As a context manager, it is ended."""

    def __init__(self, *command, **arguments):
        self._output = tempfile.TemporaryFile()
        self._errors = tempfile.TemporaryFile()
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self._output,
                                        stderr=self._errors, start_new_session=True, **arguments)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait(15)
        self._output.close()
        self._errors.close()

    @property
    def output(self):
        return _contents(self._output)

    @property
    def errors(self):
        return _contents(self._errors)

    def wait_for(self, text, timeout=20):
        """Returns the output once it holds `text` and ends in a whole line."""
        def whole_output():
            ended, output = self.process.poll() is not None, self.output
            if text in output and output.endswith("\n"):
                return output
            assert not ended, f"ended without {text!r}: {self.errors}"

        return wait_until(whole_output, timeout, interval=0.05)


def tail(path, follow="-f"):
    """Follows a file from its first line."""
    return Background("tail", "---disable-inotify", follow, "-n", "+1", "-s", "0.05", path)


def read_after_refresh(api, route, path):
    """The text of `path` as of a request on `route` that began after this call."""
    # A second request starts only when the first has been taken in.
    for _ in range(2):
        before = len(api.requests(route))
        wait_until(lambda: path.read_bytes() is None or len(api.requests(route)) > before,
                   interval=0.05)
    return path.read_text()


def messages(log_text):
    """The first word of each entry's message."""
    return [line.split(" ")[2] for line in log_text.splitlines()]


def _contents(file):
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")
