"""Programs that others wrote: the official CLI, and Prism as a validating proxy."""

import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from harness import wait_until

# Prism marks a breach of the document as a violation, and an unknown route or a refusal of its
# own as an error.
_COMPLAINT = re.compile(r"violation|✖|⚠|terminated with error", re.IGNORECASE)

# E2B describes these only in its prose documentation. Prism lets anything pass on them.
UNDOCUMENTED_PATHS = ("/events/sandboxes", "/events/sandboxes/{sandboxID}")


def _with_undocumented_paths(document):
    anything = json.dumps({"get": {"responses": {"default": {"description": "Not checked."}}}})
    added = "".join(f"  {path}: {anything}\n" for path in UNDOCUMENTED_PATHS
                    if f"\n  {path}:" not in document)
    return document.replace("\npaths:\n", f"\npaths:\n{added}", 1)


def _tool(name):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], \
        "these tests must have no network but loopback; run scripts/conformance"
    return Path(os.environ["CONFORMANCE_TOOLS"], name)


def run_cli(api, home, *arguments):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "NO_COLOR": "1",
           "NO_UPDATE_NOTIFIER": "1", "E2B_API_URL": api.url, "E2B_API_KEY": api.key}
    result = subprocess.run([_tool("e2b"), *arguments], env=env, cwd=home, text=True, timeout=40,
                            stdin=subprocess.DEVNULL, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cli_list(api, home, *arguments):
    """The CLI's rows by ID."""
    rows = json.loads(run_cli(api, home, "sandbox", "list", "-l", "0", "-f", "json", *arguments))
    by_id = {row["sandboxId"]: row for row in rows}
    assert len(by_id) == len(rows)
    return by_id


class Prism:
    """Stands in front of `api`, and checks each request and reply against the document."""

    def __init__(self, api, directory):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = api.key
        self._log = directory / "prism.log"
        document = directory / "openapi.yml"
        document.write_text(
            _with_undocumented_paths(Path(os.environ["CONFORMANCE_OPENAPI"]).read_text()))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [_tool("prism"), "proxy", "--errors", "--host=127.0.0.1", f"--port={self.port}",
                 document, api.url],
                env={"PATH": os.environ["PATH"], "HOME": str(directory), "NO_COLOR": "1"},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._read_up_to = 0

    def wait_until_ready(self):
        wait_until(lambda: self._process.poll() is not None or "is listening" in self._text(), 50)
        assert self._process.poll() is None, self._text()
        self._read_up_to = len(self._text())

    def close(self):
        self._process.kill()
        self._process.wait()

    def get(self, target, headers=None):
        """Returns the status and the headers."""
        headers = {"X-API-Key": self.key} if headers is None else headers
        try:
            reply = urllib.request.urlopen(urllib.request.Request(self.url + target, None, headers))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            reply.read()
            return reply.status, reply.headers

    def check(self):
        """Fails if anything since the last check broke the document."""
        # The log is written in order, so all before this request is in it once this one is.
        seen = self._text().count("get /health")
        self.get("/health")
        wait_until(lambda: self._text().count("get /health") > seen)
        text = self._text()
        new, self._read_up_to = text[self._read_up_to:], len(text)
        complaints = [line for line in new.splitlines() if _COMPLAINT.search(line)]
        assert not complaints, "Prism objects:\n" + "\n".join(complaints)

    def _text(self):
        return self._log.read_text(errors="replace")
