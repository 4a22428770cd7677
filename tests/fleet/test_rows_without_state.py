"""Where rows have no state, a sandbox has the state whose list has returned it."""

import json

import pytest

from promised import changes, listed_states, shown_states
from simulator import MISSING

SIZES = pytest.mark.parametrize("running, paused", [(4, 4), (120, 130), (4, 1250)],
                                ids=["one page", "pages", "swept"])


def strip_details_of_state(api):
    for sandbox in api.sandboxes():
        sandbox.overrides = {"state": MISSING}


@SIZES
@pytest.mark.parametrize("details", ["with state", "without"])
def test_states_are_true_through_every_change(api, e2bfs, running, paused, details):
    api.lack("state")
    fleet = api.populate(running=running, paused=paused)
    if details == "without":
        strip_details_of_state(api)
    mount = e2bfs.mount(ttl=0)
    assert shown_states(mount) == listed_states(api)

    fleet[0].pause()
    fleet[1].kill()
    fleet[-1].resume()
    new = api.add_sandbox(state="paused")

    assert mount.ids("by-state/paused") == api.ids("paused")
    assert mount.ids("by-state/running") == api.ids("running")
    assert sorted(changes(mount)) == [("created", new.id), ("gone", fleet[1].id),
                                      ("paused", fleet[0].id), ("resumed", fleet[-1].id)]
    rows = map(json.loads, (mount / "sandboxes.jsonl").read_text().splitlines())
    assert {row["sandboxID"]: row["state"] for row in rows} == listed_states(api)


@pytest.mark.parametrize("size", [4, 130])
@pytest.mark.parametrize("state", ["running", "paused"])
def test_the_state_filter_holds(api, e2bfs, size, state):
    api.lack("state")
    fleet = api.populate(running=size, paused=size)
    strip_details_of_state(api)
    mount = e2bfs.mount(ttl=0, state=state)
    assert mount.ids() == api.ids(state)

    fleet[0].pause()
    fleet[-1].resume()

    assert mount.ids() == api.ids(state)


@pytest.mark.parametrize("size", [4, 130])
def test_one_that_both_lists_return_is_running(api, e2bfs, size):
    api.lack("state", "state_filter")
    killed, *_ = api.populate(running=size)
    mount, of_paused = e2bfs.mount(ttl=0), e2bfs.mount(ttl=0, state="paused")
    assert mount.ids("by-state/running") == api.ids() and of_paused.ids() == []

    killed.kill()
    new = api.add_sandbox()

    assert mount.ids() == mount.ids("by-state/running") == api.ids()
    assert sorted(changes(mount)) == [("created", new.id), ("gone", killed.id)]
    assert of_paused.ids() == changes(of_paused) == []


def test_a_refresh_of_a_small_fleet_costs_one_request_for_each_state(api, e2bfs):
    api.lack("state")
    api.populate(running=3, paused=3)
    mount = e2bfs.mount(ttl=0)
    mount.ids()
    api.reset_requests()

    mount.ids()

    assert [request.query["state"] for request in api.requests()] == ["paused", "running"]


@pytest.mark.parametrize("size", [2, 130])
@pytest.mark.parametrize("lacking", [(), ("state",), ("state", "state_filter")], ids=str)
def test_a_bad_row_counts_once(api, e2bfs, size, lacking):
    api.lack(*lacking)
    api.populate(running=size, paused=size)
    for state in "running", "paused":
        api.add_sandbox(raw_row=b"{}", state=state)
    mount = e2bfs.mount(ttl=0)

    for _ in range(2):
        assert len(mount.ids()) == 2 * size
        assert mount.status()["skipped"] == 2
