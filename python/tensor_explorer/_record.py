"""A model's inputs and activations, written as they are made."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import IO, Any

from . import _file, _objects
from ._file import Json
from ._view import Unsupported, row_major

# The header's share for each module, enough for a few calls. Past it, the data moves once, at the end.
ROOM_PER_MODULE = 1024


@contextlib.contextmanager
def recording(model: Any, path: str | os.PathLike[str]) -> Iterator[None]:
    if not _objects.is_from(model, "torch.nn", "Module"):
        raise TypeError(f"record takes a torch.nn.Module, not {type(model).__name__}")
    # torch.compile wraps a module as `_orig_mod`, and the names should not depend on that.
    modules = {f".{name}".replace("._orig_mod", "")[1:]: module for name, module in model.named_modules()}
    del modules[""]
    inputs, output = (_unused(name, modules) for name in ("input", "output"))
    with contextlib.ExitStack() as hooks, contextlib.ExitStack() as saving:
        recorder = Recorder(saving.enter_context(_file.replacing(path)), ROOM_PER_MODULE * (len(modules) + 2))
        if any(map(_is_compiled, model.modules())):
            # Code that was compiled before the hooks came would not call them.
            hooks.enter_context(sys.modules["torch"].compiler.set_stance("force_eager"))
        on_inputs = functools.partial(recorder.on_inputs, inputs)
        hooks.enter_context(model.register_forward_pre_hook(on_inputs, with_kwargs=True, prepend=True))
        for name, module in [*modules.items(), (output, model)]:
            hooks.enter_context(module.register_forward_hook(functools.partial(recorder.on_output, name)))
        try:
            yield
        finally:
            hooks.close()
            recorder.finish()
            # Closed here, so that the model's own exception does not count as a failure to write.
            saving.close()
    _objects.warn(recorder.notes)


def _is_compiled(module: Any) -> bool:
    return module._compiled_call_impl is not None or hasattr(module.forward, "_torchdynamo_orig_callable")


def _unused(name: str, modules: dict[str, object]) -> str:
    while name in modules:
        name += "_"
    return name


class Recorder:
    def __init__(self, file: IO[bytes], room: int) -> None:
        self.notes: list[str] = []
        self._writer = _file.Writer(file, room)
        self._names = _file.Names(_file.METADATA)
        self._saved: list[tuple[str, Json, Json]] = []
        # DataParallel runs its replicas on threads.
        self._lock = threading.Lock()

    def on_inputs(self, name: str, _model: object, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        for own, tensor in _objects.tensors_in(dict(enumerate(args)) | kwargs, name):
            self._save(own, tensor)

    def on_output(self, name: str, _module: object, _args: object, output: object) -> None:
        first = next((tensor for _, tensor in _objects.tensors_in(output, name)), None)
        self._save(name, first)

    def _save(self, name: str, tensor: object) -> None:
        with self._lock:
            name = self._names.claim(name)
            if tensor is None:
                return
            try:
                view = _objects.view(tensor)
            except Unsupported as what:
                self.notes.append(f"{name} is skipped: it is {what}")
                return
            storage: Json = {"bytes": view.nbytes, "device": view.device}
            if view.read:
                self._writer.add(name, view.dtype, view.shape, view.values())
                storage["data"] = name
            self._saved.append((name, storage, _file.describe(view, len(self._saved), row_major(view.shape), 0)))

    def finish(self) -> None:
        if not self._saved:
            self.notes.append("nothing was recorded: call the model as model(…) inside the block")
        storages = [storage for _, storage, _ in self._saved]
        tree = {"dict": [[name, {"tensor": tensor}] for name, _, tensor in self._saved]}
        self._writer.finish({"kind": "recording", "storages": storages, "tree": tree, "notes": self.notes})
