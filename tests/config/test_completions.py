"""Each completion, loaded into its shell, offers what --help lists."""

import os
import pty
import re
import subprocess

import pytest

from harness import ROOT
from help_text import options_in, settings_in

PACKAGING = ROOT / "scripts/packaging"

# bash and zsh complete only at a terminal. In both, Tab is bound to insert every match, and e2bfs
# is a function that saves the line which results.
RECORDER = 'e2bfs() { printf "%s\\n" "$@" >~/words; exit; }'
STARTUP = {
    "bash": f"""
        source /usr/share/bash-completion/bash_completion
        source "$PACKAGING/e2bfs.bash"
        bind 'TAB: insert-completions'
        {RECORDER}""",
    "zsh": f"""
        ln -sf $PACKAGING/e2bfs.zsh ~/_e2bfs
        fpath=(~ $fpath)
        autoload compinit && compinit -u
        zstyle ':completion:*' completer _all_matches _complete
        zstyle ':completion:*' insert true
        {RECORDER}""",
}


def type_into(shell, line, env, cwd):
    (env["HOME"] / f".{shell}rc").write_text(STARTUP[shell])
    keyboard, terminal = pty.openpty()
    with subprocess.Popen([shell, "-i"], stdin=terminal, stdout=terminal, stderr=terminal,
                          env=env, cwd=cwd, start_new_session=True):
        os.close(terminal)
        try:
            screen = b""
            while b"\x1b[?2004h" not in screen:  # the line editor has taken over
                screen += os.read(keyboard, 4096)
            os.write(keyboard, f"{line}\t\n".encode())
            while os.read(keyboard, 4096):
                pass
        except OSError:
            pass  # how a terminal reports that the shell has exited
        finally:
            os.close(keyboard)
    return (env["HOME"] / "words").read_text().splitlines()


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, tmp_path):
    """Returns the words that the shell offers in place of the last one in `line`."""
    work = tmp_path / "work"
    (work / "keys.d").mkdir(parents=True)
    (work / "key.env").touch()
    env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "TERM": "xterm", "PACKAGING": PACKAGING}

    def offers(line):
        if request.param != "fish":
            return type_into(request.param, line, env, work)[line.count(" ") - 1:]
        result = subprocess.run(
            ["fish", "-c", "source $PACKAGING/e2bfs.fish; complete -C $argv[1]", line],
            env=env, cwd=work, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return [row.split("\t")[0] for row in result.stdout.splitlines()]

    return offers


@pytest.fixture
def usage(e2bfs):
    return e2bfs.run("--help").stdout


def names(words):
    return {word.partition("=")[0] for word in words}


def ends(words):
    """The shells differ in how much of a word they repeat."""
    return {re.split("[=,]", word.rstrip("/,"))[-1] for word in words}


def test_every_flag_is_offered_and_no_other(complete, usage):
    options = options_in(usage)

    assert names(complete("e2bfs -")) == {
        "-o", *(f"--{option.flag}" for option in options),
        *(f"-{option.letter}" for option in options if option.letter)}


def test_every_setting_is_offered_after_dash_o_and_no_other(complete, usage):
    assert names(complete("e2bfs -o ")) == settings_in(usage)


def test_setting_is_completed_behind_others_in_a_list(complete):
    [word] = complete("e2bfs -o ttl=5,lazy,auto_u")

    assert word.rstrip(",") == "ttl=5,lazy,auto_unmount"


@pytest.mark.parametrize("typed, expected", [
    ("--state=", {"running", "paused", "all"}),
    ("--api ", {"auto", "v2", "v1"}),
    ("-o lazy,state=p", {"paused"}),
    ("--key-file=k", {"key.env", "keys.d"}),
    ("-o lazy,ca_file=key.", {"key.env"}),
    ("--lazy k", {"keys.d"}),
])
def test_values_and_mount_points_are_completed(complete, typed, expected):
    assert ends(complete(f"e2bfs {typed}")) == expected
