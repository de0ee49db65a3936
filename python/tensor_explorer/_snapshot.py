"""Named tensors and containers, written with their layouts and with each storage once."""

import functools
import json
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import IO, Any, NamedTuple

from . import _file, _objects, _variables
from ._file import Json
from ._view import Unsupported, View, item_size

# A storage is written whole unless it is larger than this, and its tensors take under a quarter of it.
ALWAYS_WHOLE = 16 << 20

Keys = tuple[str | int, ...]


@dataclass
class Leaf:
    """A tensor and the subscripts that lead to it. `node` is its place in the index, filled in by `write`."""

    keys: Keys
    view: View
    node: Json

    @property
    def name(self) -> str:
        return _dotted(self.keys)


@dataclass
class Storage:
    addresses: range
    leaves: list[Leaf]


class Entry(NamedTuple):
    """A tensor of the safetensors file."""

    name: str
    dtype: str
    shape: Sequence[int]
    data: Callable[[], Iterable[memoryview]]


class Snapshot:
    def __init__(self, variables: dict[str, object], was_asked_for: bool) -> None:
        self.leaves: list[Leaf] = []
        self.notes: list[str] = []
        self.skipped: list[str] = []
        # Among variables that nobody picked, what is no tensor goes without a word.
        self._was_asked_for = was_asked_for
        self._tree = self._node(variables, (), ())

    @classmethod
    def of_call(cls, frame: FrameType, tensors: tuple[object, ...], named: dict[str, object]) -> "Snapshot":
        """The arguments of a call from `frame`, or else that frame's variables."""
        if tensors or named:
            taken = cls(_variables.of_arguments(frame, tensors, named), was_asked_for=True)
        else:
            taken = cls(_variables.of_frame(frame), was_asked_for=False)
        _objects.warn(taken.skipped)
        return taken

    def _node(self, value: Any, keys: Keys, within: tuple[int, ...]) -> Json | None:
        """The value as the index has it, or None if it is skipped."""
        try:
            if _objects.is_tensor(value):
                return self._tensor(value, keys)
            if isinstance(value, float):
                return {"float": repr(float(value))}
            if value is None or _is_int64(value):
                return {"value": value}
            if id(value) in within:
                raise Unsupported("a container that holds itself")
            if len(within) > _objects.MAX_DEPTH:
                raise Unsupported(f"nested past the limit of {_objects.MAX_DEPTH} containers")
            return self._container(value, keys, (*within, id(value)))
        except Unsupported as what:
            self.skipped.append(f"{_dotted(keys)} is skipped: it is {what}")
            return None

    def _tensor(self, tensor: object, keys: Keys) -> Json:
        leaf = Leaf(keys, _objects.view(tensor), {})
        self.leaves.append(leaf)
        if leaf.view.note:
            self.notes.append(f"{leaf.name} {leaf.view.note}")
        return {"tensor": leaf.node}

    def _container(self, value: Any, keys: Keys, within: tuple[int, ...]) -> Json | None:
        if self._was_asked_for and _objects.is_from(value, "torch.nn", "Module"):
            value = value.state_dict()
        if (items := _objects.items(value)) is None:
            if self._was_asked_for:
                raise Unsupported(f"no tensor, but of type {type(value).__name__}")
            return None
        names = _file.Names()
        keyed = [(_key(key, names), item) for key, item in items]
        nodes = [(key, self._node(item, (*keys, key), within)) for key, item in keyed]
        if isinstance(value, list | tuple | deque):
            # What was skipped leaves a None, so that the indices hold.
            return {"tuple" if isinstance(value, tuple) else "list": [node or {"value": None} for _, node in nodes]}
        return {"dict": [[key, node] for key, node in nodes if node]}

    def write(self, file: IO[bytes]) -> None:
        names, notes = _file.Names(_file.METADATA), [*self.skipped, *self.notes]
        storages: list[Json] = []
        entries: list[Entry] = []
        for number, storage in enumerate(_storages(self.leaves, notes)):
            start, first = storage.addresses.start, storage.leaves[0].view
            storages.append({"bytes": len(storage.addresses), "device": first.device})
            for leaf in storage.leaves:
                offset = (leaf.view.address - start) // leaf.view.item_size
                leaf.node.update(_file.describe(leaf.view, number, leaf.view.strides, offset))
            if first.read is None:
                continue
            if _is_mostly_unused(storage):
                for leaf in storage.leaves:
                    entries.append(Entry(names.claim(leaf.name), leaf.view.dtype, leaf.view.shape, leaf.view.values))
                    leaf.node["data"] = entries[-1].name
            else:
                name, dtype, shape = _as_one_tensor(storage)
                data = functools.partial(first.read, start, storage.addresses.stop)
                entries.append(Entry(names.claim(name), dtype, shape, data))
                storages[-1]["data"] = entries[-1].name

        index = {"kind": "snapshot", "storages": storages, "tree": self._tree, "notes": notes}
        writer = _file.Writer(file, room=2 * len(json.dumps(index)) + 256)
        # Wide elements go first, so that every entry is aligned.
        for entry in sorted(entries, key=lambda entry: -item_size(entry.dtype)):
            writer.add(entry.name, entry.dtype, entry.shape, entry.data())
        writer.finish(index)


def _is_int64(value: object) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _key(key: Any, names: _file.Names) -> str | int:
    return int(key) if _is_int64(key) and not isinstance(key, bool) else names.claim(str(key))


def _storages(leaves: list[Leaf], notes: list[str]) -> list[Storage]:
    """Memory that overlaps is one storage, whichever libraries hold it. They come in the order of the leaves."""
    spaces: dict[Hashable, list[Storage]] = {}
    place: dict[int, Storage] = {}
    for leaf in sorted(leaves, key=lambda leaf: leaf.view.storage.start):
        own, merged = leaf.view.storage, spaces.setdefault(leaf.view.space, [])
        if not merged or own.start >= merged[-1].addresses.stop:
            merged.append(Storage(own, []))
        last = place[id(leaf)] = merged[-1]
        last.addresses = range(last.addresses.start, max(last.addresses.stop, own.stop))
    storages = []
    for leaf in leaves:
        storage = place[id(leaf)]
        if (leaf.view.address - storage.addresses.start) % leaf.view.item_size:
            notes.append(f"{leaf.name} has a storage of its own, since its offset is no multiple of its item size")
            storage = Storage(leaf.view.span, [])
        if not storage.leaves:
            storages.append(storage)
        storage.leaves.append(leaf)
    return storages


def _is_mostly_unused(storage: Storage) -> bool:
    views, size = [leaf.view for leaf in storage.leaves], len(storage.addresses)
    return size > ALWAYS_WHOLE and all(view.packed for view in views) and 4 * sum(view.nbytes for view in views) < size


def _as_one_tensor(storage: Storage) -> tuple[str, str, Sequence[int]]:
    """The name, dtype and shape under which other tools find the storage: a tensor's own, if it is all of it."""
    size = len(storage.addresses)
    for leaf in storage.leaves:
        if leaf.view.is_contiguous() and leaf.view.nbytes == size:
            return leaf.name, leaf.view.dtype, leaf.view.shape
    first = storage.leaves[0]
    dtype = "uint8" if size % first.view.item_size else first.view.dtype
    return f"{first.name}.storage", dtype, [size // item_size(dtype)]
