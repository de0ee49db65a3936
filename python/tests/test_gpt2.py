"""The examples of docs/python.md, on the real GPT-2."""

import contextlib
import json
import math

import pytest
import torch
from support import tx

from tensor_explorer import record, trace

transformers = pytest.importorskip("transformers")

IDS = torch.arange(64).view(2, 32)
ITEM_SIZES = {"float": 4, "c10::BFloat16": 2, "long int": 8, "bool": 1}


@pytest.fixture
def model():
    try:
        return transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2", attn_implementation="eager")
    except OSError as error:
        pytest.skip(f"GPT-2 cannot be downloaded: {error}")


@torch.no_grad()
def test_two_recordings_and_a_diff_find_a_planted_bug(model, tmp_path):
    with record(model, tmp_path / "reference"):
        model(IDS)
    weight = model.transformer.h[7].attn.c_proj.weight
    weight.copy_(weight.T.clone())
    with record(model, tmp_path / "port"):
        model(IDS)
    report = json.loads(tx("diff", "--json", tmp_path / "reference", tmp_path / "port", status=1))
    assert (report["verdict"], report["culprits"][0]) == ("different", "transformer.h.7.attn.c_proj")


def profiled_copies(work):
    """The size of each copy that PyTorch's profiler sees within `clone` and `to`, less those of plain numbers."""
    with torch.profiler.profile(record_shapes=True) as profile:
        work()
    writes = [event for event in profile.events() if event.name == "aten::copy_" and event.input_shapes[0]]
    copies = [event for event in writes if event.cpu_parent.name in ("aten::clone", "aten::_to_copy")]
    return [math.prod(event.input_shapes[0]) * ITEM_SIZES[event.input_dtypes[0]] for event in copies]


@pytest.mark.parametrize("mode", [contextlib.nullcontext, lambda: torch.autocast("cpu")], ids=["float32", "autocast"])
@torch.no_grad()
def test_trace_counts_what_the_profiler_does(model, mode):
    results = []

    def run():
        with mode():
            results.append(model(IDS).logits)

    expected = profiled_copies(run)
    with trace() as traced:
        run()
    count, size = (sum(copy[field] for copy in traced.copies) for field in ("count", "bytes"))
    assert (count, size) == (len(expected), sum(expected))
    assert torch.equal(*results)
    (hidden,) = (copy for copy in traced.copies if (copy["op"], copy["kind"]) == ("matmul", "layout"))
    assert hidden["file"].endswith("modeling_gpt2.py") and hidden["cause"]["op"] == "transpose"
