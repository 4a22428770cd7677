"""What scripts/bench runs: the measurements are in rows/."""
