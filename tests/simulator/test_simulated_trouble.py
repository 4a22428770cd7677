"""Faults, hooks, the request log and the separate process do what other tests rely on."""

import gzip
import http.client
import json
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from certificates import make_certificates
from harness import ROOT, wait_until
from simulator import Simulator, demo
from simulator.fleet import Fleet


def test_a_fault_strikes_the_chosen_requests_only(api, client):
    api.populate(running=2)
    token = client.get(limit=1).headers["X-Next-Token"]
    fault = api.fail(429, headers={"Retry-After": 3}, route="list", page=2, skip=1, times=1)

    answers = [client.get(), *(client.get(nextToken=token) for _ in range(3))]
    assert [answer.status for answer in answers] == [200, 200, 429, 200]
    assert answers[2].headers["Retry-After"] == "3" and fault.hits == 1


@pytest.mark.parametrize("kind", ["html", "cut_off", "trailing_junk", "raw"])
def test_a_spoilt_body_comes_with_200_and_is_not_json(api, client, kind):
    with api.fail(kind):
        answer = client.get()
    assert answer.status == 200
    with pytest.raises(ValueError):
        answer.json
    assert client.get().json == []


@pytest.mark.parametrize("kind, error", [
    ("reset", ConnectionResetError), ("hang_up", http.client.IncompleteRead),
    ("silence", socket.timeout)])
def test_a_broken_connection(api, client, kind, error):
    api.fail(kind)
    client.connection.timeout = 0.5 if kind == "silence" else 5
    with pytest.raises(error):
        client.get()
    client.connection.close()
    wait_until(lambda: api.in_flight == 0)


def test_an_object_a_redirect_and_a_repeating_token(api, client):
    api.fail("object", times=1)
    api.fail("redirect", times=1)
    api.fail("repeating_token")

    assert isinstance(client.get().json, dict)
    assert client.get().headers["Location"] == "/redirected"
    token = client.get().headers["X-Next-Token"]
    again = client.get(nextToken=token)
    assert (again.status, again.headers["X-Next-Token"]) == (200, token)


@pytest.mark.parametrize("announce", [False, True])
def test_a_huge_body_has_the_size_asked_for(api, client, announce):
    api.fail("huge", size=3_000_000, announce=announce)
    answer = client.get()
    assert (len(answer.body), answer.json) == (3_000_000, [])
    assert ("Content-Length" in answer.headers) == announce


def test_listening_stops_and_resumes_on_the_same_port(api, client, connect):
    client.get()
    api.stop_listening()
    with pytest.raises(ConnectionError):
        client.get()
    with pytest.raises(ConnectionRefusedError):
        connect().get()
    api.listen()
    assert connect().get().status == 200


def test_only_open_connections_go_silent(api, client, connect):
    client.get()
    api.silence_open_connections()
    client.connection.sock.settimeout(0.2)
    with pytest.raises(socket.timeout):
        client.get()
    assert connect().get().status == 200


def test_an_idle_connection_answers_408_and_closes(api, client, connect):
    client.get()
    api.time_out_open_connections()
    assert connect().get().status == 200
    assert [client.get().status, client.get().status] == [408, 200]
    assert len({request.connection for request in api.requests()}) == 3


def test_replies_are_gzipped_for_a_client_that_asks(api, client):
    api.populate(running=3)
    asking = {"X-API-Key": api.key, "Accept-Encoding": "deflate, gzip"}
    plain = client.get(headers=asking).body
    api.gzip = True

    packed = client.get(headers=asking)
    assert (packed.headers["Content-Encoding"], gzip.decompress(packed.body)) == ("gzip", plain)
    assert client.get().body == plain

    api.fail("huge", size=3_000_000, announce=True)
    packed = client.get(headers=asking)
    assert len(packed.body) < 30_000 and len(gzip.decompress(packed.body)) == 3_000_000


@pytest.mark.parametrize("stale, rows", [(True, 0), (False, 1)])
def test_a_held_request_blocks_no_other(api, connect, stale, rows):
    with ThreadPoolExecutor() as pool:
        with api.hold(stale, route="list") as hold:
            held = pool.submit(connect().get)
            hold.wait()
            api.add_sandbox()
            assert len(connect().get().json) == 1 and not held.done()
        assert len(held.result().json) == rows
    assert api.peak_concurrency == 2


def test_the_log_records_each_request(api, client):
    api.latency = 0.05
    client.get(limit=5)
    client.get("/sandboxes/ia", method="DELETE")

    first, second = api.requests()
    assert (first.route, first.query, first.status) == ("list", {"limit": "5"}, 200)
    assert first.headers["x-api-key"] == api.key and first.ended - first.started >= 0.05
    assert first.connection == second.connection and api.peak_concurrency == 1
    api.reset_requests()
    assert (api.requests(), api.refused_writes, second.status) == ([], [second], 405)


def test_https_below_a_prefix(tmp_path):
    files = make_certificates(tmp_path)
    with Simulator(prefix="/e2b/", cert_file=files.cert_file, key_file=files.key_file) as api:
        def status(path, ca_file):
            context = ssl.create_default_context(cafile=ca_file)
            connection = http.client.HTTPSConnection("127.0.0.1", api.port, context=context)
            connection.request("GET", path, headers={"Connection": "close"})
            return connection.getresponse().status

        with pytest.raises(ssl.SSLCertVerificationError):
            status("/e2b/health", None)
        assert status("/e2b/health", files.ca_file) == 204
        assert status("/health", files.ca_file) == 404


def test_the_demo_fleet_lives_and_keeps_its_size():
    fleet = Fleet(seed=0)
    demo.start(fleet)
    states, changes = {one: one.state for one in fleet.walk()}, set()
    for _ in range(3000):
        fleet.clock_skew += 1
        demo.step(fleet)
        now = {one: one.state for one in [*states, *fleet.walk()]}
        changes |= {(states.get(one), state) for one, state in now.items()}
        states = now
        assert 18 <= fleet.count("running") + fleet.count("paused") <= 35

    assert changes >= {(None, "running"), ("running", "paused"), ("paused", "running"),
                       ("running", "gone")}
    assert any(one.end_at < time.time() - 7 * 86400 for one in fleet.walk(["paused"]))


def test_a_separate_process_is_steered_over_http():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [sys.executable, ROOT / "scripts/simulator", "--running=3", "--paused=2", "--files"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url, sandbox_url = (process.stdout.readline().strip() for _ in range(2))

            def control(name, **arguments):
                return json.load(opener.open(f"{url}/_sim/{name}", json.dumps(arguments).encode()))

            control("sandbox", id=control("add"), action="pause")
            control("churn", count=10)
            control("fail", kind=503, times=1)
            with pytest.raises(urllib.error.HTTPError, match="503"):
                opener.open(f"{url}/health")
            stats = control("stats")
            assert (stats["running"], stats["paused"], stats["routes"]) == (3, 3, {"health": 1})
            assert [request["status"] for request in control("requests")] == [503]
            routing = {"E2b-Sandbox-Id": control("add", envd_access_token=""),
                       "E2b-Sandbox-Port": "49983"}
            log = urllib.request.Request(f"{sandbox_url}/files?path=/tmp/agent.log", None, routing)
            assert b"starting" in opener.open(log).read()
            control("set", allow_writes=True, clock_skew=60)
            control("limit", list=1)
            control("reset")
            assert control("stats")["requests"] == 0
        finally:
            process.terminate()
    assert process.returncode == 0
