"""The copies of a run: the object that `trace()` gives."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from os import PathLike
    from typing import Any

    from ._copies import Tally
    from ._replay import Finding


class Trace:
    """A context manager that watches PyTorch on this thread. Printing it gives a table of the copies."""

    def __init__(self) -> None:
        from ._copies import Tally

        self._tally: Tally = Tally()
        self._watching: AbstractContextManager[None] | None = None
        self._findings: list[Finding] | None = None

    def __enter__(self) -> Trace:
        from . import _dispatch

        if self._watching:
            raise RuntimeError("this trace is already running")
        watching = _dispatch.watching(self._tally)
        watching.__enter__()
        self._watching = watching
        return self

    def __exit__(self, *_: object) -> None:
        watching, self._watching, self._findings = self._watching, None, None
        if watching:
            watching.__exit__(None, None, None)

    def _found(self) -> list[Finding]:
        from . import _replay

        if self._findings is None or self._watching:
            self._findings = _replay.explain(self._tally.largest_first())
        return self._findings

    @property
    def copies(self) -> list[dict[str, Any]]:
        """A dict for each line of source and kind of copy, largest first.

        It has `file`, `line`, `op`, `kind`, `count`, `bytes`, `reason`, `cause` and `fix`.
        """
        return [finding.as_dict() for finding in self._found()]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a script that replays each copy without its data, for `tx -i`."""
        from . import _file, _report

        script = _report.script(self._found())
        with _file.replacing(path) as file:
            file.write(script.encode(errors="replace"))

    def __repr__(self) -> str:
        from . import _report

        return _report.table(self._found())
