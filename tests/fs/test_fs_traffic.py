"""Each request leaves a line in a sandbox's log, so fs/ asks little, and ahead only on evidence."""

import errno
import os

import pytest

from following import tail
from harness import wait_until
from inside import LONG_TTL, errno_of
from simulator.guest import pattern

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


def settled(inside, route):
    """What was asked, after a round trip to the API in which any guess would have gone out."""
    inside.mount.read(inside.sandbox, "logs")
    return inside.asked(route)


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

    assert (project / "1/5").read_text() == "15\n"
    assert settled(inside, "read") == ["/w/1/5"]


def test_one_path_is_found_without_a_listing(inside, project):
    assert (project / "1/5").read_text() == "15\n"
    assert inside.asked() == ["/w", "/w/1", "/w/1/5", "/w/1/5"]


def test_a_second_name_in_a_directory_lists_it(inside, project):
    assert all((project / f"1/{number}").is_file() for number in (7, 2, 9, 0, 4))
    assert inside.asked("list") == ["/w/1"] and inside.asked("stat") == ["/w", "/w/1", "/w/1/7"]


@pytest.mark.parametrize("directory, size", [("/w", (64 << 10) + 1), ("/proc/1", 0), ("/sys", 0)])
def test_a_large_or_a_kernels_directory_is_never_listed_on_a_guess(inside, directory, size):
    inside.files.mkdir(directory).size = size
    fs = inside.enter(ttl=LONG_TTL)

    assert not any((fs / directory[1:] / name).exists() for name in "abcdef")
    assert not inside.asked("list")


def test_a_second_subdirectory_has_its_siblings_and_their_children_listed(inside):
    for number in range(6):
        inside.files.mkdir(f"/w/{number}/child/grandchild")
    w = inside.enter(ttl=LONG_TTL) / "w"
    os.listdir(w), os.listdir(w / "4")
    assert settled(inside, "list") == ["/w", "/w/4"]

    os.listdir(w / "1")

    wait_until(lambda: {f"/w/{number}/child" for number in (0, 2, 3, 5)} <= {*inside.asked("list")})
    assert "/" not in settled(inside, "list") and not inside.asked("read")


def test_a_reader_who_stops_leaves_most_of_a_large_tree_unlisted(inside):
    for number in range(600):
        inside.files.mkdir(f"/w/{number}")
    w = inside.enter(ttl=LONG_TTL) / "w"

    os.listdir(w), os.listdir(w / "1"), os.listdir(w / "2")

    wait_until(lambda: len(settled(inside, "list")) > 50 and not inside.proxy.in_flight)
    assert len(settled(inside, "list")) < 200


def test_a_look_at_the_directories_above_a_walk_does_not_spread_it(inside, project):
    inside.files.write("/other/a", "a")
    assert not any((above / ".gitignore").exists() for above in (project, project.parent))

    assert len(inside.mount.shell(f"grep -r . {project}").stdout.split()) == 30

    assert not [path for path in settled(inside, None) if path.startswith("/other")]


def test_a_second_file_in_any_order_has_the_others_fetched_ahead_and_once(inside, project):
    inside.files.huge("/w/0/large", 2 * MIB)
    (project / "0/7").read_text(), (project / "0/2").read_text()

    wait_until(lambda: len(inside.asked("read")) == 10)
    assert sorted(settled(inside, "read")) == [f"/w/0/{number}" for number in range(10)]
    inside.proxy.reset_requests()
    found = inside.mount.shell(f"grep -rh --exclude=large . {project}").stdout
    assert found.split() == list(map(str, range(30)))
    assert len(inside.asked("read")) == 20 and len(inside.asked("list")) == 3


def test_bytes_that_were_fetched_ahead_outlast_ttl_if_the_file_is_unchanged(inside):
    for name in "abcd":
        inside.files.write(f"/w/{name}", name)
    w = inside.enter() / "w"
    (w / "a").read_text(), (w / "b").read_text()
    wait_until(lambda: len(inside.asked("read")) == 4 and not inside.proxy.in_flight)

    inside.files.write("/w/d", "new")
    wait_until(lambda: (w / "d").stat().st_size == 3)

    assert ((w / "c").read_text(), (w / "d").read_text()) == ("c", "new")
    assert inside.asked("read").count("/w/c") == 1


def test_the_ends_of_a_huge_file_cost_little(inside):
    inside.files.huge("/big", 5 << 30)

    assert inside.run("head -n 1 big; tail -n 1 big").stdout.count("\n") == 2
    assert inside.proxy.bytes_sent("read") < MIB


def test_a_large_file_comes_in_one_stream_and_only_as_fast_as_it_is_read(inside):
    inside.files.huge("/big", 96 * MIB)

    with open(inside.enter(ttl=LONG_TTL) / "big", "rb") as file:
        file.read(MIB)
        os.listdir(inside.fs(inside.sandbox))
        assert inside.proxy.bytes_sent("read") < 48 * MIB
        assert len(file.read()) == 95 * MIB
    assert len(inside.asked("read")) == 2 and inside.proxy.bytes_sent("read") < 97 * MIB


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


def test_a_reader_who_keeps_seeking_in_a_file_of_a_few_megabytes_gets_it_whole(inside):
    inside.files.huge("/pack", 3 * MIB)

    with open(inside.enter(ttl=LONG_TTL) / "pack", "rb") as file:
        for offset in range(3 * MIB - 10, 0, -MIB // 4):
            assert os.pread(file.fileno(), 10, offset) == pattern(offset, 10)
    assert len(inside.asked("read")) == 4
