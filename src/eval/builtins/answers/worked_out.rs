//! Answers that no library can give, worked out from the definitions in the reference.

/// Code, and what it prints followed by its value. `folder` is a temporary one.
#[rustfmt::skip]
pub const ANSWERS: &[(&str, &str)] = &[
    // Layouts and addresses: offset + Σ index × stride, times the item size.
    ("x = empty_strided((2, 3), (4, 1)); x.stride(), x.untyped_storage().nbytes(), x.sum().item()", "((4, 1), 28, 0.0)"),
    ("x = arange(3).new_empty_strided((2, 3), (1, 2)); x.stride(), x.dtype.name", "((1, 2), 'int64')"),
    ("torch.empty_permuted((2, 3, 4), (0, 2, 1)).stride()", "(12, 1, 3)"),
    ("zeros(2).typestr, zeros(4, 4)[1:3, ::2].span, zeros(4, 4).T.address(1, 2), hex(255)", "('<f4', (16, 44), 36, '0xff')"),
    ("ones(1).bytes().tolist(), arange(4)[2:].storage().tolist()", "([0, 0, 128, 63], [0, 1, 2, 3])"),
    ("x = zeros(4); x[1:].data_ptr() - x.untyped_storage().data_ptr()", "4"),
    ("wrap(arange(8, dtype=uint8), int16, (2,), (4,), 2).tolist()", "[770, 1798]"),
    ("np.arange(2, dtype=np.int16).tobytes().tolist()", "[0, 0, 1, 0]"),
    ("zeros(2, 3, 4, 5).named('NCHW').permute('NHWC').names", "('N', 'H', 'W', 'C')"),
    ("image(zeros(4, 6, 3), 'BGR').names", "('H', 'W', 'BGR')"),
    ("same_layout(zeros(2, 3), zeros(3, 2).T), same_layout(zeros(2, 3), ones(2, 3))", "(False, True)"),
    ("x = arange(8); overlaps(x[::2], x[1::2]), overlaps(x[::2], x[3:5])", "(False, True)"),
    // Seeds: the first values of PyTorch's and NumPy's generators after seed 1.
    ("torch.manual_seed(1); torch.cuda.manual_seed(5); round(rand(1).item(), 4)", "0.7576"),
    ("round(np.random.default_rng(1).random().item(), 4)", "0.417"),
    // Devices.
    ("d = torch.device('sim', 1); d.type, d.index, ones(2, device=d).get_device()", "('sim', 1, 1)"),
    ("x = arange(2, device='sim:0').cpu(); x.is_cpu, x.tolist(), transfers()[0]['bytes']", "(True, [0, 1], 16)"),
    ("ones(2).is_pinned(), ones(2).pin_memory().is_pinned()", "(False, True)"),
    ("ones(2, device='sim:0').stream == torch.cuda.current_stream('sim:0'), ones(2).stream", "(True, None)"),
    ("synchronize(), ones(2, device='sim:0').stream.synchronize(), torch.cuda.empty_cache()", "(None, None, None)"),
    ("torch.cuda.is_available() == (torch.cuda.device_count() > 0), devices()[0]['device'].type", "(True, 'cpu')"),
    ("x = ones(3, device='sim:77'); torch.cuda.memory_allocated('sim:77'), 'simulated' in torch.cuda.get_device_name('sim:77')", "(12, True)"),
    ("m = mirror(arange(2), 'sim:0'); m.on_device().add_(1); m.state, m.on_host().tolist(), m.state", "('device', [1, 2], 'synced')"),
    // Files give back what was saved.
    ("np.save(folder + '/a', np.arange(3)); load(folder + '/a.npy').tolist()", "[0, 1, 2]"),
    ("np.savez(folder + '/b', x=np.arange(2)); load(folder + '/b.npz')['x'].tolist()", "[0, 1]"),
    ("save(eye(2), folder + '/c.csv'); np.loadtxt(folder + '/c.csv').tolist()", "[[1.0, 0.0], [0.0, 1.0]]"),
    ("np.int16(258).tofile(folder + '/d'); np.fromfile(folder + '/d', np.uint8).tolist()", "[2, 1]"),
    ("save({'w': eye(2)}, folder + '/e.safetensors', {'step': 3}); metadata(load(folder + '/e.safetensors'))", "{'step': '3'}"),
    ("dequantize({'weight': eye(2).to(float8_e4m3fn), 'weight_scale': tensor(0.5)})['weight'].tolist()", "[[0.5, 0.0], [0.0, 0.5]]"),
    // Inspection.
    ("x = arange(6).view(2, 3); diff(x, x.T)['equal'], assert_close(x, x.clone())", "(False, None)"),
    ("e = explain(ones(2, 3).T.reshape(6)); e.kind, e.bytes, e.axes", "('copy', 24, [0, 1])"),
    ("h = history(ones(2, 3).T); len(h), h[0].kind, h[1].output.strides", "(2, 'source', (1, 3))"),
    ("c = cost(ones(32, 32).T); c.run, c.cache_lines, c.warp_sectors, c.bank_conflicts", "(1, 64, 32, 32)"),
    ("s = stats(tensor([0.0, 4.0, nan, inf])); s.min, s.max, s.mean, s.std, s.nan, s.inf, s.zeros", "(0.0, 4.0, 2.0, 2.0, 1, 1, 1)"),
    ("draw(arange(2), folder + '/f.svg'); np.fromfile(folder + '/f.svg', np.uint8, 4).tolist()", "[60, 63, 120, 109]"),
    // Python's own, where tx prints its values in its own way.
    ("print('shape', ones(2, 3).shape); str(ones(2).dtype)", "shape (2, 3)\n'float32'"),
];
