"""The 14 files of a sandbox say what the API said."""

import errno
import os
import subprocess

import pytest

from promised import FILES, files_in, outlast_ttl, promised_files
from simulator import MISSING, Raw, parse_time


def test_a_sandbox_has_a_file_for_each_field_and_template(api, e2bfs):
    sandbox = api.add_sandbox(
        id="i0a1b2c3d4e5f6g7h8j9k", template_id="q1w2e3r4t5y6u7i8o9p0", metadata={"job": "7"},
        started_ns=parse_time("2020-08-21T10:00:00.123456789Z"),
        end_ns=parse_time("2020-08-21T10:05:00.5Z"),
        volume_mounts=[{"name": "data", "path": "/data"}])

    assert files_in(e2bfs.mount() / "sandboxes" / sandbox.id) == {
        "alias": "base\n",
        "clientID": "6532622b\n",
        "cpuCount": "2\n",
        "diskSizeMB": "10240\n",
        "endAt": "2020-08-21T10:05:00.5Z\n",
        "envdVersion": "0.6.13\n",
        "memoryMB": "512\n",
        "metadata.json": '{\n  "job": "7"\n}\n',
        "sandboxID": "i0a1b2c3d4e5f6g7h8j9k\n",
        "startedAt": "2020-08-21T10:00:00.123456789Z\n",
        "state": "running\n",
        "template": "base\n",
        "templateID": "q1w2e3r4t5y6u7i8o9p0\n",
        "volumeMounts.json": '[\n  {\n    "name": "data",\n    "path": "/data"\n  }\n]\n',
    }


def test_running_and_paused_sandboxes_all_show_their_own_values(api, e2bfs):
    fleet = api.populate(running=15, paused=15)
    mount = e2bfs.mount()

    assert mount.ids() == api.ids()
    for sandbox in fleet:
        assert sorted(os.listdir(mount / "sandboxes" / sandbox.id)) == FILES
        assert files_in(mount / "sandboxes" / sandbox.id) == promised_files(sandbox)


def test_the_first_commands_of_a_new_user_work(api, e2bfs):
    alices = api.add_sandbox(id="ia", metadata={"user": "alice"})
    api.add_sandbox(id="ib", metadata={"user": "bob"}, state="paused")
    mount = e2bfs.mount(foreground=False, ttl=None)

    assert mount.shell("ls sandboxes").stdout == "ia\nib\n"
    assert mount.shell("cat sandboxes/*/state").stdout == "running\npaused\n"
    assert mount.shell("grep -r alice sandboxes").stdout == \
        f'sandboxes/{alices.id}/metadata.json:  "user": "alice"\n'


def test_an_empty_fleet_is_an_empty_directory(mount):
    assert mount.shell("ls -a sandboxes").stdout == ".\n..\n"


@pytest.mark.parametrize("blank", [MISSING, None, ""], ids=["absent", "null", "empty"])
def test_a_field_without_a_value_is_an_empty_file(api, e2bfs, blank):
    names = ("alias", "clientID", "cpuCount", "diskSizeMB", "endAt", "envdVersion", "memoryMB")
    sandbox = api.add_sandbox(overrides=dict.fromkeys(names, blank))
    directory = e2bfs.mount() / "sandboxes" / sandbox.id

    files = files_in(directory)
    assert sorted(files) == FILES
    assert {(files[name], (directory / name).stat().st_size) for name in names} == {("", 0)}
    assert files["template"] == f"{sandbox.template_id}\n"


@pytest.mark.parametrize("blank", [MISSING, None], ids=["absent", "null"])
def test_json_files_are_valid_json_even_without_a_value(api, e2bfs, blank):
    sandbox = api.add_sandbox(overrides={"metadata": blank, "volumeMounts": blank})
    mount = e2bfs.mount()

    assert mount.read(sandbox, "metadata.json") == "{}\n"
    assert mount.read(sandbox, "volumeMounts.json") == "[]\n"


def test_values_are_shown_as_sent(api, e2bfs):
    sent = {"diskSizeMB": "0", "memoryMB": "9007199254740993", "cpuCount": "0.50"}
    sandbox = api.add_sandbox(overrides={
        **{name: Raw(text.encode()) for name, text in sent.items()},
        "state": "hibernating", "endAt": "2020-08-21T12:05:00.100+02:00"})
    mount = e2bfs.mount()

    assert {name: mount.read(sandbox, name).removesuffix("\n") for name in sent} == sent
    assert mount.read(sandbox, "state") == "hibernating\n"
    assert mount.read(sandbox, "endAt") == "2020-08-21T12:05:00.100+02:00\n"


def test_template_follows_the_alias_as_it_comes_and_goes(api, e2bfs):
    sandbox = api.add_sandbox(alias="desktop")
    mount = e2bfs.mount()
    assert mount.read(sandbox, "template") == "desktop\n"

    sandbox.alias = None
    outlast_ttl(api, mount)
    assert mount.read(sandbox, "template") == f"{sandbox.template_id}\n"


def test_json_is_laid_out_as_jq_lays_it_out(api, e2bfs):
    values = [
        '{"b":"1","a":"2","B":"3","":"4","ab":"5","a b":"6","é":"7","\\ud83d\\ude00":"8","～":"9"}',
        '{"html":"\\u003ca\\u003e \\u0026","slash":"\\/","quote":"\\"\\\\","line":"\\u2028"}',
        '{"controls":"\\b\\f\\n\\r\\t\\u0001\\u001b\\u007f\\u0085","nul\\u0000":"a\\u0000b"}',
        '{ "z" : [ ] , "y" : { } , "x" : [ [ ] , { "b" : null , "a" : [ true , false , -7 ] } ] }',
        '["not","an","object"]',
        '"a string"',
        "42",
    ]
    fleet = [api.add_sandbox(overrides=dict.fromkeys(("metadata", "volumeMounts"),
                                                     Raw(value.encode()))) for value in values]
    mount = e2bfs.mount()

    for sandbox, value in zip(fleet, values):
        jq = subprocess.run(["jq", "-S", "."], input=value.encode(), capture_output=True,
                            check=True).stdout.decode()
        assert mount.read(sandbox, "metadata.json") == jq
        if value.startswith("["):
            assert mount.read(sandbox, "volumeMounts.json") == jq


def test_wrong_paths_fail_as_on_a_disk(api, e2bfs):
    sandbox = api.add_sandbox(overrides={"futureField": "x"})
    mount = e2bfs.mount()
    directory = mount / "sandboxes" / sandbox.id

    for path, expected in ((mount / "nothing", errno.ENOENT),
                           (mount / "sandboxes" / sandbox.id.upper(), errno.ENOENT),
                           (directory / "State", errno.ENOENT),
                           (directory / "futureField", errno.ENOENT),
                           (directory / "ctl", errno.ENOENT),
                           (directory / "fs", errno.EOPNOTSUPP),
                           (directory / "state" / "below", errno.ENOTDIR),
                           (directory, errno.EISDIR)):
        with pytest.raises(OSError) as failure:
            path.read_bytes()
        assert failure.value.errno == expected, path
