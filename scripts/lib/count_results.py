"""Prints "N passed, N failed" for the cases in meson's test log and pytest's JUnit report.

A report that is missing or empty counts as one failure, so that running nothing never passes.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

# cmocka's plain output and its TAP output.
_STARTED = re.compile(r"^(?:\[ RUN      \]|(?:not )?ok \d)", re.MULTILINE)
_PASSED = re.compile(r"^(?:\[       OK \]|ok \d)", re.MULTILINE)


def unit_outcomes(log: Path) -> list[bool]:
    outcomes = []
    for line in log.read_text().splitlines():
        program = json.loads(line)
        output = program.get("stdout") or ""
        passed = len(_PASSED.findall(output))
        failed = len(_STARTED.findall(output)) - passed
        if program["result"] != "OK":
            failed = max(failed, 1)  # a leak is reported after every case has passed
        elif not failed:
            passed = max(passed, 1)
        outcomes += [True] * passed + [False] * failed
    return outcomes


def pytest_outcomes(report: Path) -> list[bool]:
    # A case that also fails in teardown is reported twice.
    outcomes: dict[tuple[str | None, str | None], bool] = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = case.get("classname"), case.get("name")
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            outcomes[name] = False
        elif "skipped" not in tags:
            outcomes.setdefault(name, True)
    return list(outcomes.values())


def main() -> int:
    outcomes = []
    for read, path in zip((unit_outcomes, pytest_outcomes), map(Path, sys.argv[1:])):
        found = read(path) if path.exists() else []
        if not found:
            print(f"no test results in {path.name}", file=sys.stderr, flush=True)
        outcomes += found or [False]
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
