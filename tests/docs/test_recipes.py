"""docs/recipes.md as a whole. The files beside this one run each of its recipes."""

import re
from pathlib import Path

from recipes import RECIPES


def test_every_recipe_has_a_test():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_recipes_*.py"))

    assert RECIPES.keys() == set(re.findall(r'^@checks\("(.*)"\)$', tests, re.M))
