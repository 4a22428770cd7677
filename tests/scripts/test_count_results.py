"""The last line of scripts/test hides no failure."""

import json
import subprocess
import sys

import pytest

from harness import ROOT

ONE_OK = "[ RUN      ] a\n[       OK ] a\n"
GOOD = '<testcase name="a"/>'


@pytest.mark.parametrize("result, output, cases, line", [
    ("OK", ONE_OK * 2, GOOD, "3 passed, 0 failed"),
    ("FAIL", ONE_OK + "[ RUN      ] b\n[  FAILED  ] b\n", GOOD, "2 passed, 1 failed"),
    ("FAIL", "1..3\nok 1 - a\nnot ok 2 - b\nnot ok 3 - c\n", GOOD, "2 passed, 2 failed"),
    ("FAIL", ONE_OK, GOOD, "2 passed, 1 failed"),
    ("OK", ONE_OK, GOOD + '<testcase name="a"><error/></testcase>', "1 passed, 1 failed"),
    ("OK", ONE_OK, "", "1 passed, 1 failed"),
], ids=["all pass", "a case fails", "TAP", "a leak at exit", "teardown fails", "nothing ran"])
def test_cases_of_both_kinds_are_counted(tmp_path, result, output, cases, line):
    unit, report = tmp_path / "unit.json", tmp_path / "pytest.xml"
    unit.write_text(json.dumps({"result": result, "stdout": output}) + "\n")
    report.write_text(f"<testsuites>{cases}</testsuites>")

    run = subprocess.run([sys.executable, ROOT / "scripts/lib/count_results.py", unit, report],
                         capture_output=True, text=True)
    assert run.stdout == line + "\n"
    assert (run.returncode == 0) == line.endswith(" 0 failed")
