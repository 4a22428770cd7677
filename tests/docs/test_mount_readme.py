"""The README in the root of the mount."""

import time

import pytest

LIVE_FILES = ["logs", "metrics.json", "metrics.tsv", "detail.json", "history.tsv"]


def test_readme_fits_one_screen_and_names_the_tree_and_the_live_files(mount):
    text = (mount / "README").read_text()

    assert [name for name in mount.ids(".") + LIVE_FILES if name not in text] == ["README"]
    assert len(text.splitlines()) <= 24
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_recipes_in_the_readme_work(api, make_mount, shell):
    sandbox = api.add_sandbox(metadata={"user": "alice"}, end_at=time.time() + 60)
    sandbox.log("File not found", "error")
    sandbox.add_metric()
    mount = make_mount()
    recipes = (mount / "README").read_text().split("\n\n")[-1].splitlines()
    assert len(recipes) >= 3

    for recipe in recipes:
        assert "#" not in recipe, "an interactive zsh has no comments"
        if "tail -f" not in recipe:
            result = mount.shell(recipe, shell)
            assert (result.returncode, result.stderr) == (0, "") and result.stdout, recipe


def test_readme_needs_no_api(api, make_mount):
    api.stop_listening()

    assert "sandboxes/" in (make_mount(lazy=True) / "README").read_text()
