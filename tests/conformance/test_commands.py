"""What ctl sends keeps to the OpenAPI document, and the official CLI agrees on each result."""

import pytest

from commanding import COMMANDS, add_target, changes, command
from peers import cli_list, run_cli
from simulator import parse_time

MARK = {"suite": "commands"}


@pytest.fixture
def target(api):
    """Adds a sandbox as add_target() does, and leaves the shared fleet as it was."""
    added = []

    def add(route):
        sandbox, text = add_target(api, route)
        sandbox.metadata = MARK
        added.append(sandbox)
        return sandbox, text

    api.allow_writes = True
    yield add
    api.allow_writes = False
    for sandbox in added:
        sandbox.kill()


@pytest.fixture
def make_mount(e2bfs, prism):
    return lambda: e2bfs.mount(api=prism, ctl="all", metadata="suite=commands", ttl=600, timeout=40)


def seen_by_cli(api, home):
    rows = cli_list(api, home, "-s", "running,paused", "-m", "suite=commands")
    return {name: (row["state"], parse_time(row["endAt"]) // 10**6) for name, row in rows.items()}


def seen_in(mount):
    """With the milliseconds that the CLI keeps."""
    return {name: (mount.read(name, "state").strip(),
                   parse_time(mount.read(name, "endAt").strip()) // 10**6) for name in mount.ids()}


@pytest.mark.parametrize("route", COMMANDS)
def test_a_command_keeps_to_the_document_and_the_cli_sees_its_result(
        api, target, make_mount, tmp_path, route):
    sandbox, text = target(route)
    mount = make_mount()
    before = seen_in(mount)

    assert command(mount, sandbox, text) is None
    assert changes(api) == [route]
    assert before != seen_in(mount) == seen_by_cli(api, tmp_path)


@pytest.mark.parametrize("verb", ["pause", "resume", "kill"])
def test_the_clis_own_command_leaves_the_same_state(api, target, make_mount, tmp_path, verb):
    (ours, text), (theirs, _) = target(verb), target(verb)

    assert command(make_mount(), ours, text) is None
    run_cli(api, tmp_path, "sandbox", verb, theirs.id)
    assert ours.state == theirs.state != COMMANDS[verb][1]
    if verb == "resume":
        assert ours.end_at == pytest.approx(theirs.end_at, abs=60)


@pytest.mark.parametrize("route, text, error", [
    ("resume", "pause", None), ("pause", "resume", None), ("resume", "extend 1m", "EHOSTDOWN")])
def test_a_command_in_the_wrong_state_keeps_to_the_document(target, make_mount, route, text, error):
    sandbox, _ = target(route)
    assert command(make_mount(), sandbox, text) == error
