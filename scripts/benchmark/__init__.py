"""What scripts/bench runs: the measurements in rows/, and the soak in soak/."""
