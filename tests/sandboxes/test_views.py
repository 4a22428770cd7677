"""by-state, by-template and by-metadata: symlinks into sandboxes/, under names that are safe."""

import os
import re
import stat
from collections import defaultdict

import pytest

from harness import wait_until
from simulator.wire import Raw

NAMES = {
    "a/b": "a%2Fb",
    "/": "%2F",
    "../../sandboxes": "..%2F..%2Fsandboxes",
    ".": "%2E",
    "..": "%2E%2E",
    "...": "...",
    ".git": ".git",
    "": "%",
    "%": "%25",
    "a%2Fb": "a%252Fb",
    "%2E": "%252E",
    "two\nlines": "two%0Alines",
    "tab\t": "tab%09",
    "nul": "nul",
    "nul\0": "nul%00",
    "nul\0more": "nul%00more",
    "\x1b[2J": "%1B[2J",
    "del\x7f": "del%7F",
    "csi\x9b": "csi%C2%9B",
    "back\\slash": "back\\slash",
    "-rf * ?": "-rf * ?",
    "User": "User",
    "user": "user",
    "żółć 日本 🙂": "żółć 日本 🙂",
    "x" * 255: "x" * 255,
}
LONG_TEXTS = ["x" * 256, "x" * 10_000, "x" * 9_999 + "y", "/" * 86, "a" + "/" * 10_000,
              "ab" + "/" * 10_000, "日" * 4_000, "a" + "日" * 4_000, "ab" + "🙂" * 3_000]


def groups(mount, view):
    return {name: mount.ids(f"{view}/{name}") for name in mount.ids(view)}


def grouped(sandboxes, name_of):
    found = defaultdict(list)
    for sandbox in sandboxes:
        found[name_of(sandbox)].append(sandbox.id)
    return {name: sorted(ids) for name, ids in found.items()}


def test_views_group_the_whole_fleet(api, make_mount):
    fleet = api.populate(running=130, paused=90)
    mount = make_mount(ttl=60)

    assert groups(mount, "by-state") == grouped(fleet, lambda one: one.state)
    assert groups(mount, "by-template") == grouped(fleet, lambda one: one.alias or one.template_id)
    assert mount.ids("by-metadata") == ["job", "user"]
    for key in "job", "user":
        assert groups(mount, f"by-metadata/{key}") == grouped(fleet, lambda one: one.metadata[key])


def test_empty_fleet_has_both_states_and_no_other_group(mount):
    assert groups(mount, "by-state") == {"paused": [], "running": []}
    assert mount.ids("by-template") == mount.ids("by-metadata") == []


@pytest.mark.parametrize("group", ["by-state/running", "by-template/base", "by-metadata/k/v"])
def test_member_is_a_relative_symlink_dated_at_its_start(api, make_mount, group):
    sandbox = api.add_sandbox(metadata={"k": "v"}, started_at=1_700_000_000.25)
    mount = make_mount()
    link = mount / group / sandbox.id
    target = "../" * (group.count("/") + 1) + f"sandboxes/{sandbox.id}"

    assert os.readlink(link) == target
    assert link.lstat().st_size == len(target)
    assert link.lstat().st_mtime == 1_700_000_000.25
    assert (link / "sandboxID").read_text() == sandbox.id + "\n"
    assert (mount / group).stat().st_mode == stat.S_IFDIR | 0o555
    assert [entry.is_symlink() for entry in os.scandir(mount / group)] == [True]


@pytest.mark.parametrize("command", [
    "cp -a by-* {to}", "rsync -aH by-* {to}", "tar -cf - by-* | tar -xf - -C {to}"])
def test_copy_of_the_views_has_every_link(api, make_mount, tmp_path, command):
    sandbox = api.add_sandbox(metadata={"user": "alice", "job": "build"})
    copy = tmp_path / "copy"
    copy.mkdir()

    assert make_mount().shell(command.format(to=copy)).returncode == 0

    assert {str(link.parent.relative_to(copy)): os.readlink(link)
            for link in copy.rglob("*") if link.is_symlink()} == {
        "by-state/running": f"../../sandboxes/{sandbox.id}",
        "by-template/base": f"../../sandboxes/{sandbox.id}",
        "by-metadata/user/alice": f"../../../sandboxes/{sandbox.id}",
        "by-metadata/job/build": f"../../../sandboxes/{sandbox.id}"}


def test_link_that_left_one_view_is_not_kept_alive_by_another(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    leaving, staying = (mount / group / sandbox.id
                        for group in ("by-state/running", "by-template/base"))
    assert leaving.is_symlink() and staying.is_symlink()

    sandbox.pause()

    wait_until(lambda: staying.is_symlink() and not leaving.is_symlink())


def test_group_resolves_only_its_own_members(api, make_mount):
    sandbox = api.add_sandbox(metadata={"user": "alice"})
    api.add_sandbox(state="paused", alias="other", metadata={"user": "bob", "job": "alice"})
    mount = make_mount()

    for path in ("by-state/paused", "by-template/other", "by-metadata/user/bob",
                 "by-metadata/job/alice", "by-metadata/user", "by-state"):
        with pytest.raises(FileNotFoundError):
            (mount / path / sandbox.id).lstat()
    for path in "by-state/asleep", "by-template/bas", "by-metadata/User", "by-metadata/job/bob":
        with pytest.raises(FileNotFoundError):
            (mount / path).lstat()


def test_each_readdir_of_a_view_is_fresh(api, make_mount):
    first = api.add_sandbox(metadata={"user": "alice"})
    mount = make_mount(ttl=0)
    assert mount.ids("by-state/running") == [first.id]

    first.pause()
    assert mount.ids("by-state/paused") == [first.id]
    assert mount.ids("by-state/running") == []
    second = api.add_sandbox(metadata={"user": "alice"})
    assert mount.ids("by-metadata/user/alice") == sorted([first.id, second.id])
    api.add_sandbox(metadata={"user": "bob"})
    assert mount.ids("by-metadata/user") == ["alice", "bob"]
    api.add_sandbox(metadata={"team": "red"})
    assert mount.ids("by-metadata") == ["team", "user"]
    api.add_sandbox(alias="desktop")
    assert mount.ids("by-template") == ["base", "desktop"]


def test_path_through_a_view_is_fresh_without_any_readdir(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    assert os.path.lexists(mount / "by-state/running" / sandbox.id)

    sandbox.pause()
    api.add_sandbox(alias="desktop")

    wait_until(lambda: not os.path.lexists(mount / "by-state/running" / sandbox.id))
    assert (mount / "by-state/paused" / sandbox.id / "state").read_text() == "paused\n"
    wait_until((mount / "by-template/desktop").is_dir)


def test_sandbox_created_a_moment_ago_resolves_in_its_views(api, make_mount):
    api.add_sandbox(metadata={"user": "alice"})
    mount = make_mount(ttl=600)
    assert len(mount.ids("by-metadata/user/alice")) == 1

    for group in "by-state/running", "by-template/base", "by-metadata/user/alice":
        new = api.add_sandbox(metadata={"user": "alice"})
        assert (mount / group / new.id / "state").read_text() == "running\n"


def test_group_goes_with_its_last_member_and_can_come_back(api, make_mount):
    fields = {"alias": "desktop", "metadata": {"user": "alice"}}
    first = api.add_sandbox(**fields)
    mount = make_mount()
    assert mount.ids("by-metadata/user/alice") == mount.ids("by-template/desktop") == [first.id]

    first.kill()
    wait_until(lambda: mount.ids("by-metadata") == mount.ids("by-template") == [])
    wait_until(lambda: not (mount / "by-metadata/user").exists())

    second = api.add_sandbox(**fields)
    wait_until(lambda: mount.ids("by-metadata/user/alice") == [second.id],
               ignoring=FileNotFoundError)


def test_sandbox_moves_when_its_alias_changes(api, make_mount):
    sandbox = api.add_sandbox(alias="first")
    mount = make_mount(ttl=0)
    assert groups(mount, "by-template") == {"first": [sandbox.id]}

    sandbox.alias = None

    assert groups(mount, "by-template") == {sandbox.template_id: [sandbox.id]}


def test_open_view_lists_each_member_once_while_the_fleet_changes(api, make_mount):
    api.populate(running=400)
    mount = make_mount(ttl=0)
    at_opening = api.ids()

    with os.scandir(mount / "by-state/running") as entries:
        names = [next(entries).name]
        api.churn(10)
        assert mount.ids("by-state/running") == api.ids()
        names += [entry.name for entry in entries]

    assert sorted(names) == at_opening


def test_any_metadata_gives_a_distinct_usable_name(api, make_mount):
    owners = {name: api.add_sandbox(metadata={text: text}) for text, name in NAMES.items()}
    mount = make_mount(ttl=60)

    # By name first, so that no readdir has told the kernel the answer.
    for name, sandbox in owners.items():
        assert (mount / "by-metadata" / name / name / sandbox.id / "state").is_file(), name
    assert mount.ids("by-metadata") == sorted(NAMES.values())
    for name, sandbox in owners.items():
        assert groups(mount, f"by-metadata/{name}") == {name: [sandbox.id]}


def test_any_alias_gives_a_distinct_usable_name(api, make_mount):
    owners = {name: [api.add_sandbox(alias=text).id] for text, name in NAMES.items() if text}

    assert groups(make_mount(ttl=60), "by-template") == owners


def test_each_text_has_only_one_spelling(api, make_mount):
    api.add_sandbox(metadata={"a/b": "v", "plain": "v"})
    mount = make_mount()

    assert (mount / "by-metadata/a%2Fb").is_dir()
    for name in "a%2fb", "%70lain", "plain%", "plain%00", "%", "%zz", os.fsdecode(b"\xff"):
        assert not os.path.lexists(mount / "by-metadata" / name), name


def test_long_text_is_cut_to_a_distinct_name_that_ends_in_a_hash(api, make_mount):
    owners = [api.add_sandbox(metadata={text: text}).id for text in LONG_TEXTS]
    mount, other_mount = make_mount(ttl=60), make_mount(ttl=60)
    names = mount.ids("by-metadata")

    members = []
    for name in names:
        assert 240 <= len(name.encode()) <= 255
        assert re.fullmatch(r"([^%]|%2F)+%~[0-9a-fA-F]{16}", name)
        members += other_mount.ids(f"by-metadata/{name}/{name}")
    assert sorted(members) == sorted(owners)


def test_text_that_imitates_a_cut_name_gets_a_name_of_its_own(api, make_mount):
    long = api.add_sandbox(metadata={"k": "x" * 10_000})
    mount = make_mount(ttl=0)
    name, = mount.ids("by-metadata/k")

    api.add_sandbox(metadata={"k": name})

    assert len(mount.ids("by-metadata/k")) == 2
    assert mount.ids(f"by-metadata/k/{name}") == [long.id]


def test_odd_metadata_harms_no_view(api, make_mount):
    for no_object in ["user"], "user", 7, True, Raw(b"null"):
        api.add_sandbox(overrides={"metadata": no_object})
    odd = api.add_sandbox(overrides={"metadata": Raw(
        b'{"twice":"first","twice":"last","bad":"\xff\\ud800","number":7,"nested":{"a":"/"}}')})
    mount = make_mount()

    assert {key: groups(mount, f"by-metadata/{key}") for key in mount.ids("by-metadata")} == {
        "twice": {"last": [odd.id]},
        "bad": {"\ufffd\ufffd": [odd.id]},
        "number": {"7": [odd.id]},
        "nested": {'{"a":"%2F"}': [odd.id]},
    }
    assert mount.ids("by-state/running") == api.ids()
