"""The simulated envd, in what the recorded exchanges do not show."""

import gzip
import http.client
import zlib

import pytest

from guest_client import (  # noqa: F401 (fixtures)
    GZIP, eventually, files_fixture, proxy_fixture, sandbox_fixture, visitor_fixture)
from simulator.guest import add_demo_files, pattern


def test_changes_show_in_bytes_size_and_mtime(files, visitor):
    files.node("/tmp/a").mtime_ns = 1
    files.append("/tmp/a", "ab")
    entry = visitor.rpc("Stat", "/tmp/a")[1]["entry"]
    assert entry["size"] == "12" and not entry["modifiedTime"].startswith("1970")
    assert visitor.open("/tmp/a", {"Range": "bytes=-3"}).read() == b"9ab"
    files.truncate("/tmp/a", 2)
    assert visitor.open("/tmp/a").read() == files.read("/tmp/a") == b"01"
    files.remove("/tmp/a")
    assert (visitor.open("/tmp/a").status, visitor.rpc("ListDir", "/tmp")) == (404, (200, {}))


def test_no_path_leads_to_the_host_or_to_another_sandbox(api, proxy, files, visitor):
    proxy.files(api.add_sandbox()).write("/tmp/theirs", "x")
    files.symlink("/tmp/out", "../../../..")
    for path in (__file__, "/tmp/out" + __file__, "../../.." + __file__, "/tmp/theirs"):
        assert visitor.open(path).status == 404
    assert visitor.open("/tmp/out/tmp/a").read() == b"0123456789"


def test_each_line_of_a_huge_file_tells_its_offset(proxy, files, visitor):
    files.huge("/big", 5 << 30)
    start = (5 << 30) - 600_000
    tail = visitor.open("/big", {"Range": f"bytes={start}-"}).read()
    assert [int(line[:16], 16) for line in tail.splitlines()] == list(range(start, 5 << 30, 64))
    assert pattern(start + 65_000, 1001) == tail[65_000:66_001]
    assert proxy.bytes_sent() == 600_000


def test_only_gzip_reads_proc_and_sys_whole(files, visitor):
    files.virtual("/proc/empty", "text")
    files.virtual("/proc/failing", lambda: "text", seekable=False)
    files.virtual("/sys/short", "text", size=4096)

    assert "size" not in visitor.rpc("Stat", "/proc/empty")[1]["entry"]
    assert visitor.open("/proc/empty").read() == b""
    assert visitor.open("/proc/failing").status == 500
    with pytest.raises(http.client.IncompleteRead, match="4 bytes read, 4092 more"):
        visitor.open("/sys/short").read()
    for path in ("/proc/empty", "/proc/failing", "/sys/short"):
        assert gzip.decompress(visitor.open(path, GZIP).read()) == b"text"


def test_a_fifo_blocks_a_thread_until_a_writer_comes(proxy, sandbox, files, visitor):
    pipe, guest = files.fifo("/pipe"), proxy.guest(sandbox)
    visitor.ask_for("/pipe").close()
    patient = visitor.ask_for("/pipe", GZIP)
    eventually(lambda: guest.blocked_threads == 2)
    pipe.data, pipe.blocks = bytearray(b"at last"), False
    assert gzip.decompress(patient.getresponse().read()) == b"at last"
    eventually(lambda: guest.blocked_threads == 0)


def test_dev_zero_has_no_end_under_gzip(files, visitor):
    files.device("/dev/zero", endless=True)
    assert visitor.open("/dev/zero").read() == b""
    inflater = zlib.decompressobj(wbits=31)
    zeros = inflater.decompress(visitor.open("/dev/zero", GZIP).read(50_000))
    assert len(zeros) > 5 << 20 and not zeros.strip(b"\0") and not inflater.eof


def test_an_old_envd_says_less_ignores_ranges_and_needs_a_user(proxy, sandbox, visitor):
    brief = (200, {"entry": {"name": "a", "type": "FILE_TYPE_FILE", "path": "/tmp/a"}})
    assert visitor.rpc("Stat", "/tmp/a", {"User-Agent": "connect-python"}) == brief
    guest = proxy.guest(sandbox)
    guest.old_shape = guest.ignores_range = True
    response = visitor.open("/tmp/a", {"Range": "bytes=2-3"})
    assert (response.status, response.read()) == (200, b"0123456789")

    sandbox.envd_version = "0.3.9"
    assert (visitor.rpc("Stat", "/tmp/a")[0], visitor.open("/tmp/a").status) == (401, 400)
    assert visitor.rpc("Stat", "/tmp/a", {"Authorization": "Basic dXNlcjo="}) == brief


def test_bad_requests_are_refused_and_writes_recorded(proxy, files, visitor):
    assert visitor.rpc("Stat", "~root")[1]["code"] == "invalid_argument"
    assert visitor.rpc("Stat", "/\udcff")[1]["code"] == "invalid_argument"
    assert visitor.open("/tmp/a", {"Accept-Encoding": "br, identity;q=0"}).status == 406
    assert visitor.open("/tmp/a", {"Range": "bytes=5-2"}).status == 416
    assert not proxy.refused_writes
    assert visitor.send("POST", "/files?path=/tmp/a", body="x").getresponse().status == 405
    assert len(proxy.refused_writes) == 1 and files.read("/tmp/a") == b"0123456789"


def test_each_access_leaves_a_line_in_the_sandboxs_log(sandbox, visitor):
    visitor.health()
    visitor.rpc("ListDir", "/tmp")
    visitor.rpc("Stat", "/missing")
    visitor.open("/tmp/a")
    assert [(entry.level, entry.fields["path"]) for entry in sandbox.logs] == \
        [("info", "/tmp"), ("error", "/missing"), ("info", "/tmp/a")]


def test_demo_files_are_made_once_and_only_for_a_sandbox_that_is_visited(api, proxy):
    populated = []
    proxy.populate = lambda sandbox, files: populated.append(sandbox)
    one = api.populate(running=100)[7]
    assert proxy.files(one) is proxy.files(one) and populated == [one]


def test_demo_files_give_the_recipes_something_to_find(api, proxy):
    proxy.populate = add_demo_files
    fleet = [proxy.files(sandbox) for sandbox in api.populate(running=17)]
    assert {b"Traceback" in files.read("/tmp/agent.log") for files in fleet} == {True, False}
    assert len({files.read("/app/settings.json") for files in fleet}) > 1
    files = fleet[0]
    assert files.read("/home/user/out/latest.csv").startswith(b"step,score\n")
    assert b"envd\n" in [files.read(f"/proc/{name}/comm")
                         for name in files.names("/proc") if name.isdigit()]

    before = files.read("/tmp/agent.log")
    api.fleet.clock_skew += 10
    after = files.read("/tmp/agent.log")
    assert after.startswith(before) and after.count(b"\n") >= before.count(b"\n") + 5
