"""Readers that check every answer, on a fleet that changes while faults strike in turn."""

from .run import Soak

__all__ = ["Soak"]
