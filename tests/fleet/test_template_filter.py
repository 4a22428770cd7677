"""The template option goes by templateID, whichever alias it names or a sandbox shows."""

import os
import time

import pytest

from harness import wait_until
from simulator import MISSING
from simulator.missing import ANSWERS
from trouble import FINAL, error_of, listing_error, refusal, wait_for_health


def ids(sandboxes):
    return sorted(sandbox.id for sandbox in sandboxes)


@pytest.mark.parametrize("name", ["web", "agent", "acme/Agent", "webid"])
def test_any_alias_shows_all_the_sandboxes_of_its_template(api, make_mount, name):
    template = api.catalog.add_template("web", "agent", id="webid")
    ours = [template.add_sandbox(state=state) for state in ("running", "paused") * 80]
    api.populate(running=20, paused=20)
    assert {sandbox.alias for sandbox in ours} == {"web", "agent"}

    assert make_mount(template=name).ids() == ids(ours)
    assert len(api.requests("alias")) == 1


def test_another_template_that_shows_the_same_alias_does_not_pass(api, make_mount):
    ours = api.catalog.add_template("web").add_sandbox()
    api.add_sandbox(alias="web", template_id="someoneelses")

    assert make_mount(template="web").ids() == [ours.id]


@pytest.mark.parametrize("missing", [None, *ANSWERS], ids=str)
def test_the_rows_resolve_a_name_that_the_route_cannot(api, make_mount, missing):
    api.lack_route("alias", missing)
    ours = [api.add_sandbox(alias=alias, template_id="t1") for alias in ("agent", "web", "agent")]
    api.add_sandbox()
    mount = make_mount(template="web")

    assert mount.ids() == ids(ours)
    assert mount.status()["lastError"] is None


def test_one_old_paused_row_resolves_the_name_for_the_whole_first_listing(api, make_mount):
    ours = [api.add_sandbox(alias="agent", template_id="t1", state=state)
            for state in ("running", "paused") * 120]
    ours.append(api.add_sandbox(alias="web", template_id="t1", state="paused", started_at=10**9))
    mount = make_mount(template="web", ttl=600)

    assert mount.ids() == ids(ours)
    assert "created" not in (mount / "events").read_text()


def test_a_later_row_brings_in_the_paused_that_are_left_to_sweeps(api, make_mount):
    api.populate(paused=1300)
    old = api.add_sandbox(alias="agent", template_id="t1", state="paused", started_at=10**9)
    mount = make_mount(template="web", ttl=0)
    assert mount.ids() == [] and mount.status()["sweepPeriod"]

    new = api.add_sandbox(alias="web", template_id="t1")

    assert mount.ids() == ids([old, new])


def test_an_alias_is_followed_to_a_template_that_was_made_again(api, make_mount):
    first = api.catalog.add_template("web")
    old = first.add_sandbox()
    mount = make_mount(template="web")
    assert mount.ids() == [old.id]

    del api.catalog.templates[first.id]
    new = api.catalog.add_template("web").add_sandbox()

    wait_until(lambda: mount.ids() == ids([old, new]))


def test_a_lookup_by_id_waits_for_the_alias_too(api, make_mount):
    api.catalog.add_template("web", "agent", id="t1")
    sandbox = api.add_sandbox(alias="agent", template_id="t1")
    api.fail("delay", route="alias", seconds=0.3)

    assert make_mount(template="web", lazy=True).read(sandbox, "state") == "running\n"


def test_the_first_listing_fails_while_the_alias_route_does(api, e2bfs):
    sandbox = api.catalog.add_template("web").add_sandbox()

    with api.fail(500, route="alias", headers=FINAL):
        assert "alias route" in refusal(e2bfs, "--template=web")
        mount = e2bfs.mount(template="web", lazy=True)
        assert listing_error(mount) == error_of(mount.read, sandbox, "state") == "EIO"
        status = mount.status()
        assert status["health"] == "failing" and "alias route" in status["lastError"]

    assert wait_for_health(mount, "ok")["lastError"] is None
    assert mount.ids() == [sandbox.id]


def test_polling_does_not_hammer_an_alias_route_that_fails(api, make_mount):
    api.fail(500, route="alias", headers=FINAL)
    make_mount(template="web", lazy=True, poll=1)

    time.sleep(1.5)

    assert 1 <= len(api.requests()) <= 3


def test_a_refused_key_is_named_though_the_alias_is_asked_for_first(e2bfs):
    message = refusal(e2bfs, "--template=web", env={"E2B_API_KEY": "e2b_" + "f" * 40})

    assert "rejected the key" in message


def test_a_good_key_is_not_blamed_for_a_401_of_the_alias_route(api, e2bfs):
    api.fail(401, route="alias")

    message = refusal(e2bfs, "--template=web")

    assert "alias route" in message and "has worked" in message


@pytest.mark.parametrize("template_id, directory", [
    ("python3.12", "python3.12"), ("library/python", "library%2Fpython"), ("..", "%2E%2E"),
    ("a b?c#d%2Fé", "a b?c#d%252Fé"),
])
def test_a_template_id_may_be_any_text(api, make_mount, template_id, directory):
    ours = api.add_sandbox(alias=None, template_id=template_id)
    api.add_sandbox(alias=None, template_id="other/python")
    mount = make_mount(template=template_id)

    assert os.listdir(mount / "by-template") == [directory]
    assert mount.ids() == mount.ids(f"by-template/{directory}") == [ours.id]
    assert {request.route for request in api.requests()} <= {"alias", "list"}


@pytest.mark.parametrize("template_id", [MISSING, "", 7], ids=["missing", "empty", "number"])
def test_a_row_without_a_template_id_goes_by_its_own_alias(api, make_mount, template_id):
    ours, _ = [api.add_sandbox(alias=alias, overrides={"templateID": template_id})
               for alias in ("web", "other")]

    assert make_mount(template="web").ids() == [ours.id]
