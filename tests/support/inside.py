"""Looking into sandboxes through fs/."""

import json

LONG_TTL = 600


class Inside:
    def __init__(self, api, proxy, runner):
        self.api, self.proxy, self._runner = api, proxy, runner
        self.sandbox = api.add_sandbox()
        self.files = proxy.files(self.sandbox)
        self.mount = None

    def enter(self, **options):
        """Mounts with `files`, and returns the sandbox's fs/."""
        self.mount = self._runner.mount(**{"files": True, "sandbox_url": self.proxy.url, **options})
        return self.fs(self.sandbox)

    def run(self, script, **options):
        """Mounts, and runs a script in the sandbox's fs/."""
        fs = self.enter(**options)
        return self.mount.shell(f"cd {fs} && {script}")

    def fs(self, sandbox):
        return self.mount / "sandboxes" / sandbox.id / "fs"

    def asked(self, route=None, **which):
        """The paths that requests to any sandbox have named, in order."""
        return [request.file for request in self.proxy.requests(route, **which)]

    def lie(self, directory, *entries):
        """From now on, the listing of `directory` has these entries."""
        self.files.mkdir(directory)
        return self.proxy.fail("raw", route="list", file=directory,
                               body=json.dumps({"entries": entries}).encode())


def errno_of(action, *arguments):
    """0 if the action succeeds."""
    try:
        action(*arguments)
    except OSError as error:
        return error.errno
    return 0


def file_entry(name, **fields):
    """A regular file as envd describes it."""
    return {"name": name, "type": "FILE_TYPE_FILE", "permissions": "-rw-r--r--", **fields}


def link_entry(name, target):
    return {"name": name, "permissions": "Lrwxrwxrwx", "symlinkTarget": target}
