#!/usr/bin/env python3
"""Run random one-step programs through tx and through PyTorch and NumPy, and report where they differ.

Each program binds a tensor `x` of a random shape and layout, and then takes one step from layout_steps.txt.
With --record, the programs that agree are written out with the libraries' answers, and the test suite keeps them so.
"""

import argparse
import json
import math
import random
import re
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

STEPS = Path(__file__).with_name("layout_steps.txt")
MOST_ELEMENTS = 200
# Sums and functions of float32 may round differently.
TOLERANCE = 2e-5
Case = dict[str, Any]


class Blanks:
    """Each method fills in the `<blank>` of its name, mostly with something that fits `x`."""

    def __init__(self, rng: random.Random, lib: str, step: str) -> None:
        self.rng, self.lib = rng, lib
        rank = rng.choices(range(6), [1, 3, 5, 4, 4, 1])[0]
        self.sizes = rng.choices(range(5), [0.2, 2, 4, 3, 3 if rank < 4 else 0], k=rank)
        self.spatial_rank = rng.randint(1, 3)
        if "<spatial>" in step or "<mode>" in step:
            spatial = rng.choices(range(1, 9 - 2 * self.spatial_rank + 1), k=self.spatial_rank)
            self.sizes = [rng.randint(1, 2), rng.choice([1, 2, 2, 4]), *spatial][rng.random() < 0.15 :]
            rank = len(self.sizes)
        self.chosen = rng.randrange(max(rank, 1))
        self.length = self.sizes[self.chosen] if rank else 1

    def tensor(self, sizes: list[int]) -> str:
        """These sizes, with the axes in any order in memory, and perhaps with gaps or repeats."""
        rank, rng = len(sizes), self.rng
        order = rng.choice([list(range(rank)), rng.sample(range(rank), rank)])
        if rank in (4, 5) and rng.random() < 0.4:
            order = [0, rank - 1, *range(1, rank - 1)]
        steps = rng.choices([1, 2, -1 if self.lib == "np" else 1, 0], [12, 1, 1, 0.5], k=rank)
        spread = [size * abs(step) if step else 1 for size, step in zip(sizes, steps, strict=True)]
        stored = tuple(spread[order.index(axis)] for axis in range(rank))
        text = f"{self.lib}.arange({math.prod(stored)}).reshape({stored})"
        if order != sorted(order):
            text += f".{'permute' if self.lib == 'torch' else 'transpose'}({tuple(order)})"
        if set(steps) - {0, 1}:
            text += f"[{', '.join(f'::{step}' if step not in (0, 1) else ':' for step in steps)}]"
        return f"{self.lib}.broadcast_to({text}, {tuple(sizes)})" if 0 in steps else text

    def indices(self, sizes: list[int], bound: int) -> str:
        least = -bound if self.rng.random() < 0.15 else 0
        values = [self.rng.randint(least, max(bound - 1, 0)) for _ in range(math.prod(sizes))]
        make = "torch.tensor" if self.lib == "torch" else "np.array"
        return f"{make}({values}, dtype={self.lib}.int64).reshape({tuple(sizes)})"

    def resized(self, length: int) -> list[int]:
        return [length if axis == self.chosen else size for axis, size in enumerate(self.sizes)]

    def like(self) -> str:
        return self.tensor(self.sizes)

    def joinable(self) -> str:
        return self.tensor(self.resized(self.rng.randint(0, 2)))

    def two_slices(self) -> str:
        return self.tensor(self.resized(2))

    def stretchable(self) -> str:
        return self.tensor([self.rng.choice([size, size, 1]) for size in self.sizes[self.rng.randint(0, 1) :]])

    def picks(self) -> str:
        return self.indices([2], self.length)

    def flat_picks(self) -> str:
        return self.indices(self.rng.choice([[], [0], [3], [2, 2]]), math.prod(self.sizes))

    def picks_along(self) -> str:
        return self.indices(self.resized(self.rng.randint(1, 2)), self.length)

    def subscript(self) -> str:
        def item(size: int) -> str:
            slices = [":", ":", "1:", ":-1", "::2", "2:1", "::-1" if self.lib == "np" else "-2:9", "0", "-1"]
            mask = f"{self.lib}.arange({size}) != 1"
            picks = ["[0, -1]", "[[0], [0]]", "[]", mask, self.indices(self.rng.choice([[], [2], [2, 1]]), size)]
            return self.rng.choice(slices * 2 + picks)

        items = [item(size) for size in self.sizes[: self.rng.randint(0, len(self.sizes))]]
        for extra, chance in ("None", 0.25), ("...", 0.25), ("True", 0.05), ("False", 0.02):
            if self.rng.random() < chance:
                items.insert(self.rng.randint(0, len(items)), extra)
        return ", ".join(items) or "()"

    def d(self) -> int:
        """The axis that the other blanks are made for."""
        return self.chosen - self.rng.choice([0, max(len(self.sizes), 1)])

    def axis(self, added: int = 0) -> int:
        rank = max(len(self.sizes) + added, 1)
        return rank if self.rng.random() < 0.03 else self.rng.randrange(-rank, rank)

    def place(self) -> int:
        return self.axis(added=1)

    def n(self) -> int:
        return self.rng.choices(range(-1, 5), [0.4, 1, 4, 4, 2, 1])[0]

    def k(self) -> int:
        return self.rng.randint(-3, 3)

    def per_axis(self) -> tuple[int, ...]:
        return tuple(self.rng.choices(range(3), [1, 8, 4], k=len(self.sizes)))

    def permutation(self) -> tuple[int, ...]:
        return tuple(self.rng.sample(range(len(self.sizes)), len(self.sizes)))

    def factors(self, count: int) -> tuple[int, ...]:
        shape = []
        for _ in range(self.rng.randint(0, 3)):
            shape.append(self.rng.choice([size for size in range(1, max(count, 2) + 1) if count % size == 0]))
            count //= shape[-1]
        shape.append(self.rng.choice([count, count, -1]))
        return tuple(self.rng.sample(shape, len(shape)))

    def shape(self) -> tuple[int, ...]:
        return self.factors(math.prod(self.sizes))

    def parts(self) -> tuple[int, ...]:
        return self.factors(self.length)

    def wider(self) -> tuple[int, ...]:
        added = self.rng.choices([1, 2], k=self.rng.randint(0, 2))
        return (*added, *(self.rng.choice([0, 1, 1, 3]) if size == 1 else size for size in self.sizes))

    def equation(self) -> str:
        """The arguments of an einsum of x and up to two more operands."""
        sizes = dict(zip("abcde", self.sizes, strict=False)) | {"y": 2, "z": 3}
        terms = ["abcde"[: len(self.sizes)]]
        terms += ["".join(self.rng.sample(list(sizes), self.rng.randint(1, 2))) for _ in range(self.rng.randint(0, 2))]
        letters = sorted(set("".join(terms)))
        result = "".join(self.rng.sample(letters, self.rng.randint(0, len(letters))))
        others = [self.tensor([sizes[letter] for letter in term]) for term in terms[1:]]
        return ", ".join([f'"{",".join(terms)}->{result}"', "x", *others])

    def spatial(self) -> int:
        """How many spatial axes x has. A step with this blank, or with `mode`, gets a batch of images."""
        return self.spatial_rank

    def mode(self) -> str:
        linear = ["linear", "bilinear", "trilinear"][self.spatial_rank - 1]
        return repr(self.rng.choice([linear, linear, "bicubic"]))

    def channels(self) -> int:
        return self.sizes[-1 - self.spatial_rank]

    def each(self) -> int | tuple[int, ...]:
        """A small size for all the spatial axes, or one for each."""
        sizes = tuple(self.rng.choices([1, 2, 3], [3, 3, 1], k=self.spatial_rank))
        return sizes if self.rng.random() < 0.5 else sizes[0]

    def filters(self) -> str:
        """A convolution's weight, bias and groups."""
        groups = self.rng.choice([1, 1, 2, self.channels()])
        sizes = [2 * groups, self.channels() // groups, *self.rng.choices([1, 2, 3], [2, 3, 1], k=self.spatial_rank)]
        bias = self.rng.choice(["None", f"torch.arange({2.0 * groups})"])
        return f"({self.tensor(sizes)} % 5).float(), {bias}, groups={groups}"

    def transposed_filters(self) -> str:
        groups = self.rng.choice([1, 1, 2])
        sizes = [self.channels(), 1, *self.rng.choices([1, 2], k=self.spatial_rank)]
        return f"({self.tensor(sizes)} % 5).float(), torch.arange({float(groups)}), groups={groups}"

    def classes(self) -> str:
        """A class for each sample of the scores x."""
        return self.indices(
            self.sizes[:1] + self.sizes[2:] if len(self.sizes) > 1 else [], self.sizes[:2][-1] if self.sizes else 1
        )

    def dtype(self) -> str:
        names = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
        return f"{self.lib}.{self.rng.choice(names)}"

    def order(self) -> str:
        formats = [f"torch.{name}" for name in ("contiguous_format", "channels_last", "preserve_format")]
        return self.rng.choice(formats if self.lib == "torch" else ["'C'", "'F'", "'A'", "'K'"])

    def fill(self, step: str) -> str:
        step = re.sub(r"<(\w+)>", lambda blank: str(getattr(self, blank[1])()), step.replace("lib.", f"{self.lib}."))
        return re.sub(r"«(.*?)»", lambda choices: self.rng.choice(choices[1].split("|")), step)


def owner(array: Any) -> Any:
    return array if getattr(array, "base", None) is None else owner(array.base)


def listed(values: Any) -> Any:
    if isinstance(values, complex):
        return [values.real, values.imag]
    if isinstance(values, list):
        return [listed(value) for value in values]
    return str(values) if isinstance(values, float) and not math.isfinite(values) else values


def described(y: Any, x: Any) -> Any:
    """A result as tx's --json gives it, without the strides and offsets that address nothing in fresh memory."""
    if isinstance(y, tuple | list):
        return [described(item, x) for item in y]
    if isinstance(y, torch.Tensor):
        shared = y.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
        y = y.detach()
        dtype, strides, offset = str(y.dtype).removeprefix("torch."), list(y.stride()), y.storage_offset()
    elif isinstance(y, np.ndarray | np.generic):
        y = np.asarray(y)
        shared, dtype, strides = owner(y) is owner(x), y.dtype.name, [stride // y.itemsize for stride in y.strides]
        offset = (y.ctypes.data - owner(y).ctypes.data) // y.itemsize
    else:
        return listed(y)
    facts = {"dtype": dtype, "shape": list(y.shape), "values": listed(y.tolist())}
    if math.prod(y.shape) > MOST_ELEMENTS:
        raise NotImplementedError
    if math.prod(y.shape):
        shown = [stride if size > 1 or shared else None for size, stride in zip(y.shape, strides, strict=True)]
        facts |= {"shared": shared, "strides": shown, "offset": offset}
    return facts


def make_case(rng: random.Random, lib: str, step: str) -> Case | None:
    """A program and the library's answer; none if the answer is too large, or is left unspecified."""
    blanks = Blanks(rng, lib, step)
    source, line = f"x = {blanks.like()}", blanks.fill(step)
    names: dict[str, Any] = {"torch": torch, "np": np, "F": torch.nn.functional, "nn": torch.nn, "math": math}
    exec(source, names)
    x, is_write = names["x"], "y = " not in line
    if is_write and "broadcast_to" in source and lib == "torch":
        return None
    code = f"{source}\n{line}" + ("\ny = x" if is_write else "")
    try:
        exec(code.split("\n", 1)[1], names)
        return {"code": code, "y": described(names["y"], names["x"] if is_write else x)}
    except NotImplementedError:
        return None
    except Exception as error:
        return {"code": code, "refused": str(error).split("\n")[0][:80]}


def difference(want: Any, got: Any, storage: int) -> str | None:
    if isinstance(want, list):
        if not isinstance(got, list) or len(got) != len(want):
            return f"{got}, not {want}"
        return next(filter(None, (difference(a, b, storage) for a, b in zip(want, got, strict=True))), None)
    if isinstance(want, dict) and isinstance(got, dict):
        got = got | {"shared": got["storage"] == storage}
        wrong = (key for key in want if difference(want[key], got[key], storage))
        return next((f"{key} {got[key]}, not {want[key]}" for key in wrong), None)
    if isinstance(want, float) and isinstance(got, float) and abs(want - got) <= TOLERANCE * (1 + abs(want)):
        return None
    return None if want is None or (want == got and type(want) is type(got)) else f"{got}, not {want}"


def fault(binary: str, case: Case) -> str | None:
    want = case.get("y")
    results = want if isinstance(want, list) else [want]
    names = [f"y[{n}]" for n in range(len(results))] if isinstance(want, list) else ["y"]
    lists = [f"{name}.tolist()" for name, result in zip(names, results, strict=True) if isinstance(result, dict)]
    program = f"{case['code']}\n(x, y, [{', '.join(lists)}])"
    done = subprocess.run([binary, "--json", "-e", program], capture_output=True, text=True, timeout=20, check=False)
    if "refused" in case:
        return None if done.returncode == 1 else f"exit {done.returncode}, but it is refused: {case['refused']}"
    if done.returncode:
        return done.stderr.strip().split("\n")[0]
    x, y, values = json.loads(done.stdout.splitlines()[-1])
    for result in y if isinstance(y, list) else [y]:
        if isinstance(result, dict) and values:
            result["values"] = values.pop(0)
    return difference(want, y, x["storage"])


def read_steps(only: str) -> list[tuple[str, str]]:
    libraries: list[str] = []
    steps = []
    for line in STEPS.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            libraries = line.strip("[]").split()
        elif line and not line.startswith("#") and re.search(only, line):
            steps += [(lib, line) for lib in libraries]
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--each", type=int, default=10, help="programs for each step")
    parser.add_argument("--only", default="", help="a pattern that a step must hold")
    parser.add_argument("--record", type=Path, help="where to write the programs with the libraries' answers")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases: list[Case] = []
    faults: Counter[str] = Counter()
    for lib, step in read_steps(options.only):
        rng = random.Random(f"{options.seed} {lib} {step}")
        for case in filter(None, (make_case(rng, lib, step) for _ in range(options.each))):
            if why := fault(options.binary, case):
                faults[step] += 1
                if faults[step] == 1:
                    print(f"--- {why[:200]}\n{case['code']}")
            else:
                cases.append(case)
    if options.record:
        options.record.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))
    print(f"{len(cases)} of {len(cases) + faults.total()} agree with torch {torch.__version__}, numpy {np.__version__}")
    sys.exit(bool(faults) or not cases)


if __name__ == "__main__":
    main()
