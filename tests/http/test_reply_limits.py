"""Past a limit the refusal is quick and names it; below, large input is legal."""

import json
import os

import pytest

from harness import BINARY
from simulator import Raw, week
from trouble import error_of, listing_error, refusal, wait_for_error, wait_for_health

MIB = 1 << 20
CPU_SECONDS = 20


@pytest.fixture
def capped(e2bfs):
    """Gives the arguments for a run that is killed once it takes too much memory or time."""
    def arguments(mebibytes):
        wrapper = ["prlimit", f"--cpu={CPU_SECONDS}", "--core=0"]
        # ASan reserves terabytes of address space, so it has to keep the cap itself.
        if b"__asan_init" not in BINARY.read_bytes():
            return {"wrapper": [*wrapper, f"--data={mebibytes * MIB}"]}
        limit = f":hard_rss_limit_mb={mebibytes}:quarantine_size_mb=16"
        return {"wrapper": wrapper,
                "env": {"ASAN_OPTIONS": e2bfs.environment()["ASAN_OPTIONS"] + limit}}

    return arguments


def nested(depth):
    return Raw(b"[" * depth + b"]" * depth)


def test_announced_body_past_the_size_limit_is_not_fetched(api, e2bfs, capped):
    api.fail("huge", announce=True, size=256 * MIB + 1)

    assert "size limit of 256 MiB" in refusal(e2bfs, **capped(150))


def test_endless_body_is_cut_at_the_size_limit(api, make_mount, capped):
    sandbox = api.add_sandbox()
    mount = make_mount(timeout=30, **capped(800))
    assert mount.ids() == [sandbox.id]

    with api.fail("huge", size=1 << 50):
        assert "size limit of 256 MiB" in wait_for_error(mount)
    assert mount.ids() == [sandbox.id]
    wait_for_health(mount, "ok")


@pytest.mark.timeout(120)
def test_oversize_pages_side_by_side_fail_their_reader_and_not_the_mount(api, make_mount, capped):
    sandbox = api.add_sandbox()
    week.add_event_backlog(api.fleet, 3000)
    mount = make_mount(timeout=60, **capped(1200))

    with api.fail("huge", route="events", skip=6, size=1 << 50):
        assert error_of((mount / "history.tsv").read_text) == "ENOMEM"
        assert "memory" in mount.status()["lastError"]
    assert sandbox.id in mount.ids()


def test_headers_have_a_limit_too(api, e2bfs, capped):
    api.fail("headers", headers={f"X-{number}": "x" * 50_000 for number in range(100)})

    assert "limit" in refusal(e2bfs, **capped(150))


@pytest.mark.parametrize("body", [nested(129), b"[" * 10_000_000, b'{"a":' * 1_000_000],
                         ids=["just_past", "arrays", "objects"])
def test_nesting_past_the_limit_is_refused(api, e2bfs, capped, body):
    api.fail("raw", body=body)

    assert "nesting limit of 128" in refusal(e2bfs, **capped(200))


def test_nesting_up_to_the_limit_is_legal(api, make_mount, capped):
    # The listing and the row are two levels.
    sandbox = api.add_sandbox(overrides={"metadata": nested(126)})
    brackets = api.add_sandbox(metadata={"text": "[{" * 1000})
    mount = make_mount(**capped(150))

    assert "".join(mount.read(sandbox, "metadata.json").split()).encode() == nested(126)
    assert json.loads(mount.read(brackets, "metadata.json")) == brackets.metadata


def test_countless_tiny_values_are_refused_before_they_fill_memory(api, e2bfs, capped):
    api.fail("raw", body=b"[" + b"{}," * 10_000_000 + b"{}]")

    assert "limit of 4000000 JSON values" in refusal(e2bfs, **capped(250))


def test_pages_without_end_fail_the_refresh(api, make_mount, capped):
    mount = make_mount(lazy=True, **capped(400))
    fault = api.fail("raw", body=b"[]")
    api.before(lambda request: fault.headers.update({"X-Next-Token": f"t{fault.hits}"}))

    assert listing_error(mount) == "EIO"
    assert "page" in mount.status()["lastError"]


@pytest.mark.parametrize("option", ["key_file={}", "token_file={},team_id=team"])
def test_key_file_past_the_size_limit_is_refused_unread(e2bfs, tmp_path, capped, option):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 1 << 30)

    message = refusal(e2bfs, "-o", option.format("huge"), **capped(150))

    assert "size limit of 1 MiB" in message


def test_key_file_up_to_the_size_limit_is_legal(api, make_mount, tmp_path, capped):
    # Quotes that are never closed invite a search to the end from every line.
    text = 'A=\\" "\nB="\\"\n' * 80_000 + f"E2B_API_KEY={api.key}\n"
    (tmp_path / ".env").write_text(text.rjust(MIB, "\n"))

    assert make_mount(key_file=".env", **capped(150)).ids() == []


@pytest.mark.timeout(120)
def test_16_mib_of_metadata_in_100_000_keys_is_legal(api, make_mount, capped):
    metadata = {f"key{number:06}": f"{number:0153}" for number in reversed(range(100_000))}
    wire = Raw(json.dumps(metadata).encode())
    assert len(wire) >= 16 * MIB
    sandbox = api.add_sandbox(overrides={"metadata": wire})
    mount = make_mount(ttl=100, timeout=40, **capped(900))

    assert mount.read(sandbox, "metadata.json") == json.dumps(metadata, indent=2,
                                                              sort_keys=True) + "\n"
    assert mount.ids("by-metadata") == sorted(metadata)
    assert mount.ids(f"by-metadata/key054321/{54321:0153}") == [sandbox.id]
    assert json.loads((mount / "sandboxes.jsonl").read_text())["metadata"] == metadata
    assert json.loads((mount / "sandboxes.tsv").read_text().rpartition("\t")[2]) == metadata
