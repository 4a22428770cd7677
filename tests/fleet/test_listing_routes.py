"""How the listing is fetched: pages, the old route, HTTPS and connections."""

import pytest

from promised import files_in, listed_states, outlast_ttl, promised_files, shown_states


def connections_used(api):
    return {request.connection for request in api.requests()}


@pytest.mark.parametrize("size", [0, 1, 100, 101, 200, 499, 1200, 1201])
def test_every_page_is_listed(api, e2bfs, size):
    api.populate(running=size // 3, paused=size - size // 3)
    mount = e2bfs.mount(ttl=0)

    assert mount.ids() == api.ids()
    assert mount.ids() == api.ids(), "a refresh takes another path than the first listing"
    assert shown_states(mount) == listed_states(api)


def test_a_fleet_that_fits_one_page_costs_one_request(api, e2bfs):
    api.populate(running=60, paused=40)
    mount = e2bfs.mount(ttl=600)

    walk = mount.shell("ls -lR sandboxes* by-* gone && grep -r alice sandboxes* by-*")
    assert walk.returncode == 0
    request, = api.requests()
    assert (request.route, request.headers["x-api-key"]) == ("list", api.key)


def test_each_refresh_of_one_page_costs_one_request(api, e2bfs):
    api.populate(running=60, paused=30)
    mount = e2bfs.mount(ttl=0)
    mount.ids()
    api.add_sandbox()
    api.sandboxes("paused")[-1].resume()
    outlast_ttl(api, mount)
    api.reset_requests()

    assert mount.ids() == api.ids()
    assert len(api.requests()) == 1


def test_api_v1_uses_the_old_route_and_shows_running_sandboxes(api, e2bfs):
    fleet = api.populate(running=150, paused=5)
    mount = e2bfs.mount("-o", "api=v1")

    assert mount.ids() == api.ids("running")
    assert files_in(mount / "sandboxes" / fleet[0].id) == promised_files(fleet[0])
    assert {request.route for request in api.requests()} == {"list_v1"}


def test_with_api_v1_a_sandbox_that_pauses_leaves_the_listing(api, e2bfs):
    pausing, staying = api.populate(running=2)
    mount = e2bfs.mount("-o", "api=v1")
    assert mount.ids() == api.ids()

    pausing.pause()
    outlast_ttl(api, mount)
    assert mount.ids() == [staying.id]


@pytest.mark.parametrize("status", [404, 400])
def test_a_server_without_v2_is_noticed_once(api, e2bfs, status):
    api.lack("v2")
    api.unknown_route_status = status
    api.populate(running=120, paused=5)
    mount = e2bfs.mount(ttl=0)

    for _ in range(3):
        api.add_sandbox()
        assert mount.ids() == api.ids("running")
    assert len(api.requests("list")) == 1
    assert (mount.status()["health"], mount.status()["lastError"]) == ("ok", None)


def test_a_row_without_a_state_is_running(api, e2bfs):
    api.lack("v2", "state")
    listed = api.add_sandbox()
    mount = e2bfs.mount(ttl=600)
    found_by_id = api.add_sandbox()

    assert mount.read(listed, "state") == mount.read(found_by_id, "state") == "running\n"


def test_api_v2_does_not_fall_back(api, e2bfs):
    api.lack("v2")
    result = e2bfs.run("--api=v2", e2bfs.mount_point())

    assert result.returncode == 1 and "route" in result.stderr
    assert not api.requests("list_v1")


def test_a_passing_error_does_not_cause_a_fall_back(api, e2bfs):
    api.populate(running=2, paused=2)
    api.fail(503, times=1)

    assert e2bfs.mount().ids() == api.ids()
    assert not api.requests("list_v1")


@pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "daemonised"])
def test_https_lists_a_fleet_of_many_pages(https_api, certificates, e2bfs, foreground):
    https_api.populate(running=300, paused=600)
    mount = e2bfs.mount(api=https_api, ca_file=certificates.ca_file, foreground=foreground)

    assert mount.ids() == https_api.ids()
    assert mount.status()["apiUrl"].startswith("https://")


@pytest.mark.parametrize("server", ["api", "https_api"])
def test_one_connection_serves_request_after_request(request, certificates, e2bfs, server):
    server = request.getfixturevalue(server)
    server.populate(running=20)
    mount = e2bfs.mount(api=server, ca_file=certificates.ca_file, ttl=0)

    for _ in range(10):
        mount.read(server.add_sandbox(), "state")
        mount.ids()
    assert len(server.requests()) > 10
    assert len(connections_used(server)) <= 2  # a lookup by ID may overlap a refresh


def test_parallel_sweeps_reuse_their_connections(api, e2bfs):
    api.populate(paused=1100)
    api.latency = 0.02
    mount = e2bfs.mount(ttl=0)

    for _ in range(5):
        mount.ids()
    assert len(api.requests()) > 50 and len(connections_used(api)) <= 12


def test_a_connection_that_the_server_closed_is_replaced_unnoticed(api, e2bfs):
    mount = e2bfs.mount(ttl=0)
    mount.ids()
    api.drop_connections()
    api.add_sandbox()

    assert mount.ids() == api.ids()
    assert mount.status()["lastError"] is None


def test_a_stray_404_does_not_hide_the_paused_for_good(api, e2bfs):
    api.populate(running=3, paused=3)
    api.fail(404, route="list", times=1, body=b"<html>Not Found</html>")
    mount = e2bfs.mount(ttl=0)

    assert mount.ids() == api.ids()
    assert mount.status()["api"] == "v2"


def test_a_server_without_v2_cannot_be_mounted_for_the_paused_alone(api, e2bfs):
    api.lack("v2")

    result = e2bfs.run("--state=paused", e2bfs.mount_point())

    assert result.returncode == 1
    assert "no listing route" in result.stderr
