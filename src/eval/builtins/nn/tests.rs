//! What the recorded answers of PyTorch cannot show: layers as objects, `meta`, accounting and wording.

use crate::eval::testing::{assert_refused, assert_shown, notes};

#[test]
fn a_layer_is_one_step_and_shows_its_settings_and_weights() {
    assert_shown(&[
        ("nn.Linear(3, 4, bias=False)", "Linear(in_features=3, out_features=4)"),
        ("nn.Sequential(nn.Conv1d(1, 2, 3), nn.ReLU())", "Sequential(Conv1d, ReLU)"),
        ("c = nn.Conv2d(3, 4, 2, padding=1); c.kernel_size, c.padding, c.out_channels", "((2, 2), (1, 1), 4)"),
        ("e = explain(nn.LayerNorm(3)(ones(2, 3))); e.op, e.kind, e.bytes", "('LayerNorm', 'compute', 24)"),
        ("e = explain(nn.Conv1d(1, 2, 2)(ones(1, 1, 4))); e.op, e.bytes, len(e.sources)", "('Conv1d', 24, 3)"),
        ("x = ones(3); nn.Dropout(0.9)(x) is x, nn.Identity(5, a=1)(x) is x", "(True, True)"),
        ("x = ones(2, 3, 4); nn.Flatten()(x)._base is x", "True"),
    ]);
}

#[test]
fn weights_statistics_and_settings_can_be_assigned() {
    assert_shown(&[
        (
            "l = nn.Linear(2, 2); l.weight = nn.Parameter(eye(2)); l.bias.data = ones(2); l(ones(2)).tolist()",
            "[2.0, 2.0]",
        ),
        (
            "b = nn.BatchNorm1d(1, eps=0); b.running_mean.data = ones(1); b.running_var = tensor([4.0]); b(tensor([[7.0]])).item()",
            "3.0",
        ),
        ("p = nn.MaxPool1d(2); p.stride = 1; p(arange(3.0)[None]).tolist()", "[[1.0, 2.0]]"),
    ]);
}

#[test]
fn a_container_reaches_the_layers_inside() {
    let model = "m = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.BatchNorm1d(2, affine=False)), abs); ";
    let cases = [
        ("list(m.state_dict())[1:3], len(m.parameters()), len(m)", "(['0.bias', '1.0.running_mean'], 2, 3)"),
        ("m.half(); m[0].weight.dtype, m[1][0].num_batches_tracked.dtype", "(float16, int64)"),
        ("m.to('sim:0')(ones(3, 2, device='sim:0')).device.type", "'sim'"),
        ("m.train()(eye(2)); m[1][0].training, m[1][0].num_batches_tracked.item()", "(True, 1)"),
        (
            "m.load_state_dict({'0.bias': ones(2), 'x': 1}, strict=False).unexpected_keys, m[0].bias.tolist()",
            "(['x'], [1.0, 1.0])",
        ),
        ("m.append(m); len(m.state_dict()), m", "(5, Sequential(Linear, Sequential, <function abs>, Sequential))"),
    ];
    for (code, expected) in cases {
        assert_shown(&[(&format!("{model}{code}"), expected)]);
    }
    assert_refused(&[
        (&format!("{model}m.load_state_dict({{'0.bias': ones(2)}})"), "0.weight"),
        (&format!("{model}m.load_state_dict({{'0.bias': ones(3)}}, strict=False)"), "0.bias has shape [2]"),
        ("nn.Sequential([nn.ReLU()])", "takes layers, not list"),
        ("m = nn.Sequential(); m.append(m)(ones(1))", "recursion"),
        ("nn.ModuleList([])(ones(1))", "cannot be called"),
    ]);
}

#[test]
fn shapes_of_any_size_are_known_on_meta() {
    let x = "x = empty(2**10, 4, 2**16, 2**16, device='meta').to(memory_format=torch.channels_last); ";
    for (code, expected) in [
        (
            "nn.Conv2d(4, 8, 3, stride=2, padding=1, padding_mode='reflect', device='meta')(x)",
            "(1024, 8, 32768, 32768)",
        ),
        ("nn.ConvTranspose2d(4, 2, 2, stride=2, device='meta')(x)", "(1024, 2, 131072, 131072)"),
        ("nn.BatchNorm2d(4, device='meta').train()(x)", "(1024, 4, 65536, 65536)"),
        ("F.group_norm(x, 2)", "(1024, 4, 65536, 65536)"),
        ("F.max_pool2d(x, 3, 2, ceil_mode=True, return_indices=True)[1]", "(1024, 4, 32768, 32768)"),
        ("F.avg_pool2d(x, 3, padding=1)", "(1024, 4, 21846, 21846)"),
        ("F.adaptive_avg_pool2d(x, 7)", "(1024, 4, 7, 7)"),
        ("F.interpolate(x, size=100, mode='bicubic', antialias=True)", "(1024, 4, 100, 100)"),
    ] {
        let facts = format!("{x}y = {code}; y.shape, y.is_contiguous(memory_format=torch.channels_last)");
        assert_shown(&[(&facts, &format!("({expected}, True)"))]);
    }
    assert_shown(&[
        (&format!("{x}F.cross_entropy(x, x[:, 0].long(), reduction='none').shape"), "(1024, 65536, 65536)"),
        (&format!("{x}x.median(1).indices.shape, x[0, 0].quantile(0.5, 0).shape"), "((1024, 65536, 65536), (65536,))"),
        (&format!("{x}torch.bucketize(x, x[0, 0, 0]).shape"), "(1024, 4, 65536, 65536)"),
    ]);
    assert_refused(&[(&format!("{x}x[0, 0, 0].unique()"), "meta")]);
}

#[test]
fn the_nearest_pixel_is_that_of_the_kernel_which_pytorch_picks() {
    let last_row =
        |rows| format!("F.interpolate(arange(2.0).repeat(1, 1, {rows}, 1), scale_factor=1.4)[0, 0, -1].tolist()");
    assert_shown(&[(&last_row(87), "[0.0, 1.0]"), (&last_row(91), "[0.0, 0.0]")]);
}

#[test]
fn a_refusal_names_what_does_not_fit() {
    assert_refused(&[
        ("nn.Linear(4, 2)(ones(5, 3))", "f32 [5, 3] does not fit a weight of f32 [2, 4]"),
        ("nn.Linear(3, 2)(ones(3).half())", "one dtype"),
        ("F.embedding(tensor([-1]), ones(3, 2))", "no negative index"),
        ("nn.Conv2d(3, 8, 1)(ones(1, 5, 5, 3))", "has 5 channels"),
        ("nn.Conv1d(1, 1, 4)(ones(1, 3))", "the kernel spans 4"),
        ("nn.Conv1d(1, 1, 3, stride=2, padding='same')", "stride of 1"),
        ("nn.BatchNorm2d(3)(ones(2, 3))", "takes 4 axes"),
        ("F.interpolate(ones(1, 1, 4), size=2, mode='bilinear')", "takes 4 axes"),
        ("F.cross_entropy(ones(2, 3), tensor([0, 3]))", "out of range for 3 classes"),
        ("F.cross_entropy(ones(2, 5, 3), zeros(2, 5).long())", "a target of shape [2, 3], not [2, 5]"),
    ]);
}

#[test]
fn a_default_that_surprises_gets_a_note() {
    assert!(notes("F.softmax(ones(2, 2, 2))")[0].contains("along axis 0"));
    assert!(notes("F.dropout(ones(4))")[0].contains("training=False"));
    assert!(notes("F.mse_loss(ones(4, 1), ones(4))")[0].contains("broadcast"));
    assert!(notes("nn.BatchNorm1d(2)(ones(3, 2))")[0].contains("eval mode"));
    assert_eq!(notes("nn.BatchNorm1d(2).eval()(ones(3, 2))"), [""; 0]);
}
