"""What is kept of a copy: where it was made, and the steps that led to it. No tensor is kept."""

import os
import threading
from dataclasses import dataclass
from typing import NamedTuple

# The steps that are remembered behind one tensor.
MAX_DEPTH = 32

# What stands in a replay for an operation whose result has its input's order of axes.
KEEPS_ORDER = ".clone()"


class Site(NamedTuple):
    """A line of source, and the operation that it called."""

    file: str
    line: int
    op: str

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


class Layout(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def long_axes(self) -> list[tuple[int, int]]:
        """The size and stride of each axis whose stride matters."""
        return [(size, stride) for size, stride in zip(self.shape, self.strides, strict=True) if size > 1]

    def memory_order(self) -> list[int]:
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])


@dataclass(frozen=True)
class Step:
    """How a tensor got its layout: by `code` from `parent`, or in a way that was not followed."""

    layout: Layout
    site: Site | None = None
    parent: "Step | None" = None
    # In tx's language, such as `.transpose(1, 2)`.
    code: str = ""
    depth: int = 0

    def then(self, code: str, layout: Layout, site: Site | None) -> "Step":
        return Step(layout, site, self, code, self.depth + 1) if self.depth < MAX_DEPTH else Step(layout)

    def lineage(self) -> "list[Step]":
        """The steps up to this one, oldest first."""
        return [*self.parent.lineage(), self] if self.parent else [self]


@dataclass
class Copy:
    site: Site
    # "layout", "dtype" or "device".
    kind: str
    bytes: int
    source: Step
    # What makes the same copy in tx.
    code: str
    devices: tuple[str, str]
    # The shape that the copy was made for, if a reshape made it.
    reshaped: tuple[int, ...] | None = None


@dataclass
class Group:
    """The copies of one kind that one operation makes on one line."""

    largest: Copy
    count: int = 0
    bytes: int = 0


class Tally:
    def __init__(self) -> None:
        self._groups: dict[tuple[Site, str], Group] = {}
        # A backward pass has a thread for each GPU.
        self._lock = threading.Lock()

    def add(self, copy: Copy) -> None:
        with self._lock:
            group = self._groups.setdefault((copy.site, copy.kind), Group(copy))
            group.count += 1
            group.bytes += copy.bytes
            if copy.bytes > group.largest.bytes:
                group.largest = copy

    def largest_first(self) -> list[Group]:
        return sorted(self._groups.values(), key=lambda group: -group.bytes)
