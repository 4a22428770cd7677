"""A valid command that is seldom meant keeps its meaning, and gets one line about it."""

import pytest

from harness import mount_table


def hint_of(mount):
    [line] = mount.stderr.splitlines()
    return line


@pytest.mark.parametrize("word", ["unmount", "umount", "stop"])
def test_a_command_word_is_still_a_label(e2bfs, word):
    mount = e2bfs.mount(word, foreground=False)

    assert [entry.source for entry in mount_table() if entry.path == mount.path] == [word]
    assert "fusermount3 -u" in hint_of(mount)


def test_a_list_in_metadata_is_still_one_value(api, e2bfs):
    api.add_sandbox(metadata={"a": "1", "b": "2"})
    literal = api.add_sandbox(metadata={"a": "1,b=2"})
    mount = e2bfs.mount(metadata="a=1,b=2", foreground=False)

    assert mount.ids() == [literal.id]
    assert "repeat the option" in hint_of(mount)


@pytest.mark.parametrize("option, values, hint", [
    ("template", ["a", "b"], "only the last counts"),
    ("template", ["a,b"], "one name"),
    ("state", ["running", "paused"], "state=all"),
])
def test_a_filter_still_takes_one_value_the_last(e2bfs, option, values, hint):
    mount = e2bfs.mount(foreground=False, **{option: values})

    assert mount.status()["filters"] == {option: values[-1]}
    assert hint in hint_of(mount)


@pytest.mark.parametrize("where", ["environment", "key_file"])
def test_e2b_debug_changes_no_server(api, e2bfs, where):
    (e2bfs.home / ".env").write_text(f"E2B_API_KEY={api.key}\nE2B_DEBUG=true\n")
    arguments = [f"--key-file={e2bfs.home}/.env"] if where == "key_file" else []
    env = {"E2B_API_URL": None, "E2B_DOMAIN": None,
           "E2B_DEBUG": "True" if where == "environment" else None}
    result = e2bfs.run("--print-config", *arguments, env=env)

    assert "api_url = https://api.e2b.app " in result.stdout
    assert "E2B_DEBUG" in result.stderr and "localhost" in result.stderr


def test_what_is_plainly_meant_gets_no_hint(e2bfs):
    result = e2bfs.run("--template=a", "--template=a", "--ttl=1", "--ttl=2", "--metadata=a=1,2",
                       "--metadata=b=c=d", "e2b", e2bfs.mount_point(), env={"E2B_DEBUG": "false"})

    assert (result.returncode, result.stderr) == (0, "")
