"""The simulated sandbox proxy: routing, waking, faults and the request log."""

import gzip
import http.client
import json
import time

import pytest

from guest_client import (  # noqa: F401 (fixtures)
    GZIP, eventually, files_fixture, proxy_fixture, sandbox_fixture, visitor_fixture)

NO_ROUTING = {"E2b-Sandbox-Id": None, "E2b-Sandbox-Port": None}


@pytest.mark.parametrize("headers, status", [
    ({"Host": "sandbox.e2b.test"}, 204),
    ({"Host": "49983-{id}.e2b.test", **NO_ROUTING}, 204),
    ({"Host": "49983-iother.e2b.test"}, 502),
    ({"Host": "e2b.test"}, 400),
    (NO_ROUTING, 400),
    ({"E2b-Sandbox-Port": None}, 400),
    ({"E2b-Sandbox-Id": "Bad!"}, 400),
    ({"E2b-Sandbox-Port": "8080"}, 502)])
def test_the_routing_headers_count_only_on_a_shared_host(sandbox, visitor, headers, status):
    headers = {name: value and value.format(id=sandbox.id) for name, value in headers.items()}
    assert visitor.health(headers).status == status


def test_only_a_secure_sandbox_needs_its_token(sandbox, visitor):
    assert visitor.open("/tmp/a", {"X-Access-Token": "wrong"}).status == 401
    sandbox.envd_access_token = ""
    assert visitor.open("/tmp/a", {"X-Access-Token": None}).status == 200


@pytest.mark.parametrize("end", ["pause", "kill"])
def test_paused_and_dead_look_alike(proxy, sandbox, visitor, end):
    getattr(sandbox, end)()
    assert visitor.rpc("Stat", "/tmp/a") == \
        (502, {"sandboxId": sandbox.id, "message": "The sandbox was not found", "code": 502})
    assert b"<html>" in visitor.health({"User-Agent": "Mozilla/5.0"}).read()
    assert proxy.wakeups == 0 and not sandbox.logs


def test_traffic_wakes_a_sandbox_with_auto_resume_but_never_extends_it(proxy, sandbox, visitor):
    sandbox.auto_resume, end = True, sandbox.end_ns
    assert visitor.health().status == 204 and sandbox.end_ns == end
    proxy.before(lambda request: sandbox.pause(), times=1)
    assert visitor.open("/tmp/a").read() == b"0123456789"
    assert (sandbox.state, sandbox.end_ns - sandbox.started_ns) == ("running", 300 * 10**9)
    assert proxy.wakeups == 1 and [request.woke for request in proxy.requests()] == [False, True]


@pytest.mark.parametrize("holder, name, value, status", [
    ("sandbox", "pause_mode", "filesystem", 502), ("sandbox", "envd_access_token", "another", 403),
    ("api", "banned", True, 403), ("api", "blocked", True, 403), ("api", "max_running", 0, 429),
    ("sandbox", "state", "pausing", 409)])
def test_a_refused_wake_up_wakes_nothing(api, proxy, sandbox, visitor, holder, name, value, status):
    sandbox.update(auto_resume=True, state="paused")
    proxy.pause_patience = 0
    setattr({"api": api, "sandbox": sandbox}[holder], name, value)
    assert visitor.health().status == status
    assert proxy.wakeups == 0 and sandbox.state != "running"


def test_a_request_during_a_pause_undoes_it(proxy, sandbox, visitor):
    sandbox.update(auto_resume=True, state="pausing")
    waiting = visitor.ask_for("/tmp/a")
    eventually(proxy.requests)
    sandbox.pause()
    assert (waiting.getresponse().status, sandbox.state, proxy.wakeups) == (200, "running", 1)


def test_a_pause_cuts_a_transfer_even_if_a_resume_follows(proxy, sandbox, files, visitor):
    files.huge("/big", 5 << 30)
    response = visitor.open("/big")
    sandbox.pause()
    sandbox.resume()
    received = sum(map(len, iter(lambda: response.read(1 << 20), b"")))
    assert received == proxy.bytes_sent() < 100 << 20


def test_a_kill_ends_held_and_stalled_requests(proxy, sandbox, visitor):
    proxy.stall(4)
    hold = proxy.hold()
    stalled, held = visitor.open("/tmp/a"), visitor.ask_for("/tmp/a")
    assert stalled.read(4) == b"0123"
    hold.wait()
    sandbox.kill()
    assert json.load(held.getresponse())["message"].endswith("port is not open")
    with pytest.raises(http.client.IncompleteRead):
        stalled.read()


def test_a_stall_lasts_until_its_release_and_delays_no_one_else(proxy, visitor):
    with proxy.stall(4, route="read", file="/tmp/a") as stall:
        response = visitor.open("/tmp/a")
        assert visitor.rpc("Stat", "/tmp/a")[0] == 200
        assert (stall.wait().sent, proxy.in_flight, proxy.peak_concurrency) == (4, 1, 2)
    assert response.read() == b"0123456789"


def test_a_held_request_takes_up_a_connection_until_its_client_leaves(proxy, visitor):
    proxy.connection_limit = 1
    hold, connection = proxy.hold(), visitor.ask_for("/tmp/a")
    hold.wait()
    assert visitor.rpc("Stat", "/")[1]["connectionLimit"] == 1
    connection.close()
    eventually(lambda: proxy.in_flight == 0)
    assert visitor.rpc("Stat", "/")[0] == 200


@pytest.mark.parametrize("kind, fields, status, body", [
    ("short", {"after": 3}, 200, b"012"),
    ("wrong_length", {"size": 2}, 200, b"01"),
    ("raw", {"body": b"lie"}, 200, b"lie"),
    ("verbatim", {"body": b"HTTP/1.0 299 Odd\r\n\r\nlie"}, 299, b"lie"),
    ("edit", {"edit": lambda request, good: type(good)(body=request.file.encode())}, 200,
     b"/tmp/a"),
    (503, {"body": b"busy"}, 503, b"busy")])
def test_a_sandbox_can_lie_in_a_well_formed_reply(proxy, visitor, kind, fields, status, body):
    proxy.fail(kind, times=1, **fields)
    response = visitor.open("/tmp/a")
    assert (response.status, response.read()) == (status, body)
    assert visitor.open("/tmp/a").read() == b"0123456789"


@pytest.mark.parametrize("kind, fields, partial", [
    ("cut", {"after": 3}, b"012"), ("wrong_length", {"size": 11}, b"0123456789")])
def test_a_body_can_end_before_its_length(proxy, visitor, kind, fields, partial):
    proxy.fail(kind, **fields)
    with pytest.raises(http.client.IncompleteRead) as error:
        visitor.open("/tmp/a").read()
    assert error.value.partial == partial


def test_a_short_gzipped_file_looks_complete(proxy, visitor):
    proxy.fail("short", after=3)
    assert gzip.decompress(visitor.open("/tmp/a", GZIP).read()) == b"012"


def test_a_fault_strikes_only_the_requests_chosen(proxy, visitor):
    with proxy.fail("vanished", route="list", file="/tmp"), proxy.fail("reset", route="health"):
        status, error = visitor.rpc("ListDir", "/tmp")
        assert status == 500 and error["message"].startswith("error reading directory /tmp")
        assert visitor.rpc("ListDir", "/")[0] == visitor.rpc("Stat", "/tmp")[0] == 200
        with pytest.raises(ConnectionError):
            visitor.health()
    assert visitor.rpc("ListDir", "/tmp")[0] == 200


def test_a_misspelt_fault_or_route_is_an_error(proxy):
    with pytest.raises(ValueError, match="no fault 'cutt'"):
        proxy.fail("cutt")
    with pytest.raises(ValueError, match="no route 'files'"):
        proxy.requests("files")


def test_the_log_has_each_request_of_a_kept_connection(proxy, sandbox, visitor):
    proxy.latency, began = 0.05, time.monotonic()
    connection = visitor.ask_for("/tmp/a", {"Range": "bytes=2-4"})
    connection.getresponse().read()
    assert time.monotonic() - began >= 0.05
    connection.request("GET", "/health", headers=visitor.headers)
    connection.getresponse().read()

    read, health = proxy.requests()
    assert (read.sandbox_id, read.route, read.file, read.range, read.status, read.sent) == \
        (sandbox.id, "read", "/tmp/a", "bytes=2-4", 206, 3)
    assert read.headers["x-access-token"] == visitor.headers["X-Access-Token"]
    assert health.connection == read.connection and read.ended <= health.started <= health.ended
    assert (proxy.in_flight, proxy.peak_concurrency) == (0, 1)
