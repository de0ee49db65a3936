import contextlib
import copy
import gc
import json
import threading
import weakref

import einops
import pytest
import torch
import torch.nn.functional as F
from support import Terminal, line_of, tx
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from tensor_explorer import _binary, _replay, trace
from tensor_explorer._copies import Copy, Group, Layout, Site, Step


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(2, 8, 4, 16)


def found(work):
    with trace() as traced:
        work()
    return [(copy["op"], copy["kind"], copy["count"], copy["bytes"]) for copy in traced.copies]


def test_a_copy_has_its_line_its_reason_and_the_step_that_caused_it(x):
    with trace() as traced:
        y = x.transpose(1, 2)  # cause
        y = (y * 2).detach()
        for _ in range(3):
            y.reshape(2, 32, 16)  # copy
    (only,) = traced.copies
    reason = json.loads(tx("--json", "-e", "explain(ones(2, 8, 4, 16).transpose(1, 2).reshape(2, 32, 16))"))
    assert only == {
        "file": __file__,
        "line": line_of("copy"),
        "op": "reshape",
        "kind": "layout",
        "count": 3,
        "bytes": 3 * x.nbytes,
        "reason": f"{reason['reason']}; caused by .transpose(1, 2) at test_trace.py:{line_of('cause')}",
        "cause": {"file": __file__, "line": line_of("cause"), "op": "transpose"},
        "fix": reason["fix"],
    }


CAUSES = {
    "[:, :, :, ::3]": lambda x: x[..., ::3].unsqueeze(0).flatten(),
    "split": lambda x: x.split(8, -1)[1].view(2, 32, 8).contiguous(),
    "split_with_sizes": lambda x: x.split([4, 12], -1)[1].flatten(),
    ".expand(2, 8, 3, 4, 16)": lambda x: x[:, :, None].expand(2, 8, 3, 4, 16).reshape(2, 24, 4, 16),
    ".permute(0, 3, 1, 2)": lambda x: x.permute(0, 3, 1, 2).relu().half().half().flatten(),
    "mT": lambda x: x.mT.contiguous(),
    "einsum": lambda x: torch.einsum("bthd,bthd->bh", x, x),
}


@pytest.mark.parametrize(("cause", "work"), CAUSES.items(), ids=CAUSES)
def test_the_cause_is_the_earliest_step_that_made_the_copy_necessary(x, cause, work):
    with trace() as traced:
        work(x)
    (layout,) = (copy for copy in traced.copies if copy["kind"] == "layout")
    assert f"caused by {cause} at test_trace.py" in layout["reason"]


def test_the_cause_is_followed_through_what_an_operator_computes_on_the_way(x):
    with trace() as traced:
        q = x.transpose(1, 2)
        F.scaled_dot_product_attention(q, q, q, dropout_p=0.5)
    assert [(copy["count"], copy["cause"]["op"]) for copy in traced.copies] == [(3, "transpose")]


def test_no_cause_is_named_for_strides_from_before_the_trace(x):
    y = x.mT
    with trace() as traced:
        y.add_(1).contiguous()
    assert [(copy["reason"], copy["cause"]) for copy in traced.copies] == [
        ("strides [512, 64, 1, 16] become [512, 64, 4, 1]", None)
    ]


COPIES = {
    "matmul": (lambda y: y @ y.mT, [("matmul", "layout", 2, 8192)]),
    "linear": (lambda y: F.linear(y, torch.ones(5, 16)), [("linear", "layout", 1, 4096)]),
    "inside mm": (lambda y: y[0, :, ::2, 0] @ torch.ones(4, 3), [("matmul", "layout", 1, 64)]),
    "convolution": (lambda y: F.conv2d(y, torch.ones(3, 4, 3, 3)), [("conv2d", "layout", 1, 4096)]),
    "layer norm": (lambda y: F.layer_norm(y, [16]), [("layer_norm", "layout", 1, 4096)]),
    "cast": (lambda y: y.half(), [("to", "dtype", 1, 2048)]),
    "promotion": (lambda y: y + torch.arange(16), [("add", "dtype", 1, 64)]),
    "memory format": (lambda y: y.to(memory_format=torch.channels_last), [("to", "layout", 1, 4096)]),
    "assignment": (lambda y: torch.empty(y.shape).copy_(y), [("copy_", "layout", 1, 4096)]),
    "into another order": (lambda y: y.copy_(torch.ones(y.shape)), [("copy_", "layout", 1, 4096)]),
    "views": (lambda y: (y.reshape(2, 4, 8, 4, 4), y.mT[0], y.float(), y.transpose(1, 2).contiguous()), []),
    "numbers": (lambda y: torch.where(y > 0, y * 2.5, 0).mean(), []),
    "results": (lambda y: (y.clone(), torch.cat([y, y]), F.pad(y, (1, 1)), y.to("meta")), []),
    "bias": (lambda y: torch.addmm(torch.ones(3), torch.ones(5, 2), torch.ones(2, 3)), []),
}


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(("work", "expected"), COPIES.values(), ids=COPIES)
def test_hidden_copies_are_found_and_nothing_else(x, work, expected, mode):
    with mode(), trace() as traced:
        work(x.transpose(1, 2))
    assert [(copy["op"], copy["kind"], copy["count"], copy["bytes"]) for copy in traced.copies] == expected
    assert all(copy["file"] == __file__ and "cannot replay" not in copy["reason"] for copy in traced.copies)


def test_autocast_and_backward_are_seen(x):
    layer = nn.Linear(16, 5, bias=False)
    with torch.autocast("cpu"):
        assert found(lambda: layer(x)) == [("linear", "dtype", 2, (x.nbytes + layer.weight.nbytes) // 2)]
    loss = x.requires_grad_().view(2, 32, 16).mT.contiguous().mul(torch.ones(2, 16, 32)).sum()
    assert found(loss.backward) == [("copy_ in backward", "layout", 1, x.nbytes)]


def test_the_line_is_the_users_and_not_a_librarys(x):
    layer = nn.Sequential(nn.Flatten())
    with trace() as traced:
        einops.rearrange(x, "b t h d -> b h (t d)")  # einops
        layer(x.mT[:1])  # module
    lines = [(copy["file"], copy["line"]) for copy in traced.copies]
    assert lines == [(__file__, line_of("einops")), (__file__, line_of("module"))]


def test_the_table_and_the_script_tell_the_same(x, tmp_path):
    with trace() as traced:
        x.half()
        y = x.transpose(1, 2)
        y @ y.mT
        x.to(torch.float8_e4m3fnuz)
    headline, titles, *rows = str(traced).splitlines()
    assert (headline, titles.split()) == ("4 copies, 11.0 KiB", ["bytes", "count", "op", "line"])
    assert rows[0].split()[:4] == ["8.0", "KiB", "2", "matmul"] and rows[0].endswith("y @ y.mT")
    assert [row.strip() for row in rows[1::2]] == [copy["reason"] for copy in traced.copies]
    assert traced.copies[2]["reason"] == "tx cannot replay this copy"

    traced.save(tmp_path / "copies.tx")
    replayed = [json.loads(line) for line in tx("--json", tmp_path / "copies.tx").splitlines()]
    assert [(t["device"], t["dtype"], t["shape"]) for t in replayed] == [
        ("meta", "float32", [8, 8, 16]),
        ("meta", "float16", [2, 8, 4, 16]),
    ]
    with Terminal([_binary.path(), "-i", "copies.tx"], tmp_path) as terminal:
        terminal.expect_words("matmul: 2 copies, 8.0 KiB")


@pytest.mark.parametrize("devices", [("cpu", "cuda:0"), ("mps:0", "cpu"), ("cuda:1", "cuda:0")])
def test_the_reason_for_a_move_names_the_real_devices(devices):
    move = Copy(Site("model.py", 1, "to"), "device", 4, Step(Layout("float32", (1,), (1,))), "", devices)
    (finding,) = _replay.explain([Group(move, 1, 4)])
    assert finding.reason == "{} and {} share no memory".format(*devices)


def test_a_run_with_no_copy_says_so(tmp_path):
    with trace() as traced:
        pass
    traced.save(tmp_path / "copies.tx")
    assert (traced.copies, tx(tmp_path / "copies.tx")) == ([], "")
    assert str(traced).startswith("No copy")


def test_a_model_on_meta_is_traced_at_any_size():
    huge = torch.empty(10**6, 10**6, device="meta")
    assert found(lambda: huge.T.flatten()) == [("flatten", "layout", 1, 4 * 10**12)]


@pytest.mark.parametrize("training", [True, False], ids=["training", "fused inference"])
def test_results_gradients_and_random_state_are_unchanged(x, training):
    def run(model):
        torch.manual_seed(1)
        with torch.set_grad_enabled(training):
            result = model(x.flatten(2))
        if training:
            result.square().sum().backward()
            torch.optim.Adam(model.parameters()).step()
        return result, *model.parameters(), torch.get_rng_state()

    model = nn.TransformerEncoderLayer(64, 4, 32, batch_first=True).train(training)
    plain = run(copy.deepcopy(model))
    with trace():
        traced = run(copy.deepcopy(model))
    assert all(map(torch.equal, plain, traced))


def test_subclasses_modes_and_compiled_code_work_as_without_it(x):
    class Counted(torch.Tensor):
        calls = 0

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            Counted.calls += 1
            return super().__torch_function__(func, types, args, kwargs)

    def run():
        Counted.calls = 0
        made = [Counted([1.0, 2.0]), Counted(2).zero_(), x.as_subclass(Counted).mT.flatten(), nn.Parameter(x)]
        with torch.device("meta"):
            made.append(x.mT.flatten() * 2)
        with FlopCounterMode(display=False) as flops:
            made += [x.mT @ x * 2, torch.tensor(flops.get_total_flops())]
        made.append(torch.vmap(lambda y: y.mT.flatten())(x))
        made.append(torch.compile(lambda y: y.mT.flatten() + 1, backend="aot_eager")(x))
        made.append(torch.eye(2).to_sparse().t().double().to_dense())
        return Counted.calls, [(type(tensor), tensor.tolist()) for tensor in made]

    plain = run()
    with trace():
        assert run() == plain


def test_it_stops_on_an_error_and_keeps_no_tensor(x):
    with pytest.raises(RuntimeError, match="view size is not compatible"), trace() as traced:
        made = weakref.ref(x.mT.contiguous())
        x.mT.view(-1)
    x.mT.contiguous()
    gc.collect()
    assert ([copy["count"] for copy in traced.copies], made()) == ([1], None)


def test_traces_nest_and_keep_to_their_thread(x):
    elsewhere = []
    with trace() as outer:
        x.half()
        inner = found(x.double)
        for work in x.int, lambda: elsewhere.extend(found(x.long)):
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        x.bool()
    assert (inner, elsewhere) == ([("to", "dtype", 1, 8192)], [("to", "dtype", 1, 8192)])
    assert [copy["bytes"] for copy in outer.copies] == [8192, 2048, 1024]
