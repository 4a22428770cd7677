"""The recipes that search logs and follow files."""

import re
import time

from recipes import checks
from simulator.wire import DAY


@checks("One user's errors")
def test_errors_of_one_user_are_found(api, make_mount, terminal, blocks):
    block, = blocks
    fleet = api.populate(running=30, paused=10, log_entries=15)
    expected = [f"by-metadata/user/alice/{sandbox.id}/logs" for sandbox in fleet
                for entry in sandbox.logs if sandbox.metadata["user"] == "alice"
                and entry.level == "error" and entry.at_ns > time.time_ns() - 7 * DAY]

    lines = terminal.run(block, make_mount(ttl=None))

    assert expected and [line.partition(":")[0] for line in lines] == sorted(expected)
    assert all(" ERROR File not found " in line for line in lines)


@checks("Search logs from fish")
def test_fish_finds_the_logs_through_their_directories_or_with_list_live(api, make_mount, blocks):
    by_directory, by_pattern = blocks
    fleet = [api.add_sandbox(metadata={"user": user}) for user in ("alice", "bob", "alice")]
    for sandbox in fleet:
        sandbox.log("trouble", "error")
    plain, listing = make_mount(ttl=None), make_mount(ttl=None, list_live=True)

    def found(mount, block):
        return sorted(line.split("/")[3] for line in mount.shell(block, "fish").stdout.splitlines())

    assert found(plain, by_directory) == found(listing, by_pattern) == sorted(
        sandbox.id for sandbox in fleet[::2])
    assert found(plain, by_pattern) == []


@checks("Follow a log")
def test_several_tails_follow_a_log(each_tail, api, make_mount, terminal, blocks):
    block, = blocks
    sandbox = api.add_sandbox()
    sandbox.log("before")
    mount = make_mount()
    tails = [terminal.start(block, mount, id=sandbox.id) for _ in range(3)]
    for tail in tails:
        tail.wait_for("before")

    sandbox.log("after")

    for tail in tails:
        assert re.fullmatch(r"\S+ INFO before .*\n\S+ INFO after .*\n", tail.wait_for("after"))


@checks("Follow the fleet")
def test_several_tails_follow_the_fleet(each_tail, api, mount, terminal, blocks):
    block, = blocks
    mount.ids()
    sandbox = api.add_sandbox(metadata={"user": "alice"})
    tails = [terminal.start(block, mount) for _ in range(3)]
    for tail in tails:
        tail.wait_for("created")

    sandbox.pause()

    for tail in tails:
        lines = [line for line in tail.wait_for("paused").splitlines() if "\tgap\t" not in line]
        assert [line.split("\t")[1:] for line in lines] == [
            [kind, sandbox.id, "base", '{"user":"alice"}'] for kind in ("created", "paused")]


@checks("Follow all that happens")
def test_short_lived_sandboxes_are_followed_too(each_tail, api, mount, terminal, blocks):
    block, = blocks
    tail = terminal.start(block, mount)
    tail.wait_for("sandboxID")

    with api.fleet.lock:
        brief = [api.add_sandbox() for _ in range(10)]
        for sandbox in brief:
            sandbox.kill()

    lines = tail.wait_for(f"{brief[-1].id}\tkilled").splitlines()[1:]
    assert [line.split("\t")[1:3] for line in lines] == [
        [sandbox.id, event] for event in ("created", "killed") for sandbox in brief]
