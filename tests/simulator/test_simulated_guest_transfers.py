"""A simulated download holds one open file, and its link can be slow or broken."""

import os
import time

import pytest

from guest_client import (  # noqa: F401 (fixtures)
    files_fixture, proxy_fixture, sandbox_fixture, visitor_fixture)

MIB = 1 << 20
SIZE = 24 * MIB


@pytest.mark.parametrize("change, end", [
    (lambda files: (files.write("/b", b"n" * SIZE), files.rename("/b", "/a")), b"o"),
    (lambda files: files.remove("/a"), b"o"),
    (lambda files: files.append("/a", "n"), b"o"),
    (lambda files: files.rewrite("/a", b"n" * SIZE), b"n"),
    (lambda files: files.overwrite("/a", "n", SIZE - 1), b"n"),
], ids=["rename", "remove", "append", "rewrite", "overwrite"])
def test_a_download_waits_for_its_reader_and_sees_only_changes_in_place(files, visitor, change,
                                                                        end):
    files.write("/a", b"o" * SIZE)
    response = visitor.open("/a")
    start = response.read(10)
    change(files)
    body = start + response.read()

    assert (len(body), body[:1], body[-1:]) == (SIZE, b"o", end)


@pytest.mark.parametrize("limit", [lambda proxy: setattr(proxy.link, "rate", 100_000),
                                   lambda proxy: proxy.fail("slow", rate=100_000)],
                         ids=["link", "fault"])
def test_downloads_share_a_slow_link(proxy, files, visitor, limit):
    files.write("/a", bytes(10_000))
    limit(proxy)
    started = time.monotonic()

    assert [response.read() for response in (visitor.open("/a"), visitor.open("/a"))] == \
        [bytes(10_000)] * 2
    assert time.monotonic() - started > 0.19


def test_a_download_can_end_in_a_reset(proxy, visitor):
    proxy.fail("cut_by_reset", after=3)
    with pytest.raises(ConnectionResetError):
        visitor.open("/tmp/a").read()


def test_connections_are_refused_for_a_while(proxy, visitor):
    outage = proxy.refuse_connections(0.5)
    with pytest.raises(ConnectionRefusedError):
        visitor.health()
    outage.join()
    assert visitor.health().status == 204


def test_a_404_can_be_in_other_words(proxy, sandbox, visitor):
    proxy.guest(sandbox).not_found_message = "absent"
    assert visitor.rpc("Stat", "/b") == (404, {"code": "not_found", "message": "absent"})


def test_an_unreadable_directory_fails_its_parents_listing_alone(files, visitor):
    files.mkdir("/proc/7", unreadable=True)
    assert [visitor.rpc("ListDir", path)[0] for path in ("/", "/proc")] == [200, 500]


def test_a_directorys_own_size_grows_with_its_entries(files, visitor):
    names = files.crowd("/many", 4000)

    assert [entry["name"] for entry in visitor.rpc("ListDir", "/many")[1]["entries"]] == names
    assert visitor.rpc("Stat", "/many")[1]["entry"]["size"] == "81920"


def test_a_tree_is_copied_from_the_disk(files, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a").write_text("a")
    (tmp_path / "link").symlink_to("d/a")
    os.utime(tmp_path / "d/a", ns=(0, 123))
    files.load("/w", tmp_path)

    assert (files.read("/w/link"), files.node("/w/d/a").mtime_ns) == (b"a", 123)
