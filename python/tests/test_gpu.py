"""Tensors on a real GPU. From the source tree: TX_BINARY=path/to/tx PYTHONPATH=$PWD/python pytest -k gpu"""

import copy
import sys

import pytest
import torch
from support import Terminal, ask, layout, line_of, names, needs_cuda, tx
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from tensor_explorer import record, show, snapshot, trace

pytestmark = needs_cuda


class Downloads(TorchDispatchMode):
    bytes = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if op is torch.ops.aten._to_copy.default and args[0].is_cuda and not result.is_cuda:
            self.bytes += result.nbytes
        return result


def test_views_of_one_storage_cross_once_and_are_labelled(tmp_path):
    path, x = tmp_path / "s.safetensors", torch.randn(5000, 5000, device="cuda")
    with Downloads() as downloads:
        snapshot(path, x=x, t=x.T, corner=x[4998:, 4998:])
    assert downloads.bytes == x.nbytes
    assert layout(path, "corner") == ((2, 2), (5000, 1), 4998 * 5001)
    assert ask(path, "corner.tolist(), t[7, 9].item()") == [x[4998:, 4998:].tolist(), x[9, 7].item()]
    assert [(found["origin"], found["storage"]) for found in ask(path, "x, t")] == [("cuda:0", 1)] * 2


def test_only_the_slice_of_a_large_storage_crosses(tmp_path):
    path, part = tmp_path / "s.safetensors", torch.randn(8192, 8192, device="cuda").bfloat16()[100:104, 3::1000]
    with Downloads() as downloads:
        snapshot(path, part)
    assert downloads.bytes == part.nbytes
    assert layout(path, "part") == (part.shape, part.stride(), part.storage_offset())
    assert ask(path, "part.tolist()") == part.tolist()


def test_dlpack_from_a_gpu_is_labelled(tmp_path):
    class Exporter:
        def __dlpack_device__(self):
            return x.__dlpack_device__()

        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

    path, x = tmp_path / "s.safetensors", torch.arange(6, device="cuda").view(2, 3)
    snapshot(path, y=Exporter())
    assert (ask(path, "y")["origin"], ask(path, "y.tolist()")) == ("cuda:0", x.tolist())


def test_show_names_the_device(tmp_path, capsys):
    show(x=torch.ones(2, device="cuda"))
    assert "from cuda:0" in capsys.readouterr().out
    code = "import torch, tensor_explorer; tensor_explorer.show(x=torch.arange(6, device='cuda').view(2, 3).T)"
    with Terminal([sys.executable, "-c", code], tmp_path) as terminal:
        terminal.expect_explorer()
        terminal.expect_words("from cuda:0")
        terminal.evaluate("x.stride(), x.tolist()", ((1, 3), [[0, 3], [1, 4], [2, 5]]))
        terminal.quit_explorer()


def test_a_recording_on_the_gpu_equals_one_on_the_host(tmp_path):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.ReLU(inplace=True)).double(), torch.randn(4, 8).double()
    for device in "cpu", "cuda":
        with record(model.to(device), tmp_path / device):
            model(x.to(device))
    assert names(tmp_path / "cuda") == ["input.0", "0", "1", "output"]
    tx("diff", tmp_path / "cpu", tmp_path / "cuda")


def test_moves_are_traced(tmp_path):
    x = torch.ones(256, 256)
    with trace() as traced:
        y = x.cuda()  # up
        y[:128].cpu()  # down
        torch.empty(8, device="cuda").copy_(x[0, :8])  # into
        y.cuda()
    assert [(c["line"], c["op"], c["kind"], c["bytes"], c["reason"]) for c in traced.copies] == [
        (line_of("up"), "to", "device", x.nbytes, "cpu and cuda:0 share no memory"),
        (line_of("down"), "to", "device", x.nbytes // 2, "cuda:0 and cpu share no memory"),
        (line_of("into"), "copy_", "device", 32, "cpu and cuda:0 share no memory"),
    ]
    traced.save(tmp_path / "copies.tx")
    tx(tmp_path / "copies.tx")


def test_hidden_copies_and_those_of_the_backward_pass_are_traced():
    x = torch.randn(2, 8, 4, 16, device="cuda", requires_grad=True)
    with trace() as traced:
        y = x.transpose(1, 2)
        loss = (y @ y.mT).square().sum()  # forward
        loss = loss + torch.conv2d(y, torch.ones(3, 4, 3, 3, device="cuda")).square().sum()  # convolution
        loss = loss + x.view(2, 32, 16).mT.mul(torch.ones(2, 16, 32, device="cuda")).half().sum()
        loss.backward()  # backward
    lines = {(copy["file"], copy["line"]) for copy in traced.copies}
    assert {
        (__file__, line_of("forward")),
        (__file__, line_of("convolution")),
        (__file__, line_of("backward")),
    } <= lines


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tracing_changes_no_result(dtype):
    def run(model):
        torch.manual_seed(1)
        with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
            return model(torch.randn(2, 8, 64, device="cuda")), torch.cuda.get_rng_state()

    model = nn.TransformerEncoderLayer(64, 4, 32, batch_first=True).cuda()
    plain = run(copy.deepcopy(model))
    with trace():
        assert all(map(torch.equal, plain, run(model)))
