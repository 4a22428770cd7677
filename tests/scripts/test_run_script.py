"""scripts/run as a new user meets it, without a key and with one."""

import os
import shlex
import signal
import subprocess

import pytest

from harness import ROOT

# The first of these may have to make the release build. In one group, the others hold no worker
# while they wait for it.
pytestmark = [pytest.mark.timeout(400), pytest.mark.xdist_group("release build")]


@pytest.fixture
def demo(e2bfs):
    """Starts the script in a process group of its own, as a terminal would."""
    started = []

    def start(*arguments, key=None, until="Ctrl-C"):
        # Where ccache is installed, meson uses it, and its files would pass for leftovers.
        env = e2bfs.environment({"E2B_API_KEY": key, "TMPDIR": e2bfs.home,
                                 "CCACHE_DIR": e2bfs.directory / "ccache"})
        process = subprocess.Popen(
            [ROOT / "scripts/run", *arguments], env=env, cwd=e2bfs.home, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            start_new_session=True)
        started.append(process)
        said = ""
        while until not in said:
            line = process.stdout.readline()
            assert line, said
            said += line
        return process, said

    yield start
    for process in started:
        process.terminate()
        process.communicate(timeout=20)


def check_nothing_is_left(process, home):
    assert process.wait(20) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert os.listdir(home) == []


def test_the_demo_says_what_it_is_and_its_suggestions_work(api, e2bfs, demo):
    process, said = demo()
    enter, *commands = [line.strip() for line in said.splitlines() if line.startswith("  ")]
    assert "no E2B key" in said and "demo" in said and len(commands) > 3

    for command in commands:
        # The fleet lives, so a sandbox may end under a command; tail -f never ends.
        script = f"{enter} && head -n 1 <(timeout 30 bash -c {shlex.quote(command)})"
        result = subprocess.run(["bash", "-c", script], env=e2bfs.environment(), text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert result.stdout, command

    os.killpg(process.pid, signal.SIGINT)
    check_nothing_is_left(process, e2bfs.home)
    assert not api.requests()


def test_unmounting_ends_the_demo_and_removes_the_directories_it_made(e2bfs, demo):
    process, _ = demo("my/demo fleet")
    path = e2bfs.home / "my/demo fleet"
    assert os.listdir(path / "sandboxes")

    subprocess.run(["fusermount3", "-u", path], check=True)
    check_nothing_is_left(process, e2bfs.home)


def test_the_demo_takes_commands_and_no_option_sends_them_elsewhere(api, e2bfs, demo):
    demo("fleet", f"--api-url={api.url}")
    oldest = min((e2bfs.home / "fleet/by-state/paused").glob("*/endAt"), key=os.path.getmtime)
    directory = oldest.parent.resolve()

    for text in ("resume", "extend 10m", "pause", f"kill {directory.name}"):
        (directory / "ctl").write_text(text)
    assert not directory.exists() and not api.requests()


def test_the_demo_has_files_inside_its_sandboxes(e2bfs, demo):
    demo("fleet")

    assert any("import json" in main.read_text()
               for main in sorted((e2bfs.home / "fleet/by-state/running").glob("*/fs/app/main.py")))


@pytest.mark.parametrize("source", ["variable", "option"])
def test_with_a_key_it_is_read_only_and_takes_options(api, e2bfs, demo, source):
    paused, _ = api.add_sandbox(state="paused"), api.add_sandbox()
    (e2bfs.home / "key").write_text(api.key)
    if source == "option":
        _, said = demo("fleet", "-o", "state=paused,key_file=key")
    else:
        _, said = demo("fleet", "--state", "paused", key=api.key)

    assert "demo" not in said and "ctl" not in said
    assert os.listdir(e2bfs.home / "fleet/sandboxes") == [paused.id]
    assert os.statvfs(e2bfs.home / "fleet").f_flag & os.ST_RDONLY


@pytest.mark.parametrize("options", [["-o", "ttl=5,ctl=pause"], ["--ctl=all"]])
def test_with_a_key_it_refuses_ctl_and_says_how_to_get_it(api, e2bfs, demo, options):
    process, said = demo("fleet", *options, key=api.key, until="ctl")

    assert "real sandboxes" in said and "mount with e2bfs itself" in said
    assert process.wait(20) == 1
    assert os.listdir(e2bfs.home) == [] and not api.requests()
