"""Entry point for both `python3 scripts/simulator` and `python3 -m simulator`."""

import os
import runpy
import sys

if __package__:
    from .command import main

    main()
else:
    # Run as a directory, we are no package, and relative imports would fail.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    runpy.run_module("simulator", run_name="__main__")
