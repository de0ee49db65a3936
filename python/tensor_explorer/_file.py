"""Writing a safetensors file a tensor at a time, with tx's index in its metadata. docs/python.md has the format."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from ._view import DTYPES, View

VERSION = 1
METADATA = "__metadata__"
INDEX = "tensor_explorer"
ALIGNMENT = 64
MOVE_CHUNK = 16 << 20

Json = dict[str, Any]


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is a folder, a pipe or a device, not a file")
    draft = target.with_name(f".tx-{os.urandom(6).hex()}.tmp")
    try:
        file = draft.open("x+b")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class Names:
    """Gives out each name once. A second request gets `name#2`."""

    def __init__(self, *taken: str) -> None:
        self._uses = dict.fromkeys(taken, 1)

    def claim(self, name: str) -> str:
        uses = self._uses[name] = self._uses.get(name, 0) + 1
        return name if uses == 1 else self.claim(f"{name}#{uses}")


def describe(view: View, storage: int, strides: Sequence[int], offset: int) -> Json:
    """A tensor as the index has it."""
    fields = {"storage": storage, "dtype": view.dtype, "shape": view.shape, "strides": strides, "offset": offset}
    return fields | {"rules": view.rules} | ({"read_only": True} if view.read_only else {})


class Writer:
    """The header comes first in the file and is known last, so `room` bytes are left for it."""

    def __init__(self, file: IO[bytes], room: int) -> None:
        self._file = file
        self._start = _aligned(room)
        self._length = 0
        self._entries: Json = {}

    def add(self, name: str, dtype: str, shape: Sequence[int], data: Iterable[memoryview]) -> None:
        """If this fails halfway, the file is as it was before."""
        self._file.seek(self._start + self._length)
        end = self._length + sum(self._file.write(piece) for piece in data)
        stored = [*shape, 2] if dtype == "complex128" else shape
        self._entries[name] = {"dtype": DTYPES[dtype][1], "shape": stored, "data_offsets": [self._length, end]}
        self._length = end

    def finish(self, index: Json) -> None:
        metadata = {INDEX: _compact({"version": VERSION} | index)}
        header = _compact({METADATA: metadata} | self._entries).encode(errors="replace")
        if 8 + len(header) > self._start:
            self._move_data(_aligned(8 + len(header)))
        self._file.seek(0)
        self._file.write((self._start - 8).to_bytes(8, "little") + header.ljust(self._start - 8))
        self._file.truncate(self._start + self._length)
        self._file.flush()

    def _move_data(self, start: int) -> None:
        for first in reversed(range(0, self._length, MOVE_CHUNK)):
            self._file.seek(self._start + first)
            piece = self._file.read(min(MOVE_CHUNK, self._length - first))
            self._file.seek(start + first)
            self._file.write(piece)
        self._start = start


def _aligned(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT


def _compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
