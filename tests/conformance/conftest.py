"""One fleet of several pages for all tests, since Prism is slow to start."""

import time

import pytest

from harness import Runner
from peers import Prism
from simulator import Simulator
from simulator.sandbox import network_with_secrets


@pytest.fixture(scope="session")
def shared_api():
    with Simulator() as simulator:
        simulator.populate(running=130, paused=1000)  # enough for a sweep to split
        simulator.add_sandbox(alias=None, volume_mounts=[{"name": "data", "path": "/data"}])
        simulator.add_sandbox(alias=None, state="paused", volume_mounts=None)
        yield simulator


@pytest.fixture
def api(shared_api):
    shared_api.reset_requests()
    yield shared_api
    assert not shared_api.errors and not shared_api.refused_writes


@pytest.fixture(scope="session", autouse=True)
def special(shared_api):
    """A sandbox with logs, metrics, secrets, and metadata that a filter must encode right."""
    now = time.time()
    sandbox = shared_api.add_sandbox(
        started_at=now - 600, network=network_with_secrets(),
        metadata={"user": "alice", "odd key": "a b+c&d=e 50% <é>"})
    for number in range(1200):
        sandbox.log(f"entry {number}", "info" if number % 50 else "error", {"pid": "7"},
                    at=now - 500 + number / 10)
    for age, load in ((20, 1.5), (15, 80), (10, 42.25)):
        sandbox.add_metric(at=(now - age) // 5 * 5, cpuUsedPct=load)
    return sandbox


@pytest.fixture(scope="session")
def shared_prism(shared_api, tmp_path_factory):
    proxy = Prism(shared_api, tmp_path_factory.mktemp("prism"))
    try:
        proxy.wait_until_ready()
        yield proxy
    finally:
        proxy.close()


@pytest.fixture
def prism(shared_prism):
    """Fails the test if any request or reply in it broke the document."""
    yield shared_prism
    shared_prism.check()


@pytest.fixture
def e2bfs(tmp_path, api):
    with Runner(tmp_path, api) as runner:
        yield runner
