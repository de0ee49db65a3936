"""Asking tx why each copy was needed, by replaying the steps behind it on `meta`."""

import json
from dataclasses import dataclass
from typing import Any

from . import _binary
from ._copies import KEEPS_ORDER, Copy, Group, Layout, Step


@dataclass
class Replay:
    """The steps, each bound to a variable, and then the copy."""

    steps: list[Step]
    code: str

    def bindings(self) -> list[str]:
        (_, shape, strides), dtype = self.steps[0].layout, self.steps[-1].layout.dtype
        lines = [f'x0 = torch.empty_strided({shape}, {strides}, dtype=torch.{dtype}, device="meta")']
        for number, step in enumerate(self.steps[1:]):
            remark = f"  # in place of {step.site.op}" if step.site and step.code == KEEPS_ORDER else ""
            lines.append(f"x{number + 1} = x{number}{step.code}{remark}")
        return lines

    @property
    def source(self) -> str:
        return f"x{len(self.steps) - 1}"

    def agrees(self, source: dict[str, Any], explained: dict[str, Any]) -> bool:
        """Whether tx reached the layout that PyTorch had, and copies too."""
        seen, reached = self.steps[-1].layout, Layout("", tuple(source["shape"]), tuple(source["strides"]))
        return (reached.shape, reached.long_axes(), explained["kind"]) == (seen.shape, seen.long_axes(), "copy")

    def blamed(self, cause: str) -> Step | None:
        return next((step for number, step in enumerate(self.steps) if f"which made x{number}:" in cause), None)


class Move:
    """Nothing moves on `meta`, so one element moves between simulated devices in their place."""

    def __init__(self, devices: tuple[str, str]) -> None:
        self.devices = devices
        self.stand_ins = ["cpu" if device == "cpu" else f"sim:{side}" for side, device in enumerate(devices)]
        self.source, self.code = "x0", f'.to("{self.stand_ins[1]}")'

    def bindings(self) -> list[str]:
        return [f'x0 = torch.zeros(1, device="{self.stand_ins[0]}")']


@dataclass
class Finding:
    group: Group
    replay: Replay | Move | None = None
    reason: str = "tx cannot replay this copy"
    cause: Step | None = None
    fix: str | None = None

    def accept(self, replay: Replay | Move, source: dict[str, Any], explained: dict[str, Any]) -> None:
        reason = explained["reason"]
        if isinstance(replay, Move):
            for stand_in, device in zip(replay.stand_ins, replay.devices, strict=True):
                reason = reason.replace(stand_in, device)
        elif replay.agrees(source, explained):
            blamed = replay.blamed(explained.get("cause", ""))
            if blamed and blamed.site:
                self.cause = blamed
                reason += f"; caused by {_title(blamed)} at {blamed.site}"
        else:
            return
        self.replay, self.reason, self.fix = replay, reason, explained.get("fix")

    def as_dict(self) -> dict[str, Any]:
        copy, cause = self.group.largest, self.cause and self.cause.site
        amounts = {"kind": copy.kind, "count": self.group.count, "bytes": self.group.bytes}
        return (
            copy.site._asdict() | amounts | {"reason": self.reason, "cause": cause and cause._asdict(), "fix": self.fix}
        )


def _title(step: Step) -> str:
    """`.transpose(1, 2)` as the user wrote it, or `split` where that made the view."""
    assert step.site
    is_own = step.code.startswith(f".{step.site.op}(") or step.site.op == "slice"
    return step.code if is_own else step.site.op


def _attempts(copy: Copy) -> list[Replay | Move]:
    """From the one that tells most to the one that assumes least."""
    if copy.kind == "device":
        return [Move(copy.devices)]
    code = copy.code if copy.reshaped is None else f".reshape({', '.join(map(str, copy.reshaped))})"
    alone = [Step(copy.source.layout)]
    return [Replay(copy.source.lineage(), code), Replay(alone, code), Replay(alone, copy.code)]


def explain(groups: list[Group]) -> list[Finding]:
    findings = [Finding(group) for group in groups]
    pending = [(finding, _attempts(finding.group.largest)) for finding in findings]
    while pending:
        answers = _ask([_question(attempts[0]) for _, attempts in pending])
        for (finding, attempts), answer in zip(pending, answers, strict=True):
            if answer:
                finding.accept(attempts[0], *answer)
        pending = [(finding, attempts[1:]) for finding, attempts in pending if not finding.replay and attempts[1:]]
    return findings


def _question(replay: Replay | Move) -> str:
    return "\n".join([*replay.bindings(), f"{replay.source}, explain({replay.source}{replay.code})"])


def _ask(questions: list[str]) -> list[Any]:
    """The answer to each, or None where tx refuses. A refusal ends a script, so the rest are asked again."""
    answers: list[Any] = []
    while rest := questions[len(answers) :]:
        done = _binary.run("--json", script="\n".join(rest))
        answers += map(json.loads, done.stdout.splitlines())
        if len(answers) < len(questions):
            answers.append(None)
    return answers
