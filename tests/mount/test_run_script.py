"""scripts/run without a key, as a new user meets it."""

import os
import signal
import subprocess

import pytest

from harness import ROOT

# The first of these may have to make the release build.
pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def demo(e2bfs):
    """Starts the script in a process group of its own, as a terminal would."""
    env = e2bfs.environment({"E2B_API_KEY": None, "TMPDIR": e2bfs.home})
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [ROOT / "scripts/run", *arguments], env=env, cwd=e2bfs.home, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            start_new_session=True)
        started.append(process)
        said = ""
        while "Ctrl-C" not in said:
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
        script = f"{enter} && head -n 1 <(timeout 30 {command})"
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
