import collections
import dataclasses
import json
import os

import numpy as np
import pytest
import safetensors.torch
import torch
from support import ask, layout, names, python, tx

from tensor_explorer import _binary, snapshot
from tensor_explorer._view import DTYPES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s.safetensors"


TORCH_VIEWS = {
    "whole": lambda x: x,
    "permuted": lambda x: x.permute(2, 0, 1),
    "sliced": lambda x: x[1:, ::2, 1:3],
    "expanded": lambda x: x[1, :, :1].expand(5, 3, 4),
    "windows": lambda x: x.flatten()[3:].unfold(0, 4, 2),
    "one element": lambda x: x[1, 2, 3],
    "empty": lambda x: x[1:, 3:],
    "requires grad": lambda x: torch.nn.Parameter(x).mT * 2,
}


@pytest.mark.parametrize("make", TORCH_VIEWS.values(), ids=TORCH_VIEWS)
def test_a_torch_view_keeps_its_layout_and_values(path, make):
    y = make(torch.arange(24.0).view(2, 3, 4))
    snapshot(path, y=y)
    assert layout(path, "y") == (y.shape, y.stride(), y.storage_offset())
    assert ask(path, "y.tolist(), len(y.bytes())") == [y.tolist(), 96]


NUMPY_VIEWS = {
    "reversed": (lambda a: a[::-1, ::-2], 23),
    "fortran": (np.asfortranarray, 0),
    "broadcast": (lambda a: np.broadcast_to(a[2], (3, 6)), 12),
    "windows": (lambda a: np.lib.stride_tricks.sliding_window_view(a[1], 3), 6),
    "scalar": (lambda a: a[1, 1], 0),
}


@pytest.mark.parametrize(("make", "offset"), NUMPY_VIEWS.values(), ids=NUMPY_VIEWS)
def test_a_numpy_view_keeps_its_layout_values_and_rules(path, make, offset):
    y = make(np.arange(24, dtype=np.int32).reshape(4, 6))
    snapshot(path, y=y)
    found, strides, values = ask(path, "y, y.strides, y.tolist()")
    assert (found["rules"], found["offset"], tuple(strides), values) == ("numpy", offset, y.strides, y.tolist())
    assert ask(path, "y.flags.writeable") == np.asarray(y).flags.writeable


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_keeps_its_bits_and_opens_in_safetensors(path, dtype):
    raw = torch.arange(96, dtype=torch.uint8) % (2 if dtype == "bool" else 96)
    snapshot(path, odd=torch.ones(3, dtype=torch.int8), x=raw.view(getattr(torch, dtype)))
    assert ask(path, "x.dtype, x.bytes().tolist()") == [dtype, raw.tolist()]
    assert safetensors.torch.load_file(path)["x"].flatten().view(torch.uint8).tolist() == raw.tolist()


def test_a_storage_is_written_once_and_shared_across_libraries(path):
    x = torch.randn(500, 500)
    snapshot(path, t=x.T, x=x, bits=x.view(torch.int16)[7], a=x.numpy()[::-1], other=torch.ones(2))
    assert names(path) == ["t", "x", "bits", "a", "other"]
    assert [found["storage"] for found in ask(path, "t, x, bits, a, other")] == [1, 1, 1, 1, 2]
    assert ask(path, "x[499, 0] = 7; a[0, 0].item(), t[0, 499].item()") == [7, 7]
    assert path.stat().st_size < 1.01 * x.nbytes
    assert torch.equal(safetensors.torch.load_file(path)["x"], x)


@pytest.mark.parametrize("convert", [lambda x: x, torch.Tensor.numpy], ids=["torch", "numpy"])
def test_slices_of_a_large_storage_arrive_in_place_without_the_rest(path, convert):
    big = torch.arange(4096 * 2048, dtype=torch.int32).view(4096, 2048)
    rows, column = convert(big)[3000:3004, 5::7], convert(big)[:, 5]
    snapshot(path, rows=rows, column=column)
    assert layout(path, "rows") == (rows.shape, (2048, 7), 3000 * 2048 + 5)
    assert ask(path, "rows.tolist(), column.tolist()") == [rows.tolist(), column.tolist()]
    assert ask(path, "overlaps(rows, column), len(rows.bytes())") == [True, big.nbytes]
    assert path.stat().st_size < 30_000
    assert safetensors.torch.load_file(path)["rows"].tolist() == rows.tolist()


def test_a_meta_tensor_is_a_layout_at_any_size(path):
    m = torch.empty(10**6, 10**6, device="meta")
    snapshot(path, m=m, part=m[5:].T, other=torch.empty(3, device="meta"))
    assert layout(path, "part") == ((10**6, 10**6 - 5), (1, 10**6), 5 * 10**6)
    assert [(t["device"], t["storage"]) for t in ask(path, "m, part, other")] == [("meta", 1), ("meta", 1), ("meta", 2)]


def test_containers_keep_their_shape(path):
    @dataclasses.dataclass
    class Batch:
        ids: object
        rate: float

    pair = collections.namedtuple("Pair", "k v")(torch.ones(1), np.zeros(2))
    batch, layer = Batch(torch.tensor([4]), float("inf")), torch.nn.Linear(2, 3)
    snapshot(path, cache={0: pair, "0": [None, torch.ones(3)], (1, 2): 5}, batch=batch, layer=layer)
    assert names(path) == ["cache.0.0", "cache.0.1", "cache.0.1", "batch.ids", "layer.weight", "layer.bias"]
    assert ask(path, "cache[0][1].shape, cache['0'][0], cache['(1, 2)'], batch['rate']") == [[2], None, 5, "inf"]


def test_arguments_go_by_the_callers_names(path):
    first = second = torch.ones(1)
    k = torch.ones(2)
    snapshot(path, second, first, k * 2, k, k=first)
    assert names(path) == ["second", "first", "arg3", "arg4", "k"]


def test_with_no_argument_it_takes_the_callers_variables(path):
    def forward(x, heads, _hidden, label, layer):
        shape, past = x.shape, [x, "text"]
        snapshot(path)
        return shape, past

    forward(torch.ones(2, 6), 3, torch.ones(1), "word", torch.nn.Linear(1, 1))
    assert sorted(ask(path, f"list(load('{path}'))")) == ["heads", "past", "shape", "x"]
    assert ask(path, "x.view(shape[0], heads, -1).shape") == [2, 3, 2]


class Exporter:
    """A tensor of some other library."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__()


@pytest.mark.parametrize("exporter", [Exporter, OldExporter])
def test_dlpack_gives_strides_and_sharing(path, exporter):
    x = torch.arange(24, dtype=torch.bfloat16).view(4, 6)
    snapshot(path, x=x, y=exporter(x[1:, ::2].T), a=exporter(np.arange(4)[::-1]))
    assert layout(path, "y") == ((3, 3), (2, 6), 6)
    assert ask(path, "y.tolist(), overlaps(x, y), a.tolist()") == [x[1:, ::2].T.tolist(), True, [3, 2, 1, 0]]


def test_the_array_interface_needs_no_library(path):
    python(f"""
import ctypes, sys, types, tensor_explorer
memory = (ctypes.c_int16 * 6)(*range(6))
common = dict(version=3, typestr="<i2", shape=(3, 2))
address = ctypes.addressof(memory)
by_address = types.SimpleNamespace(__array_interface__=dict(common, data=(address, True), strides=(2, 6)))
by_buffer = types.SimpleNamespace(__array_interface__=dict(common, data=b"--" + bytes(memory), offset=2))
tensor_explorer.snapshot({str(path)!r}, by_address, by_buffer)
assert not {{"numpy", "torch"}} & set(sys.modules)
""")
    assert ask(path, "by_address.tolist(), by_buffer.tolist()") == [[[0, 3], [1, 4], [2, 5]], [[0, 1], [2, 3], [4, 5]]]


def test_importing_it_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import tensor_explorer; print(*set(sys.modules) - before)"
    assert {name.split(".")[0] for name in python(code).stdout.split()} <= {"tensor_explorer", "__future__"}


def test_what_tx_cannot_lay_out_arrives_as_a_copy_with_a_note(path):
    records = np.array([(1, 2.5), (3, 4.5)], dtype=[("a", "u1"), ("b", "f4")])
    raw = np.arange(9, dtype=np.uint8)
    given = {
        "field": records["b"],
        "swapped": np.arange(3, dtype=">i4"),
        "shifted": raw[1:].view(np.int16),
        "negated": torch.tensor([1 + 2j]).conj().imag,
    }
    snapshot(path, **given)
    for name, tensor in given.items():
        assert ask(path, f"{name}.tolist()") == tensor.tolist()
    notes = _binary.run(str(path)).stderr
    assert all(f": {name} " in notes for name in given)


def freed():
    x = torch.ones(4)
    x.untyped_storage().resize_(0)
    return x


def cycle():
    items = []
    items.append(items)
    return items


class Refuses:
    def __dlpack__(self, **_):
        raise BufferError("not today")


SKIPPED = {
    "a sparse tensor": lambda: torch.eye(2).to_sparse(),
    "a quantised tensor": lambda: torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8),
    "a nested tensor": lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged),
    "not initialised": torch.nn.UninitializedParameter,
    "freed": freed,
    "tx lacks, float8_e4m3fnuz": lambda: torch.zeros(2, dtype=torch.float8_e4m3fnuz),
    "tx lacks, object": lambda: np.array([None]),
    "of type str": lambda: "text",
    "of type type": lambda: np.ndarray,
    "holds itself": cycle,
    "not today": Refuses,
}


@pytest.mark.filterwarnings("ignore:.*quant")
@pytest.mark.parametrize(("words", "make"), SKIPPED.items(), ids=SKIPPED)
def test_what_cannot_be_shown_is_named_and_the_others_are_saved(path, words, make):
    bad = make()
    with pytest.warns(UserWarning, match=f"bad.* is skipped: .*{words}") as warned:
        snapshot(path, bad=bad, good=torch.ones(2))
    assert (names(path), warned[0].filename) == (["good"], __file__)
    assert words in _binary.run(str(path)).stderr


def test_a_distributed_tensor_is_named_and_skipped(path):
    from torch.distributed.tensor import DeviceMesh, DTensor, Shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    try:
        shard = DTensor.from_local(torch.ones(2), DeviceMesh("cpu", [0, 1]), [Shard(0)])
        with pytest.warns(UserWarning, match="shard is skipped: it is a distributed tensor"):
            snapshot(path, shard, local=shard.to_local())
    finally:
        torch.distributed.destroy_process_group()
    assert names(path) == ["local"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    snapshot(path, old=torch.ones(1))
    python(f"""
import resource, numpy, tensor_explorer
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
try:
    tensor_explorer.snapshot({str(path)!r}, new=numpy.ones(1 << 16))
except OSError:
    pass
""")
    assert (names(path), os.listdir(path.parent)) == (["old"], [path.name])


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no/s.safetensors"):
        snapshot(tmp_path / "no/s.safetensors", x=np.ones(1))
    with pytest.raises(OSError, match="not a file"):
        snapshot(tmp_path, x=np.ones(1))


def test_odd_names_stay_text(path):
    snapshot(path, **{"__metadata__": np.ones(1), 'é"\n': np.ones(2), "np": np.ones(3)})
    assert names(path) == ["__metadata__", 'é"\n', "np"]
    assert json.loads(tx("--json", "--unpack", path, "-e", "np_.shape")) == [3]
