//! The layers that have no weights: each is a function of `F`, with all but its input given beforehand.

use super::layer::{Forward, Layer, ONE_INPUT};
use super::{activations, convolution, functions, interpolation, losses, per_axis, pooling};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::eval::Value;
use crate::eval::builtins::Effect::Answers;
use crate::eval::builtins::shaping::padding::padded_in_mode;
use crate::eval::builtins::shaping::{pictures, reshapes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::dispatch::call_member;
use crate::eval::signature::Signature;

static INPUT_AND_TARGET: Signature = Signature::new("x|input, target");

/// Rows for layers of one description, each as `Class(example's settings)(example's input) => function`.
macro_rules! layers {
    ($($summary:literal $inputs:ident { $($class:ident $signature:tt ($settings:literal)($input:expr) => $forward:expr,)* })*) => {
        &[$($(row! {
            spellings: concat!("nn.", stringify!($class)), signature: $signature, effect: Answers, summary: $summary,
            example: concat!("nn.", stringify!($class), "(", $settings, ")(", $input, ")"),
            run: |call| Ok(Layer::create(call, Forward::Function(&$inputs, $forward), []))
        },)*)*]
    };
}

/// An example's input.
macro_rules! ramp {
    ($($shape:literal)?) => {
        concat!("torch.arange(-4.0, 8)" $(, ".view(", $shape, ")")?)
    };
}

const IN_PLACE: &str = "inplace=False";
const MAX: &str = "kernel_size, stride=None, padding=0, dilation=1, return_indices=False, ceil_mode=False";
const AVERAGE: &str =
    "kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None";
const ADAPTIVE_MAX: &str = "output_size, return_indices=False";
const REDUCTION: &str = "*, reduction=\"mean\"";

pub const ROWS: &[Builtin] = layers! {
    "Hands its input back." ONE_INPUT {
        Identity "*ignored, **keywords" ("")(ramp!()) => |call| call.get("x"),
    }
    "F.dropout in training mode; in eval mode it hands its input back." ONE_INPUT {
        Dropout "p=0.5, inplace=False" ("0.0")(ramp!()) => functions::dropout,
    }
    "The activation of that name in F." ONE_INPUT {
        ReLU IN_PLACE ("")(ramp!()) => activations::relu,
        ReLU6 IN_PLACE ("")(ramp!()) => activations::relu6,
        SiLU IN_PLACE ("")(ramp!()) => activations::silu,
        Mish IN_PLACE ("")(ramp!()) => activations::mish,
        SELU IN_PLACE ("")(ramp!()) => activations::selu,
        Hardswish IN_PLACE ("")(ramp!()) => activations::hard_swish,
        Hardsigmoid IN_PLACE ("")(ramp!()) => activations::hard_sigmoid,
        Tanh "" ("")(ramp!()) => |call| of_input(call, "tanh"),
        Sigmoid "" ("")(ramp!()) => |call| of_input(call, "sigmoid"),
        LogSigmoid "" ("")(ramp!()) => activations::log_sigmoid,
        Softsign "" ("")(ramp!()) => activations::softsign,
        ELU "alpha=1.0, inplace=False" ("0.5")(ramp!()) => activations::elu,
        CELU "alpha=1.0, inplace=False" ("0.5")(ramp!()) => activations::celu,
        LeakyReLU "negative_slope=0.01, inplace=False" ("0.2")(ramp!()) => activations::leaky_relu,
        Hardtanh "min_val=-1.0, max_val=1.0, inplace=False" ("-2, 3")(ramp!()) => activations::hard_tanh,
        GELU "approximate=\"none\"" ("")(ramp!()) => activations::gelu,
        Softplus "beta=1.0, threshold=20.0" ("2")(ramp!()) => activations::softplus,
        GLU "dim=-1" ("")(ramp!()) => activations::glu,
        Softmax "dim=None" ("dim=-1")(ramp!("3, 4")) => |call| activations::softmax(call, false),
        LogSoftmax "dim=None" ("dim=0")(ramp!("3, 4")) => |call| activations::softmax(call, true),
    }
    "The pooling of that name in F." ONE_INPUT {
        MaxPool1d MAX ("2")(ramp!("1, 3, 4")) => |call| pooling::max_pool(call, 1),
        MaxPool2d MAX ("2, ceil_mode=True")(ramp!("1, 1, 3, 4")) => |call| pooling::max_pool(call, 2),
        MaxPool3d MAX ("2")(ramp!("1, 1, 2, 2, 3")) => |call| pooling::max_pool(call, 3),
        AvgPool1d AVERAGE ("2")(ramp!("1, 3, 4")) => |call| pooling::average_pool(call, 1),
        AvgPool2d AVERAGE ("2, padding=1")(ramp!("1, 1, 3, 4")) => |call| pooling::average_pool(call, 2),
        AvgPool3d AVERAGE ("2")(ramp!("1, 1, 2, 2, 3")) => |call| pooling::average_pool(call, 3),
        AdaptiveMaxPool1d ADAPTIVE_MAX ("3")(ramp!("1, 3, 4")) => |call| pooling::adaptive_max_pool(call, 1),
        AdaptiveMaxPool2d ADAPTIVE_MAX ("2")(ramp!("1, 1, 3, 4")) => |call| pooling::adaptive_max_pool(call, 2),
        AdaptiveMaxPool3d ADAPTIVE_MAX ("2")(ramp!("1, 1, 2, 2, 3")) => |call| pooling::adaptive_max_pool(call, 3),
        AdaptiveAvgPool1d "output_size" ("3")(ramp!("1, 3, 4")) => |call| pooling::adaptive_average_pool(call, 1),
        AdaptiveAvgPool2d "output_size" ("1")(ramp!("1, 2, 3, 2")) => |call| pooling::adaptive_average_pool(call, 2),
        AdaptiveAvgPool3d "output_size" ("2")(ramp!("1, 1, 2, 2, 3")) => |call| pooling::adaptive_average_pool(call, 3),
    }
    "F.pad, in the mode of that name; one width stands for all." ONE_INPUT {
        ZeroPad1d "padding" ("1")(ramp!("3, 4")) => |call| pad(call, 1, "constant"),
        ZeroPad2d "padding" ("(1, 0, 0, 1)")(ramp!("3, 4")) => |call| pad(call, 2, "constant"),
        ReflectionPad1d "padding" ("2")(ramp!("3, 4")) => |call| pad(call, 1, "reflect"),
        ReflectionPad2d "padding" ("1")(ramp!("1, 3, 4")) => |call| pad(call, 2, "reflect"),
        ReplicationPad1d "padding" ("2")(ramp!("3, 4")) => |call| pad(call, 1, "replicate"),
        ReplicationPad2d "padding" ("1")(ramp!("1, 3, 4")) => |call| pad(call, 2, "replicate"),
        ConstantPad1d "padding, value" ("1, 9")(ramp!("3, 4")) => |call| pad(call, 1, "constant"),
        ConstantPad2d "padding, value" ("1, 9")(ramp!("3, 4")) => |call| pad(call, 2, "constant"),
    }
    "The function of that name, as a layer." ONE_INPUT {
        Flatten "start_dim=1, end_dim=-1" ("")(ramp!("2, 2, 3")) => reshapes::flatten,
        Unflatten "dim, unflattened_size" ("0, (3, 4)")(ramp!()) => |call| reshapes::unflatten(call, "unflattened_size"),
        PixelShuffle "upscale_factor" ("2")(ramp!("4, 1, 3")) => pictures::pixel_shuffle,
        PixelUnshuffle "downscale_factor" ("2")(ramp!("1, 2, 6")) => pictures::pixel_unshuffle,
        Unfold "kernel_size, dilation=1, padding=0, stride=1" ("2")(ramp!("1, 3, 4")) => convolution::unfold,
        Fold "output_size, kernel_size, dilation=1, padding=0, stride=1" ("(2, 4), 2")(ramp!("4, 3")) => convolution::fold,
    }
    "F.interpolate." ONE_INPUT {
        Upsample "size=None, scale_factor=None, mode=\"nearest\", align_corners=None, recompute_scale_factor=None"
            ("scale_factor=2")(ramp!("1, 3, 4")) => interpolation::interpolate,
    }
    "The loss of that name in F, to call with an input and a target." INPUT_AND_TARGET {
        CrossEntropyLoss "weight=None, *, ignore_index=-100, reduction=\"mean\", label_smoothing=0.0"
            ("label_smoothing=0.1")("torch.eye(2), torch.tensor([1, 1])") => losses::cross_entropy,
        NLLLoss "weight=None, *, ignore_index=-100, reduction=\"mean\"" ("")("torch.eye(2), torch.tensor([1, 1])") => losses::nll_loss,
        MSELoss REDUCTION ("")("torch.arange(4.0), torch.ones(4)") => losses::mse_loss,
        L1Loss REDUCTION ("reduction=\"sum\"")("torch.arange(4.0), torch.ones(4)") => losses::l1_loss,
        SmoothL1Loss "*, reduction=\"mean\", beta=1.0" ("")("torch.arange(4.0), torch.ones(4)") => losses::smooth_l1_loss,
        HuberLoss "reduction=\"mean\", delta=1.0" ("delta=2.0")("torch.arange(4.0), torch.ones(4)") => losses::huber_loss,
        BCELoss "weight=None, *, reduction=\"mean\"" ("")("torch.tensor([0.25]), torch.ones(1)") => losses::binary_cross_entropy,
        BCEWithLogitsLoss "weight=None, *, reduction=\"mean\", pos_weight=None"
            ("")("torch.arange(4.0), torch.ones(4)") => losses::binary_cross_entropy_with_logits,
        KLDivLoss "*, reduction=\"mean\", log_target=False" ("reduction=\"sum\"")("torch.ones(2), torch.ones(2) / 2") => losses::kl_div,
    }
};

fn of_input(call: &mut Call, function: &str) -> Result<Value> {
    call_member(call, "torch", function, [call.value("x")].into())
}

fn pad(call: &mut Call, rank: usize, mode: &str) -> Result<Value> {
    let (x, widths) = (call.x()?, per_axis(call, "padding", 2 * rank)?.unwrap_or_default());
    let value = call.get_or("value", Scalar::Int(0))?;
    padded_in_mode(call, &x, &widths, mode, value).and_then(|padded| call.returns(padded))
}
