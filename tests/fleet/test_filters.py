"""The metadata, state and template options, on servers that honour them and that do not."""

import json
import os
import signal

import pytest

from harness import wait_until

# Each pair would be taken for the other, or refused, with one encoding too few or too many.
AWKWARD_VALUES = ["a b", "a+b", "a&b", "a=b", "a%20b", "a%2520b", "50%", "", "a,b/é?#;\n"]
ALICE = {"user": "alice"}
BASE = {"alias": "base", "template_id": "rki5dems9wqfm4r03t7g"}
DESKTOP = {"alias": "desktop", "template_id": "k0wmnzir0zuzye6dndlw"}


@pytest.fixture(params=["filtering", "ignoring"])
def any_server(request, api):
    if request.param == "ignoring":
        api.lack("filters")
    return api


def ids(sandboxes):
    return sorted(sandbox.id for sandbox in sandboxes)


def is_alices(sandbox):
    return (sandbox.metadata or {}).get("user") == "alice"


@pytest.mark.parametrize("value", AWKWARD_VALUES)
def test_metadata_filter_survives_three_decodings(api, make_mount, value):
    key = "the key+&%41"
    owners = {text: api.add_sandbox(metadata={key: text}) for text in AWKWARD_VALUES}
    api.add_sandbox()

    assert make_mount(metadata=f"{key}={value}").ids() == [owners[value].id]


@pytest.mark.parametrize("decodings", [1, 2, 3])
@pytest.mark.parametrize("value", ["ann@example.com", "a b/é:1,2", "ann+ci@example.com", "a=50%&b"])
def test_metadata_filter_matches_however_often_the_server_decodes(api, make_mount, value,
                                                                  decodings):
    api.metadata_decodings = decodings
    wanted = api.add_sandbox(metadata={"the user": value})
    api.add_sandbox(metadata={"the user": "bob"})

    assert make_mount(metadata=f"the user={value}").ids() == [wanted.id]


@pytest.mark.parametrize("version, route", [("v2", "list"), ("v1", "list_v1")])
def test_server_is_asked_to_filter_by_metadata(api, make_mount, version, route):
    api.populate(running=150)
    wanted = api.add_sandbox(metadata={"a": "1,2", "b": "x y"})

    mount = make_mount("-o", rf"metadata=a=1\,2,metadata=b=x y,api={version}", ttl=60)

    assert mount.ids() == [wanted.id]
    request, = api.requests(route)
    assert "metadata=a%3D1%2C2%26b%3Dx%20y" in request.target


def test_a_pair_that_needs_an_inner_encoding_is_matched_but_not_sent(api, make_mount):
    wanted = api.add_sandbox(metadata={"user": "ann+ci", "env": "prod"})
    api.add_sandbox(metadata={"user": "ann ci", "env": "prod"})

    assert make_mount(metadata=["user=ann+ci", "env=prod"]).ids() == [wanted.id]
    assert {request.query["metadata"] for request in api.requests("list")} == {"env=prod"}


def test_every_metadata_pair_must_match_exactly(any_server, make_mount):
    wanted = [any_server.add_sandbox(metadata={"user": "alice", "job": "7", **more}, state=state)
              for more, state in [({}, "running"), ({"other": "x"}, "paused")]]
    for near_miss in ({"user": "alice"}, {"user": "Alice", "job": "7"}, ["user", "alice"], None,
                      {"User": "alice", "job": "7"}, {"user": "alice\0", "job": "7"},
                      {"user": "alice", "job": "77"}):
        any_server.add_sandbox(metadata=near_miss)

    assert make_mount(metadata=["user=alice", "job=7"]).ids() == ids(wanted)


@pytest.mark.parametrize("state", ["running", "paused"])
def test_state_filter_follows_sandboxes_in_and_out(any_server, make_mount, state):
    fleet = any_server.populate(running=130, paused=130)
    mount = make_mount(state=state, ttl=0)
    assert mount.ids() == any_server.ids(state)
    assert any_server.requests("list")[0].query["state"] == state

    fleet[0].pause()
    fleet[-1].resume()

    assert mount.ids() == any_server.ids(state)


def test_template_filter_takes_an_alias_or_an_id_and_is_not_sent(api, make_mount):
    named = api.add_sandbox(alias="desktop", template_id="t1")
    unnamed = api.add_sandbox(alias=None, template_id="t1", state="paused")
    api.add_sandbox(alias="desktop-2", template_id="t12")

    assert make_mount(template="desktop").ids() == ids([named, unnamed])
    assert make_mount(template="t1").ids() == ids([named, unnamed])
    assert not any("template" in request.query for request in api.requests())


def test_filters_combine_and_hold_in_every_part_of_the_tree(any_server, make_mount):
    fleet = any_server.populate(running=200, paused=100)
    wanted = ids(one for one in fleet
                 if is_alices(one) and one.state == "running" and one.alias == "base")
    mount = make_mount(metadata="user=alice", state="running", template="base", ttl=60)

    assert wanted and mount.ids() == wanted
    for view in "by-state/running", "by-template/base", "by-metadata/user/alice":
        assert mount.ids(view) == wanted
    assert mount.ids("by-state/paused") == []
    assert mount.ids("by-template") + mount.ids("by-metadata/user") == ["base", "alice"]
    assert mount.shell("sed 1d sandboxes.tsv | cut -f1").stdout.split() == wanted
    assert mount.shell("jq -r .sandboxID sandboxes.jsonl").stdout.split() == wanted
    status = mount.status()
    assert (status["sandboxes"], status["skipped"]) == (len(wanted), 0)
    assert all(word in json.dumps(status["filters"]) for word in ("alice", "running", "base"))


@pytest.mark.parametrize("option", [{"metadata": "user=alice"}, {"state": "running"},
                                    {"template": "base"}], ids=lambda option: [*option][0])
def test_filter_holds_for_a_sandbox_asked_for_by_id(api, make_mount, option):
    mount = make_mount(ttl=600, **option)
    assert mount.ids() == []

    passing = api.add_sandbox(metadata=ALICE)
    other = api.add_sandbox(metadata={"user": "bob"}, state="paused", **DESKTOP)

    assert mount.read(passing, "state") == "running\n"
    assert not os.path.lexists(mount / "sandboxes" / other.id)
    assert mount.ids() == [passing.id]
    assert other.id not in (mount / "events").read_text()


def test_snapshot_does_not_take_a_sandbox_out_of_the_running_filter(api, make_mount):
    sandbox = api.add_sandbox(snapshot=(10**18, 10**18))
    mount = make_mount(state="running", ttl=0)
    assert mount.ids() == [sandbox.id]

    sandbox.state = "snapshotting"

    assert mount.ids() == mount.ids("by-state/running") == [sandbox.id]


@pytest.mark.parametrize("option, passes", [
    ({"metadata": "user=alice"}, is_alices),
    ({"state": "running"}, lambda one: one.state == "running"),
    ({"state": "paused"}, lambda one: one.state == "paused"),
    ({"template": "base"}, lambda one: one.alias == "base"),
], ids=["metadata", "running", "paused", "template"])
def test_filter_stays_true_in_a_large_fleet(any_server, make_mount, option, passes):
    fleet = any_server.populate(running=60, paused=1500)
    for sandbox in fleet[10:-10]:
        sandbox.update(metadata=ALICE, **BASE)
    mount = make_mount(**option)

    def is_true():
        return mount.ids() == ids(filter(passes, any_server.sandboxes()))

    assert is_true()
    oldest_running = min(fleet[10:60], key=lambda one: one.started_ns)
    oldest_paused = min(fleet[60:-10], key=lambda one: one.started_ns)
    oldest_running.pause()
    oldest_paused.resume()
    next(one for one in fleet[10:60] if one.state == "running").kill()
    any_server.add_sandbox(metadata=ALICE)
    any_server.add_sandbox(metadata={"user": "bob"}, **DESKTOP)
    any_server.add_sandbox(metadata=ALICE).pause()

    # Well inside the period of a full sweep, so this is the work of a refresh.
    wait_until(is_true, timeout=8, interval=0.1)


@pytest.mark.parametrize("option", [{"metadata": "user=alice"}, {"state": "paused"},
                                    {"template": "base"}], ids=lambda option: [*option][0])
def test_filtered_large_fleet_refreshes_cheaply_and_sweeps_for_deletions(api, make_mount, option):
    fleet = api.populate(running=20, paused=2500)
    for sandbox in fleet[::3] + fleet[1::3]:
        sandbox.update(metadata=ALICE, **BASE)
    mount = make_mount(ttl=0, **option)
    oldest = min(map(api.fleet.get, mount.ids()), key=lambda one: one.started_ns)
    api.reset_requests()

    new = api.add_sandbox(metadata=ALICE)
    new.pause()
    assert new.id in mount.ids()
    assert len(api.requests()) <= 5

    oldest.kill()
    mount.signal(signal.SIGUSR1)
    wait_until(lambda: oldest.id not in mount.ids(), interval=0.1)


def test_sandbox_whose_alias_changes_stays_in_the_template_filter(api, make_mount):
    sandbox = api.add_sandbox(alias="desktop")
    mount = make_mount(template="desktop", ttl=0)
    assert mount.ids() == [sandbox.id]

    sandbox.update(alias="other", state="paused")

    assert mount.ids() == mount.ids("by-template/other") == [sandbox.id]
