"""What the commands of the benchmark and of the soak have in common."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from .daemon import Failure


def progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def run_command(command: Callable[[list[str], Path, Path], bool]) -> int:
    """Calls it with the arguments, the binary and an empty directory. Returns an exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up as after Ctrl-C
    binary = Path(os.environ["E2BFS_BINARY"]).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix="e2bfs-bench-") as directory:
            return 0 if command(sys.argv[1:], binary, Path(directory)) else 1
    except (Failure, OSError) as failure:
        progress(str(failure))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
