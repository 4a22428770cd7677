"""Fixtures for tests on a real mount. Import wait_until and TTL from harness."""

import gc
import signal
import threading
import zlib

import pytest

import tails
from certificates import make_certificates
from harness import Runner
from inside import Inside
from simulator import Simulator
from simulator.guest import SandboxProxy


def pytest_configure():
    # Under nohup or in the background these are ignored, and the programs that the tests interrupt
    # would inherit that. A handler that does nothing is not inherited.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(config, items):
    """Most tests sleep and a few compute, and those are neighbours. So parallel workers take the
    tests in a fixed but mixed order, and the ones with a time limit of their own go first."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: (not item.get_closest_marker("timeout"),
                                     zlib.crc32(item.nodeid.encode())))
    gc.freeze()  # all that was collected lives to the end, and need not be searched for garbage


@pytest.fixture
def make_api():
    """Starts simulators, taking Simulator's arguments. Fails a test that sent anything but GET."""
    started = []

    def make(**arguments):
        started.append(Simulator(**{"seed": len(started), **arguments}))
        return started[-1]

    yield make
    for simulator in started:
        simulator.close()
    for simulator in started:
        assert not simulator.refused_writes, "e2bfs must send only GET"
        assert not simulator.errors, "\n".join(simulator.errors)


@pytest.fixture
def api(make_api):
    """The simulator, with an empty fleet."""
    return make_api()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def https_api(make_api, certificates):
    """A second simulator, behind a certificate that only certificates.ca_file vouches for."""
    return make_api(cert_file=certificates.cert_file, key_file=certificates.key_file)


@pytest.fixture
def e2bfs(request, tmp_path, api):
    """The Runner: e2bfs.run(...) for the command, e2bfs.mount(...) for a mount with options."""
    with Runner(tmp_path, api) as runner:
        # pytest-timeout's signal cannot end a system call that waits for the daemon.
        limit = _time_limit(request)
        watchdog = threading.Timer(limit + 2, runner.abort)
        watchdog.daemon = True
        if limit:
            watchdog.start()
        yield runner
        watchdog.cancel()


@pytest.fixture
def make_mount(e2bfs):
    return e2bfs.mount


@pytest.fixture
def mount(e2bfs):
    """The real daemon in the foreground, on `api`, with a short ttl."""
    return e2bfs.mount()


@pytest.fixture
def sandbox_proxy(api):
    """Serves the files inside the sandboxes of `api`. Fails a test that woke or changed one."""
    with SandboxProxy(api) as proxy:
        yield proxy
    assert not proxy.wakeups and not proxy.refused_writes
    assert not any(api.key in str(request.headers) for request in proxy.requests())


@pytest.fixture
def inside(api, sandbox_proxy, e2bfs):
    """One running sandbox, and the means to mount with its files."""
    return Inside(api, sandbox_proxy, e2bfs)


@pytest.fixture(params=tails.MAKERS)
def each_tail(request, tmp_path_factory, monkeypatch):
    """Runs the test once with GNU's tail as `tail`, and once with that of uutils. Name it before
    any fixture that mounts, since a mount's shell keeps the PATH that it was made with."""
    tails.put_first_on_path(request.param, tmp_path_factory.mktemp("tail"), monkeypatch)
    return request.param


def _time_limit(request):
    if marker := request.node.get_closest_marker("timeout"):
        return float(marker.args[0] if marker.args else marker.kwargs["timeout"])
    option = request.config.getoption("timeout")
    return float(request.config.getini("timeout") if option is None else option)
