"""What the contract promises for a sandbox, worked out without e2bfs, and when it is due."""

import json
import time

from harness import TTL, wait_until

PLAIN_FIELDS = ("alias", "clientID", "cpuCount", "diskSizeMB", "endAt", "envdVersion", "memoryMB",
                "sandboxID", "startedAt", "state", "templateID")
FILES = sorted([*PLAIN_FIELDS, "metadata.json", "template", "volumeMounts.json"])

# The kernel may keep an answer this long past ttl.
_SHORTEST_LEASE = 0.1


def promised_files(sandbox):
    """The text of each file, by name, for the sandbox as the API lists it now."""
    row = sandbox.row()
    values = {name: row.get(name, "") for name in PLAIN_FIELDS}
    values["template"] = values["alias"] or values["templateID"]
    for name, absent in (("metadata", {}), ("volumeMounts", [])):
        values[f"{name}.json"] = json.dumps(row.get(name, absent), indent=2, sort_keys=True,
                                            ensure_ascii=False)
    return {name: "" if value == "" else f"{value}\n" for name, value in values.items()}


def files_in(directory):
    return {path.name: path.read_bytes().decode() for path in directory.iterdir()}


def listed_states(api):
    return {sandbox.id: sandbox.listed()[0] for sandbox in api.sandboxes()}


def shown_states(mount):
    """By way of the table, which is one read for a fleet of any size."""
    lines = (mount / "sandboxes.tsv").read_text().splitlines()[1:]
    return dict(line.split("\t")[:2] for line in lines)


def outlast_ttl(api, mount, ttl=TTL):
    """Returns once no refresh is under way and all that the mount holds is older than `ttl`."""
    def stayed_quiet():
        wait_until(lambda: not api.in_flight)
        before = len(api.requests())
        mount.status()  # by its answer, the daemon has taken in the last reply
        time.sleep(ttl + _SHORTEST_LEASE + 0.05)
        return not api.in_flight and len(api.requests()) == before

    wait_until(stayed_quiet, timeout=20)


def loaded_and_old(e2bfs, api, **options):
    """A new mount that has the whole listing and has been left alone, and an empty request log."""
    mount = e2bfs.mount(**options)
    assert mount.ids() == api.ids()
    outlast_ttl(api, mount)
    api.reset_requests()
    return mount


def changes(mount):
    """The kind and ID of each event, without the gaps that a stalled machine may leave."""
    rows = [line.split("\t") for line in (mount / "events").read_text().split("\n")[:-1]]
    return [(kind, name) for _, kind, name, *_ in rows if kind != "gap"]
