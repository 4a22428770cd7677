"""Starting and ending the daemon, its arguments, and its exit statuses."""

import os
import re
import signal

import pytest

from harness import is_mounted, mount_table

OPTIONS = ("api_url", "key_file", "token_file", "team_id", "ca_file", "metadata", "state", "since",
           "template", "api", "ttl", "max_stale", "timeout", "poll", "lazy")


def entry_of(mount):
    entry, = [entry for entry in mount_table() if entry.path == mount.path]
    return entry


def test_the_command_returns_quietly_with_a_mount_that_works(api, e2bfs):
    api.populate(running=3)
    path = e2bfs.mount_point()
    result = e2bfs.run(path)

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert len(api.requests()) == 1
    assert sorted(os.listdir(path / "sandboxes")) == api.ids()


def test_the_daemon_lets_go_of_its_terminal_and_working_directory(e2bfs):
    mount = e2bfs.mount(foreground=False)

    assert os.getsid(mount.pid) != os.getsid(0)
    assert os.readlink(f"/proc/{mount.pid}/cwd") == "/"
    assert {os.readlink(f"/proc/{mount.pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}


def test_the_daemon_starts_with_its_standard_streams_closed(api, e2bfs):
    api.add_sandbox()
    mount = e2bfs.mount(foreground=False, ttl=0, wrapper=["sh", "-c", '"$@" <&- >&- 2>&-', "sh"])

    assert mount.ids() == api.ids()


def test_with_f_the_process_that_was_started_serves_the_mount(e2bfs):
    mount = e2bfs.mount()
    assert mount.status()["pid"] == mount.process.pid


def test_d_stays_in_the_foreground_and_logs_requests(e2bfs):
    mount = e2bfs.mount("-d")
    mount.ids()

    assert mount.status()["pid"] == mount.process.pid
    assert "GET /v2/sandboxes" in mount.stderr


@pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "daemonised"])
@pytest.mark.parametrize("ending", ["fusermount3", "SIGTERM", "SIGINT", "SIGHUP"])
def test_the_daemon_ends_with_status_0_and_leaves_no_mount(api, e2bfs, foreground, ending):
    api.populate(running=3)
    mount = e2bfs.mount(foreground=foreground)
    assert mount.shell("grep -r . sandboxes").returncode == 0

    if ending == "fusermount3":
        mount.unmount()
    else:
        mount.signal(signal.Signals[ending])
    assert mount.wait() == 0
    assert not is_mounted(mount.path) and os.listdir(mount.path) == []


@pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "daemonised"])
def test_a_relative_mount_point_with_odd_characters_mounts_and_unmounts(api, e2bfs, foreground):
    api.add_sandbox()
    (e2bfs.home / "my fleet, é").mkdir()
    mount = e2bfs.mount(path="my fleet, é", cwd=e2bfs.home, foreground=foreground)
    assert mount.ids() == api.ids()

    mount.signal(signal.SIGTERM)
    assert mount.wait() == 0 and not is_mounted(mount.path)


@pytest.mark.parametrize("source", [None, "team-a", "a,b c\\d"])
def test_the_mount_table_shows_the_type_and_the_label(e2bfs, source):
    entry = entry_of(e2bfs.mount(*filter(None, [source])))
    assert (entry.type, entry.source) == ("fuse.e2bfs", source or "e2bfs")


def test_what_mount_passes_along_is_accepted_and_dropped(e2bfs):
    mount = e2bfs.mount("-o", "rw,dev,suid,_netdev,nofail,x-systemd.automount,x-a=b")
    assert {"ro", "nodev", "nosuid"} <= set(entry_of(mount).options)


@pytest.mark.parametrize("posixly_correct", [None, "1"])
def test_options_may_follow_the_mount_point(api, e2bfs, posixly_correct):
    path, env = e2bfs.mount_point(), {"POSIXLY_CORRECT": posixly_correct}

    assert e2bfs.run("label", path, "-o", "api=v1", env=env).returncode == 0
    assert api.requests("list_v1")


@pytest.mark.parametrize("flag", ["--help", "-h"])
def test_help_names_every_option_and_needs_no_key(api, e2bfs, flag):
    result = e2bfs.run(flag, env={"E2B_API_KEY": None})

    assert (result.returncode, result.stderr) == (0, "")
    assert "e2bfs [OPTIONS] [SOURCE] MOUNTPOINT" in result.stdout
    for name in (*OPTIONS, "print_config", "allow_other", "allow_root", "auto_unmount"):
        assert re.search(rf"--{name.replace('_', '-')}[= ]", result.stdout), name
    assert not api.requests()


def test_help_names_the_live_files_and_ends_with_examples_that_parse(e2bfs):
    text = e2bfs.run("--help").stdout
    examples = [line.split("  ")[1].split() for line in text.split("Examples:\n")[1].splitlines()]

    assert "logs, metrics.json, metrics.tsv, detail.json, history.tsv" in text
    assert [e2bfs.run("--print-config", *words[1:]).returncode for words in examples] == [0] * 3


@pytest.mark.parametrize("flag", ["--version", "-V"])
def test_version_is_printed_and_nothing_is_mounted(api, e2bfs, flag):
    path = e2bfs.mount_point()
    result = e2bfs.run(flag, path)

    assert (result.returncode, result.stderr) == (0, "")
    assert re.match(r"e2bfs \d+\.\d+", result.stdout)
    assert not is_mounted(path) and not api.requests()


def test_output_that_cannot_be_written_is_a_failure(e2bfs):
    result = e2bfs.run("--print-config", wrapper=["sh", "-c", '"$@" >/dev/full', "sh"])
    assert result.returncode == 1 and result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("", "no mount point"),
    ("-x MOUNT", "-x"),
    ("MOUNT --ttl", "ttl"),
    ("-o ro,ctl=all MOUNT", "ro forbids"),
    ("--api-key=e2b_00 MOUNT", "no option takes the key"),
])
def test_bad_usage_is_status_2_with_one_message(api, e2bfs, arguments, cause):
    path = e2bfs.mount_point()
    result = e2bfs.run(*[path if word == "MOUNT" else word for word in arguments.split()])

    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(r"e2bfs: .+; .+\n", result.stderr) and cause in result.stderr
    assert not is_mounted(path) and not api.requests()
