import copy
import json

import numpy as np
import pytest
import safetensors.torch
import torch
from support import ask, names, python, tx
from torch import nn

from tensor_explorer import record, trace


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "r.safetensors"


def hooks(model):
    return sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules())


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.output = nn.Linear(4, 4)
        self.act = nn.ReLU(inplace=True)
        self.attention = nn.MultiheadAttention(4, 2, dropout=0.5)
        self.input = nn.Linear(4, 4)

    def forward(self, x, *, extra):
        x = self.act(self.input(x.mul_(2)))
        x = self.attention(x, x, x)[0]
        return {"loss": None, "logits": self.act(self.output(x + extra["bias"])).T}


def test_outputs_are_saved_in_order_before_anything_overwrites_them(path):
    model, x, bias = Block(), torch.randn(3, 4), torch.randn(4)
    given = x.clone()
    with record(model, path):
        result = model(x, extra={"bias": bias})
    assert names(path) == ["input_.0", "input_.extra.bias", "input", "act", "attention", "output", "act#2", "output_"]
    saved = safetensors.torch.load_file(path)
    assert torch.equal(saved["input_.0"], given)
    assert torch.equal(saved["input"], model.input(2 * given)) and saved["input"].min() < 0
    assert torch.equal(saved["output_"], result["logits"])
    assert ask(path, "output_.tolist()") == result["logits"].tolist()
    assert hooks(model) == 0


def test_results_gradients_and_random_state_are_unchanged(path):
    def run(model):
        torch.manual_seed(1)
        logits = model(torch.randn(3, 4), extra={"bias": 1})["logits"]
        logits.sum().backward()
        return logits, model.input.weight.grad, torch.get_rng_state()

    model = Block()
    plain = run(copy.deepcopy(model))
    with record(model, path):
        recorded = run(model)
    assert all(map(torch.equal, plain, recorded))


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_model_that_raises_leaves_what_ran_and_no_hooks(path, error):
    class Fails(nn.Module):
        def forward(self, _):
            raise error("planted")

    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), Fails(), nn.Tanh())
    with pytest.raises(error, match="planted"), record(model, path):
        model(torch.ones(2))
    assert (names(path), hooks(model)) == (["input.0", "0", "1"], 0)
    assert list(path.parent.iterdir()) == [path]
    tx("check", path)


def test_a_bad_call_fails_before_the_model_runs(tmp_path):
    model = nn.Sequential(nn.Tanh())
    with pytest.raises(FileNotFoundError), record(model, tmp_path / "no/r.safetensors"):
        pytest.fail("the block ran")
    with pytest.raises(TypeError, match="not function"), record(lambda x: x, tmp_path / "r.safetensors"):
        pytest.fail("the block ran")
    assert hooks(model) == 0


def test_many_calls_outgrow_the_header_and_lose_nothing(path):
    model = nn.Sequential(nn.Identity())
    with record(model, path):
        for step in range(300):
            model(torch.full((3,), step, dtype=torch.int8 if step < 100 else torch.float64))
    saved = safetensors.torch.load_file(path)
    assert [saved[f"0#{call}"].tolist() for call in range(2, 301)] == [[step] * 3 for step in range(1, 300)]
    assert names(path)[-3:] == ["input.0#300", "0#300", "output#300"]


def test_an_output_that_cannot_be_saved_is_named(path):
    model = nn.Sequential(nn.Identity())
    with pytest.warns(UserWarning, match="is skipped: it is a sparse tensor") as warned, record(model, path):
        model(torch.eye(2).to_sparse())
        model(torch.empty(5, device="meta"))
    assert (names(path), warned[0].filename) == (["input.0#2", "0#2", "output#2"], __file__)
    with pytest.warns(UserWarning, match="nothing was recorded"), record(model, path):
        pass


def test_memory_does_not_grow_with_depth(path):
    code = f"""
import resource, torch, tensor_explorer
def peak(depth):
    model = torch.nn.Sequential(*(torch.nn.Tanh() for _ in range(depth)))
    with tensor_explorer.record(model, {str(path)!r}):
        model(torch.ones(2048, 1024).T)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
shallow = peak(4)
print(peak(44) / shallow)
"""
    # Keeping the 40 further outputs would add 320 MiB, which is about as much as the process holds.
    assert float(python(code).stdout) < 1.2
    assert path.stat().st_size > 44 * 8 << 20


@pytest.mark.parametrize("way", ["wrapped", "in place", "a part"])
def test_a_compiled_model_has_the_same_names(path, way):
    model = nn.Sequential(nn.Sequential(nn.Linear(2, 2), nn.Tanh()))
    if way == "wrapped":
        model = torch.compile(model, backend="eager")
    elif way == "in place":
        model.compile(backend="eager")
    else:
        model[0] = torch.compile(model[0], backend="eager")
    model(torch.ones(2))
    with record(model, path):
        model(torch.ones(2))
    assert names(path) == ["input.0", "0.0", "0.1", "0", "output"]


def test_its_own_copies_are_not_traced(path):
    model = nn.Sequential(nn.Identity())
    with trace() as traced, record(model, path):
        model(torch.ones(3, 4).T)
    assert traced.copies == []


def test_a_port_joins_in_with_a_folder_of_npy_files(path):
    model, port = nn.Sequential(nn.Sequential(nn.Linear(8, 8), nn.Tanh()), nn.Linear(8, 2)), path.parent / "port"
    with record(model, path):
        model(torch.randn(5, 8))
        model(torch.randn(5, 8))
    port.mkdir()
    for name, tensor in safetensors.torch.load_file(path).items():
        np.save(port / f"{name}.npy", tensor.numpy())
    assert json.loads(tx("diff", "--json", path, port))["equal"]
    np.save(port / "0.1#2.npy", np.ones((5, 8), np.float32))
    assert "0.1#2" in tx("diff", path, port, status=1)
