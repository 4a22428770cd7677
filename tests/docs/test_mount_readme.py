"""The README in the root of the mount."""

import re
import time

import pytest

from following import Background

LIVE_FILES = ["logs", "metrics.json", "metrics.tsv", "detail.json", "history.tsv", "runs.tsv",
              "top.tsv"]


def readme(mount):
    return (mount / "README").read_text()


def recipes(mount):
    return readme(mount).split("\n\n")[-1].splitlines()


@pytest.mark.parametrize("options", [
    {}, {"files": True, "ctl": "all", "list_live": True}, {"files": True, "allow_wake": True}],
    ids=["plain", "all_on", "waking"])
def test_readme_fits_one_screen_and_names_the_tree_and_the_live_files(make_mount, options):
    mount = make_mount(**options)
    text = readme(mount)

    assert [name for name in mount.ids(".") + LIVE_FILES if name not in text] == ["README"]
    assert len(text.splitlines()) <= 24
    assert max(map(len, text.splitlines())) <= 80


def test_readme_says_what_is_off_and_which_option_turns_it_on(mount):
    text = readme(mount)

    for option in "files", "ctl", "list_live":
        assert f"{option} is off: -o {option}" in text
    assert "no filter: -o metadata, -o state and -o template" in text


def test_readme_says_what_is_on(make_mount):
    text = readme(make_mount(files=True, ctl="pause:extend", list_live=True))

    assert " is off" not in text
    assert "files is on" in text and "list_live is on" in text
    assert "ctl is on: sandboxes/ID/ctl takes extend:pause," in text


def test_readme_names_each_filter_on_a_line_of_its_own(api, make_mount):
    text = readme(make_mount("--api=v1", metadata=["user=alice", "note=a\nb", f"key={api.key}"],
                             template="web,agent", state="running", since="2h"))

    assert re.findall(r"filtered by -o (\S+?)[:,]?(?: |$)", text, re.M) == [
        "metadata=key=" + "*" * len(api.key), r"metadata=note=a\nb", "metadata=user=alice",
        "template=web,agent", "state=running", "api=v1", "since=7200s"]
    assert "no filter" not in text


@pytest.mark.parametrize("options", [{}, {"state": "paused"}, {"metadata": "user=alice"}], ids=str)
def test_readme_offers_only_the_tables_that_this_mount_has(make_mount, options):
    mount = make_mount(**options)
    offered = readme(mount).partition("On this mount")[0]

    for name in "runs.tsv", "top.tsv", "templates.tsv", "volumes.tsv", "history.tsv":
        assert (name in offered) == (mount / name).exists(), name


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_recipes_in_the_readme_work(api, make_mount, shell):
    sandbox = api.add_sandbox(metadata={"user": "alice"}, end_at=time.time() + 60)
    sandbox.log("File not found", "error")
    sandbox.add_metric()
    mount = make_mount()
    *ending, following = recipes(mount)
    assert len(ending) >= 3 and "tail" in following

    for recipe in ending:
        assert "#" not in recipe, "an interactive zsh has no comments"
        result = mount.shell(recipe, shell)
        assert (result.returncode, result.stderr) == (0, "") and result.stdout, recipe


def test_recipe_that_follows_the_history_works_with_each_tail(each_tail, api, mount):
    with Background("sh", "-c", recipes(mount)[-1], cwd=mount) as follower:
        follower.wait_for("sandboxID")

        follower.wait_for(api.add_sandbox().id)


def test_readme_needs_no_api(api, make_mount):
    api.stop_listening()

    assert "sandboxes/" in readme(make_mount(lazy=True))
