"""One measurement of a sandbox's load, and a source of made-up ones."""

import math
import zlib
from typing import Protocol

Sample = dict[str, float]

_MIB = 1 << 20


class Machine(Protocol):
    """What a made-up sample depends on."""

    id: str
    cpu_count: int
    memory_mb: int
    disk_size_mb: int


def second_of(sample: Sample) -> int:
    return int(sample["timestampUnix"])


def made_up(machine: Machine, second: int) -> Sample:
    """Moves with time, and is the same whenever it is asked for."""
    character = zlib.crc32(machine.id.encode())
    wave = (1 + math.sin(second / 23 + character)) / 2
    memory, disk = machine.memory_mb * _MIB, machine.disk_size_mb * _MIB
    return {
        "cpuCount": machine.cpu_count,
        "cpuUsedPct": round((5 + character % 90) * (0.3 + 0.7 * wave), 2),
        "diskTotal": disk,
        "diskUsed": disk * (10 + character % 40) // 100,
        "memCache": memory // 10,
        "memTotal": memory,
        "memUsed": int(memory * (0.15 + 0.5 * wave)),
        "timestampUnix": second,
    }
