"""A stand-in for the sandbox routes of the E2B API, for the demo, the tests and the benchmarks.

To use it, read simulator.py (the methods), settings.py (the switches), sandbox.py (one sandbox's
fields and changes), faults.py (spoilt replies) and routes.py (the names of the routes).
"""

from .faults import Fault, Hold
from .logs import LogEntry
from .messages import Request
from .sandbox import Sandbox
from .simulator import Simulator
from .wire import MISSING, Raw, format_time, parse_time

__all__ = [
    "MISSING", "Fault", "Hold", "LogEntry", "Raw", "Request", "Sandbox", "Simulator",
    "format_time", "parse_time",
]
