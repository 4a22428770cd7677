"""A row that is incomplete or strangely spelled shows what it has, and harms no other."""

import json
import os

import pytest

from harness import wait_until
from simulator import MISSING, Raw, parse_time

UNUSABLE_ROWS = [
    b"{}", b"null", b"7", b'"text"', b"[]", b'{"sandboxID":null}', b'{"sandboxID":""}',
    b'{"sandboxID":7}', b'{"sandboxID":["a"]}', b'{"sandboxID":"a/b"}', b'{"sandboxID":".."}',
    b'{"sandboxID":"a\\u0000b"}', b'{"sandboxID":"a\\nb"}', b'{"sandboxid":"lower"}',
    b'{"sandboxID":"%s"}' % (b"a" * 256),
]
FIELDS = ["alias", "clientID", "cpuCount", "diskSizeMB", "endAt", "envdVersion", "memoryMB",
          "metadata", "startedAt", "state", "templateID", "volumeMounts"]

# Metadata on the wire, and what it means.
TEXTS = {
    "nul": (rb'{"a\u0000b":"c\u0000d","a":"e"}', {"a\0b": "c\0d", "a": "e"}),
    "escaped_backslash": (rb'{"k":"\\u0000"}', {"k": "\\u0000"}),
    "lone_surrogates": (rb'{"k":"a\ud800b\udc00c\ud83d"}', {"k": "a\ufffdb\ufffdc\ufffd"}),
    "surrogate_pair": (rb'{"k":"\ud83d\ude00"}', {"k": "\U0001f600"}),
    "invalid_utf_8": (b'{"k\xff":"a\xe2\x82b\xc3"}', {"k\ufffd": "a\ufffdb\ufffd"}),
    "overlong_nul": (b'{"k":"a\xc0\x80b"}', {"k": "a\ufffd\ufffdb"}),
    "duplicate_keys": (b'{"k":"first","j":"1","k":"last"}', {"j": "1", "k": "last"}),
    "keys_in_two_cases": (b'{"user":"a","User":"b"}', {"user": "a", "User": "b"}),
    "large_number": (b'{"k":12345678901234567890}', {"k": 12345678901234567890}),
}


def pairs(text):
    """Unlike a dict, this would show a key that came twice."""
    return json.loads(text, object_pairs_hook=sorted)


def assert_whole_tree_is_readable(mount, count):
    result = mount.shell("grep -R -c x sandboxes by-* sandboxes.tsv sandboxes.jsonl")
    assert result.stderr == ""
    rows = (mount / "sandboxes.jsonl").read_text().splitlines()
    assert sorted(json.loads(row)["sandboxID"] for row in rows) == mount.ids()
    table = (mount / "sandboxes.tsv").read_text().splitlines()
    assert [line.count("\t") for line in table] == [8] * (count + 1)


def test_row_without_a_usable_id_is_skipped_and_counted(api, make_mount):
    good = sorted(api.add_sandbox().id for _ in range(2))
    bad = [api.add_sandbox(raw_row=row) for row in UNUSABLE_ROWS]
    mount = make_mount(ttl=0)

    for _ in range(3):
        assert mount.ids() == good
        assert mount.status()["skipped"] == len(bad)
    assert mount.status()["health"] == "ok"

    for sandbox in bad:
        sandbox.kill()
    wait_until(lambda: mount.ids() == good and mount.status()["skipped"] == 0)


def test_page_of_unusable_rows_does_not_end_the_listing(api, make_mount):
    good = api.add_sandbox(started_at=1_700_000_000)
    for _ in range(200):
        api.add_sandbox(raw_row=b"{}")

    assert make_mount().ids() == [good.id]


def test_row_with_nothing_but_an_id_shows(api, make_mount):
    sandbox = api.add_sandbox(overrides=dict.fromkeys(FIELDS, MISSING))
    mount = make_mount()

    contents = {name: mount.read(sandbox, name) for name in mount.ids(f"sandboxes/{sandbox.id}")}

    assert len(contents) == 14
    assert {name: text for name, text in contents.items() if text} == {
        "sandboxID": sandbox.id + "\n", "state": "running\n",
        "metadata.json": "{}\n", "volumeMounts.json": "[]\n"}
    assert_whole_tree_is_readable(mount, 1)


def test_unknown_fields_and_states_are_kept(api, make_mount):
    sandbox = api.add_sandbox(overrides={"gpu": {"count": 2}, "state": "hibernating"})
    mount = make_mount()

    assert mount.read(sandbox, "state") == "hibernating\n"
    assert mount.ids() == [sandbox.id]
    assert mount.ids("by-state/running") == mount.ids("by-state/paused") == []
    assert json.loads((mount / "sandboxes.jsonl").read_text())["gpu"] == {"count": 2}


def test_wrong_type_in_one_field_leaves_the_others(api, make_mount):
    odd = {api.add_sandbox(overrides={field: value}): field
           for field in FIELDS for value in (None, True, -1.5, "te\txt\n", [1], {"a": {}})}
    mount = make_mount(ttl=5)

    assert mount.ids() == api.ids()
    for sandbox, field in odd.items():
        assert field == "cpuCount" or mount.read(sandbox, "cpuCount") == "2\n"
        assert field == "memoryMB" or mount.read(sandbox, "memoryMB") == "512\n"
    assert mount.status()["skipped"] == 0
    assert_whole_tree_is_readable(mount, len(odd))


@pytest.mark.parametrize("kind", TEXTS)
def test_strange_text_keeps_its_meaning_and_harms_no_other_row(api, make_mount, kind):
    wire, meaning = TEXTS[kind]
    before = api.add_sandbox(metadata={"plain": "é"})
    sandbox = api.add_sandbox(overrides={"metadata": Raw(wire)})
    after = api.add_sandbox(metadata={"plain": "é"})
    mount = make_mount()

    assert pairs(mount.read(sandbox, "metadata.json")) == sorted(meaning.items())
    assert mount.ids("by-metadata/plain/é") == sorted([before.id, after.id])
    assert_whole_tree_is_readable(mount, 3)


def test_last_duplicate_field_wins_and_case_matters(api, make_mount):
    api.add_sandbox(raw_row=b'{"Alias":"upper","alias":"first","sandboxID":"ifirst",'
                            b'"alias":"last","sandboxID":"ilast","ALIAS":"upper"}')
    mount = make_mount()

    assert mount.ids() == ["ilast"]
    assert mount.read("ilast", "alias") == "last\n"


def test_times_in_any_precision_or_zone_give_the_right_instant(api, make_mount):
    times = [f"2026-08-21T10:00:00.{'123456789'[:digits]}Z" for digits in range(1, 10)]
    times += ["2026-08-21T10:00:00Z", "2026-08-21T00:30:00.5+02:00", "2024-02-29T23:59:59-09:30"]
    sandboxes = {api.add_sandbox(overrides={"startedAt": text, "endAt": text}): text
                 for text in times}
    mount = make_mount(env={"TZ": "XYZ-5:45"})

    for sandbox, text in sandboxes.items():
        directory = mount / "sandboxes" / sandbox.id
        assert mount.read(sandbox, "endAt") == text + "\n"
        assert os.stat(directory / "endAt").st_mtime_ns == parse_time(text)
        assert os.stat(directory).st_mtime_ns == parse_time(text)
    table = (mount / "sandboxes.tsv").read_text()
    assert "\t2026-08-20T22:30:00Z\t" in table and "\t2024-03-01T09:29:59Z\t" in table
