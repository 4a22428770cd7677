"""Each request leaves a line in a sandbox's log, so fs/ asks little, and ahead only on evidence."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from following import tail
from harness import wait_until
from inside import LONG_TTL, errno_of

MIB = 1 << 20


@pytest.fixture
def project(inside):
    """Three directories of ten files."""
    for number in range(30):
        inside.files.write(f"/w/{number // 10}/{number % 10}", f"{number}\n")
    return inside.enter(ttl=LONG_TTL) / "w"


def add_fleet(inside, count, **fields):
    fleet = sorted((inside.api.add_sandbox(**fields) for _ in range(count)), key=lambda s: s.id)
    for sandbox in fleet:
        inside.proxy.files(sandbox).write("/tmp/log", sandbox.id)
    return fleet


def contacted(inside):
    """Once everything that was asked for before has arrived."""
    os.listdir(inside.fs(inside.sandbox) / "home")
    return {request.sandbox_id for request in inside.proxy.requests()} - {inside.sandbox.id}


def test_a_listing_answers_every_lookup_in_it_and_every_miss(inside, project):
    os.listdir(project)
    inside.proxy.reset_requests()

    assert inside.mount.shell(f"ls -l {project}/1").stdout.count("-rw-r--r--") == 10
    assert errno_of(os.stat, project / "1/missing") == errno.ENOENT
    assert inside.asked() == ["/w/1"]


def test_one_file_is_read_without_its_neighbours(inside, project):
    os.listdir(project / "1")

    assert [(project / name).read_text() for name in ("1/0", "1/5", "1/2")] == [
        "10\n", "15\n", "12\n"]
    assert inside.asked("read") == ["/w/1/0", "/w/1/5", "/w/1/2"]


def test_files_that_are_read_in_order_are_fetched_ahead_and_once(inside, project):
    os.listdir(project / "0")
    (project / "0/0").read_text()

    with inside.proxy.hold(route="read", file="/w/0/1"), ThreadPoolExecutor() as pool:
        pool.submit((project / "0/1").read_text)
        wait_until(lambda: "/w/0/5" in inside.asked("read"))
        inside.proxy.heal()
    assert inside.mount.shell(f"grep -rh . {project}").stdout.split() == list(map(str, range(30)))
    assert len(inside.asked("read")) == 30 and len(inside.asked("list")) == 4


def test_the_ends_of_a_huge_file_cost_little(inside):
    inside.files.huge("/big", 5 << 30)

    assert inside.run("head -n 1 big; tail -n 1 big").stdout.count("\n") == 2
    assert inside.proxy.bytes_sent("read") < MIB


def test_a_large_file_is_fetched_once_and_in_parallel(inside):
    inside.files.huge("/big", 64 * MIB)
    inside.proxy.latency = 0.05

    assert inside.run("cat big | wc -c", timeout=60).stdout == f"{64 * MIB}\n"
    assert inside.proxy.bytes_sent("read") == 64 * MIB and inside.proxy.peak_concurrency > 2


def test_following_a_file_does_not_list_its_directory_again_and_again(inside):
    inside.files.write("/tmp/log", "line\n")
    fs = inside.enter()
    os.listdir(fs / "tmp")

    with tail(fs / "tmp/log"):
        wait_until(lambda: len(inside.asked("stat", file="/tmp/log")) > 4)
    assert inside.asked("list") == ["/tmp"] and inside.asked("read") == ["/tmp/log"]


def test_a_path_is_fetched_ahead_from_the_third_neighbour_on_and_only_in_that_view(inside):
    alice = add_fleet(inside, 8, metadata={"user": "alice"})
    add_fleet(inside, 8, metadata={"user": "bob"})
    inside.enter(ttl=LONG_TTL)
    view = inside.mount / "by-metadata/user/alice"
    os.listdir(view)

    for sandbox in alice[:2]:
        assert (view / sandbox.id / "fs/tmp/log").read_text() == sandbox.id
    assert contacted(inside) == {sandbox.id for sandbox in alice[:2]}
    (view / alice[2].id / "fs/tmp/log").read_text()

    wait_until(lambda: len(inside.asked("read")) == len(alice))
    assert contacted(inside) == {sandbox.id for sandbox in alice}


def test_no_sandbox_is_guessed_at_unless_a_directory_of_them_was_listed(inside):
    fleet = add_fleet(inside, 8)
    inside.enter(ttl=LONG_TTL)

    for sandbox in fleet[:4]:
        (inside.fs(sandbox) / "tmp/log").read_text()

    assert contacted(inside) == {sandbox.id for sandbox in fleet[:4]}


def test_a_sandbox_that_could_be_woken_is_never_read_ahead(inside):
    fleet = add_fleet(inside, 8, auto_resume=True, metadata={"user": "alice"})
    inside.enter(ttl=LONG_TTL, allow_wake=True)
    os.listdir(inside.mount / "by-metadata/user/alice")

    for sandbox in fleet[:4]:
        (inside.fs(sandbox) / "tmp/log").read_text()

    assert contacted(inside) == {sandbox.id for sandbox in fleet[:4]}
