"""Long, sorted records that cost nothing until a page of them is asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, overload

_T = TypeVar("_T")


class Backlog(Sequence[_T]):
    """`count` items that `make` derives from their index, and then those that are inserted."""

    def __init__(self, count: int, make: Callable[[int], _T]) -> None:
        self._count, self._make = count, make
        self._later: list[_T] = []

    def __len__(self) -> int:
        return self._count + len(self._later)

    @overload
    def __getitem__(self, index: int) -> _T: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[_T]: ...

    def __getitem__(self, index: int | slice) -> _T | Sequence[_T]:
        if isinstance(index, slice):
            return view(self, index)
        index = range(len(self))[index]
        return self._make(index) if index < self._count else self._later[index - self._count]

    def insert(self, index: int, item: _T) -> None:
        if index < self._count:
            raise ValueError("nothing can be inserted among the derived items")
        self._later.insert(index - self._count, item)


def view(items: Sequence[_T], part: slice) -> Sequence[_T]:
    """Like items[part], but it copies nothing, and so is valid only until `items` changes."""
    indexes = range(len(items))[part]
    return Backlog(len(indexes), lambda index: items[indexes[index]])
