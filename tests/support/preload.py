"""Builds the libraries that tests load into the daemon with LD_PRELOAD."""

import subprocess
from pathlib import Path


def build_library(name, tmp_path_factory):
    """Compiles NAME.c from this folder, and returns the library's path."""
    library = tmp_path_factory.mktemp(name) / f"{name}.so"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    Path(__file__).with_name(f"{name}.c"), "-ldl"], check=True)
    return library


def preloading(library, runner):
    """The variables that load `library` into a daemon of `runner`, ahead of the sanitizers."""
    options = runner.environment()["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": options}
