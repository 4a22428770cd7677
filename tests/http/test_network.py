"""The way to the API: name lookups, connections that die, certificates and proxies."""

import base64
import os
import resource
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from certificates import make_certificates
from harness import is_mounted, wait_until
from preload import build_library
from proxy import Proxy
from trouble import (error_of, keep_trying, listing_error, refusal, seconds_for, wait_for_error,
                     wait_for_health)


@pytest.fixture(scope="session")
def resolver_library(tmp_path_factory):
    return build_library("gated_resolver", tmp_path_factory)


@pytest.fixture
def resolver(api, e2bfs, tmp_path, resolver_library):
    """Its `env` gives the simulator a host name; its files steer gated_resolver.c."""
    files = {name: tmp_path / name for name in ("asked", "hangs", "fails")}
    env = {f"RESOLVER_{name.upper()}": path for name, path in files.items()}
    env.update(LD_PRELOAD=resolver_library, E2B_API_URL=f"http://api.e2bfs.test:{api.port}",
               ASAN_OPTIONS=e2bfs.environment()["ASAN_OPTIONS"] + ":verify_asan_link_order=0")
    assert e2bfs.run("--version", env=env).stderr == "", "the library must load"
    return SimpleNamespace(env=env, **files)


@pytest.fixture
def proxy(https_api):
    with Proxy(https_api) as server:
        yield server


def process_state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_hung_lookup_stalls_no_other_reader(api, make_mount, resolver):
    sandbox = api.add_sandbox()
    resolver.hangs.touch()
    mount = make_mount(env=resolver.env, lazy=True, timeout=1.5)

    with ThreadPoolExecutor() as pool:
        listing = pool.submit(listing_error, mount)
        wait_until(resolver.asked.exists)
        # Past the timeout too: giving a transfer up is where libcurl would wait for its lookup.
        waits = keep_trying(2.5, seconds_for, mount.status)
        assert listing.result(10) == "ETIMEDOUT"
    assert max(waits) < 1

    resolver.hangs.unlink()
    wait_for_health(mount, "ok")
    assert mount.ids() == [sandbox.id]


def test_hung_lookup_does_not_delay_unmounting(make_mount, resolver):
    resolver.hangs.touch()
    mount = make_mount(env=resolver.env, lazy=True, timeout=30)

    with ThreadPoolExecutor() as pool:
        listing = pool.submit(listing_error, mount)
        wait_until(resolver.asked.exists)
        mount.signal(signal.SIGTERM)

        assert mount.wait(10) == 0
        assert listing.result(5) not in (None, "ENOENT")
    assert not is_mounted(mount.path)


def test_hung_lookup_ends_the_command_by_timeout(e2bfs, resolver):
    resolver.hangs.touch()

    assert "timed out" in refusal(e2bfs, "--timeout=0.5", env=resolver.env, timeout=10)


def test_request_that_timed_out_in_its_lookup_is_never_sent(api, make_mount, resolver):
    resolver.hangs.touch()
    mount = make_mount(env=resolver.env, lazy=True, timeout=0.3)
    threads = Path(f"/proc/{mount.pid}/task")
    assert listing_error(mount) == "ETIMEDOUT"
    assert len(os.listdir(threads)) > 1

    resolver.hangs.unlink()
    wait_until(lambda: len(os.listdir(threads)) == 1)

    assert mount.unmount() == 0
    assert not api.requests()


def test_mount_sleeps_after_a_lookup_that_outlasted_its_request(make_mount, resolver):
    resolver.hangs.touch()
    mount = make_mount(env=resolver.env, lazy=True, timeout=0.3)
    assert listing_error(mount) == "ETIMEDOUT"
    resolver.hangs.unlink()
    schedule = Path(f"/proc/{mount.pid}/schedstat")

    def slept():
        before = schedule.read_text()
        time.sleep(0.3)
        return schedule.read_text() == before and process_state(mount.pid) == "S"

    wait_until(slept)


def test_unknown_host_is_named_and_asked_for_again(make_mount, resolver):
    resolver.fails.touch()
    mount = make_mount(env=resolver.env, lazy=True)

    assert listing_error(mount) == "EHOSTUNREACH"
    assert "cannot resolve" in mount.status()["lastError"]

    resolver.fails.unlink()
    wait_for_health(mount, "ok")


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_listing_that_is_lost_on_a_dead_connection_is_sent_again(api, https_api, certificates,
                                                                 make_mount, secure):
    server = https_api if secure else api
    mount = make_mount(api=server, ca_file=certificates.ca_file, ttl=0, timeout=3)
    assert mount.ids() == []
    server.cut_open_connections()
    sandbox = server.add_sandbox()

    assert mount.ids() == [sandbox.id]
    assert mount.status()["lastError"] is None


def test_listing_recovers_once_a_connection_that_a_proxy_keeps_has_timed_out(api, make_mount):
    mount = make_mount(ttl=0, timeout=1)
    mount.ids()
    api.silence_open_connections()
    sandbox = api.add_sandbox()

    wait_until(lambda: mount.ids() == [sandbox.id])


def test_offer_of_http2_is_declined(https_api, certificates, make_mount):
    # The simulator could not keep its word, so a client that accepts gets no listing.
    https_api.tls.set_alpn_protocols(["h2", "http/1.1"])
    sandbox = https_api.add_sandbox()

    assert make_mount(api=https_api, ca_file=certificates.ca_file).ids() == [sandbox.id]


def test_one_silent_connection_condemns_its_neighbours(api, make_mount):
    sandboxes = api.populate(running=40)[::5]
    mount = make_mount(ttl=60, timeout=3)
    mount.ids()
    with ThreadPoolExecutor() as pool:
        with api.hold(route="detail", times=None) as hold:
            pool.map(lambda sandbox: mount.read(sandbox, "detail.json"), sandboxes[:4])
            wait_until(lambda: len(hold.requests) == 4)
    silence = api.silence_open_connections()

    for pause, sandbox in zip((0, 0, 1.2), sandboxes[4:]):
        time.sleep(pause)
        assert sandbox.id in mount.read(sandbox, "detail.json")
    assert silence.hits == 1


def test_slow_reply_is_still_taken_though_it_was_hedged(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=60, timeout=4)
    mount.ids()
    api.fail("delay", route="detail", seconds=2.4, times=1)
    hedge = api.fail("silence", route="detail")

    assert sandbox.id in mount.read(sandbox, "detail.json")
    assert hedge.hits == 1


def test_connection_closed_while_idle_fails_no_reader(api, make_mount):
    mount = make_mount(ttl=0, max_stale=0)
    mount.ids()

    api.drop_connections()
    sandbox = api.add_sandbox()

    assert mount.ids() == [sandbox.id]


def test_stuck_live_files_do_not_stall_the_listing(api, make_mount):
    sandboxes = api.populate(running=20)
    mount = make_mount(ttl=0, timeout=30)
    mount.ids()

    with ThreadPoolExecutor(20) as pool, api.hold(route="logs", times=None) as hold:
        pool.map(lambda sandbox: error_of(mount.read, sandbox, "logs"), sandboxes)
        wait_until(lambda: len(hold.requests) >= 14)
        api.add_sandbox()
        began = time.monotonic()

        assert mount.ids() == api.ids()
        assert mount.read(sandboxes[0], "state") == "running\n"
        assert time.monotonic() - began < 10


def test_private_ca_works_daemonised_by_a_relative_path(https_api, certificates, make_mount,
                                                        tmp_path):
    shutil.copy(certificates.ca_file, tmp_path / "ca.pem")
    mount = make_mount(api=https_api, ca_file="ca.pem", foreground=False, ttl=0)
    assert mount.ids() == []

    https_api.drop_connections()
    sandbox = https_api.add_sandbox()

    assert mount.ids() == [sandbox.id]


@pytest.mark.parametrize("trusted", ["system", "another_ca"])
def test_untrusted_certificate_is_refused_before_the_key_is_sent(https_api, e2bfs, tmp_path,
                                                                 trusted):
    options = []
    if trusted == "another_ca":
        options = [f"--ca-file={make_certificates(tmp_path / 'other').ca_file}"]

    message = refusal(e2bfs, *options, api=https_api)

    assert "certificate is not trusted" in message and "ca_file" in message
    assert not https_api.requests()


def test_certificate_for_another_name_is_refused(make_api, make_mount, tmp_path):
    issued = make_certificates(tmp_path / "other", names="DNS:portal.e2bfs.test")
    server = make_api(cert_file=issued.cert_file, key_file=issued.key_file)
    mount = make_mount(api=server, ca_file=issued.ca_file, lazy=True)

    assert listing_error(mount) == "EIO"
    assert "certificate" in mount.status()["lastError"]
    assert not server.requests()


def test_ca_file_without_certificates_is_explained(https_api, e2bfs, tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate\n")

    assert "PEM" in refusal(e2bfs, "--ca-file=ca.pem", api=https_api)


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
def test_https_proxy_carries_the_requests_and_sees_no_key(https_api, certificates, make_mount,
                                                          proxy, variable):
    sandbox = https_api.add_sandbox()
    mount = make_mount(api=https_api, ca_file=certificates.ca_file,
                       env={variable: proxy.url, "NO_PROXY": "other.e2bfs.test"})

    assert mount.ids() == [sandbox.id]
    assert proxy.heads[0].startswith(f"CONNECT 127.0.0.1:{https_api.port} ")
    assert len(proxy.heads) >= len({request.connection for request in https_api.requests()})
    assert https_api.key not in "".join(proxy.heads)


@pytest.mark.parametrize("exempt", ["other.e2bfs.test,127.0.0.1", "*"])
def test_no_proxy_goes_around_the_proxy(https_api, certificates, make_mount, proxy, exempt):
    sandbox = https_api.add_sandbox()
    mount = make_mount(api=https_api, ca_file=certificates.ca_file,
                       env={"HTTPS_PROXY": proxy.url, "NO_PROXY": exempt})

    assert mount.ids() == [sandbox.id]
    assert not proxy.heads


def test_proxy_that_refuses_is_named_without_its_password(https_api, certificates, make_mount,
                                                          proxy):
    proxy.status = 407
    mount = make_mount("-d", api=https_api, ca_file=certificates.ca_file, lazy=True,
                       env={"HTTPS_PROXY": proxy.url.replace("//", "//alice:hunter2@")})

    assert "proxy" in wait_for_error(mount, "407")
    assert base64.b64encode(b"alice:hunter2").decode() in proxy.heads[0]
    assert "hunter2" not in mount.stderr + (mount / "status.json").read_text()

    proxy.status = 200
    wait_for_health(mount, "ok")
    assert os.listdir(mount / "sandboxes") == []


def test_proxy_that_is_down_is_not_bypassed(api, https_api, certificates, e2bfs):
    api.stop_listening()

    message = refusal(e2bfs, f"--ca-file={certificates.ca_file}", api=https_api,
                      env={"HTTPS_PROXY": api.url})

    assert "proxy" in message
    assert not https_api.requests()


@pytest.mark.parametrize("secure, spare", [(False, 0), (True, 0), (True, 1)],
                         ids=["no socket", "no socket for https", "none for the certificates"])
def test_lack_of_file_descriptors_is_named_and_passes(api, https_api, certificates, make_mount,
                                                      secure, spare):
    mount = make_mount(api=https_api if secure else api, ca_file=certificates.ca_file, lazy=True)
    mount.status()
    taken = {int(name) for name in os.listdir(f"/proc/{mount.pid}/fd")}
    free = [fd for fd in range(len(taken) + 2) if fd not in taken]
    usual = resource.prlimit(mount.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(mount.pid, resource.RLIMIT_NOFILE, (free[spare], usual[1]))

    error, message = listing_error(mount), mount.status()["lastError"]
    resource.prlimit(mount.pid, resource.RLIMIT_NOFILE, usual)

    assert error == "EIO" and "no file descriptors left" in message and "ulimit -n" in message
    wait_for_health(mount, "ok")
