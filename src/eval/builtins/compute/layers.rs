//! `torch.nn` layers in eval mode: a function of `F`, with all but its input given beforehand.

use itertools::Itertools;

use crate::backend::{Device, Lane};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::{Answers, Creates, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::{Arguments, Call, Site};
use crate::eval::collections::DictEdit;
use crate::eval::dispatch::{self, call_member};
use crate::eval::heap::Shared;
use crate::eval::value::Owner;
use crate::eval::{Dict, Key, Object, Value, show};
use crate::layout::Layout;
use crate::tensor::{Step, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "nn.Linear", signature: "in_features, out_features, bias=True, device=None, dtype=None",
        effect: Creates,
        summary: "F.linear, with the weights that PyTorch draws from the same seed.",
        example: "nn.Linear(3, 4)(torch.ones(2, 3))", run: |call| {
        let shape = [call.get("out_features")?, call.get("in_features")?];
        Layer::new(call, "linear", &["in_features", "out_features"], &[]).with_filters(call, &shape)
    } },
    row! { spellings: "nn.Conv2d",
        signature: "in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, bias=True, *, device=None, dtype=None",
        effect: Creates,
        summary: "F.conv2d, with the weights that PyTorch draws from the same seed.",
        example: "nn.Conv2d(3, 8, 2, stride=2)(torch.ones(1, 3, 4, 4))", run: convolution },
    row! { spellings: "nn.Embedding", signature: "num_embeddings, embedding_dim, *, device=None, dtype=None",
        effect: Creates,
        summary: "F.embedding, with normal weights.",
        example: "nn.Embedding(10, 4)(torch.tensor([2, 0]))", run: |call| {
        let shape = [call.get("num_embeddings")?, call.get("embedding_dim")?];
        let blank = blank(call, &shape)?;
        let (count, dtype) = (blank.0.count(), blank.1);
        let weight = call.drawing(|call, sampler| call.drawn(blank, |n| Scalar::Float(sampler.normal(dtype, n, count))))?;
        Layer::new(call, "embedding", &["num_embeddings", "embedding_dim"], &[]).holding(call, [("weight", Some(weight))])
    } },
    row! { spellings: "nn.LayerNorm",
        signature: "normalized_shape, eps=1e-5, elementwise_affine=True, bias=True, device=None, dtype=None",
        effect: Creates,
        summary: "F.layer_norm, with a weight of ones and a bias of zeros.",
        example: "nn.LayerNorm(4)(torch.arange(4.0))", run: normalisation },
    row! { spellings: "nn.RMSNorm",
        signature: "normalized_shape, eps=None, elementwise_affine=True, device=None, dtype=None", effect: Creates,
        summary: "F.rms_norm, with a weight of ones.",
        example: "nn.RMSNorm(4)(torch.arange(4.0))", run: normalisation },
    row! { spellings: "nn.Dropout nn.Identity", signature: "p=0.5, *ignored, **keywords", effect: Answers,
        summary: "Hands its input back, as in eval mode.",
        example: "nn.Dropout(0.1)(torch.ones(3))", run: |call| {
        let shown: &[_] = if call.name == "Dropout" { &["p"] } else { &[] };
        Ok(Value::object(Layer { passed: Shared::new(Dict::record([("training", false.into())])), ..Layer::new(call, "dropout", shown, &[]) }))
    } },
    row! { spellings: "nn.ReLU nn.SiLU nn.Mish", signature: "inplace=False", effect: Answers,
        summary: "The activation of that name.",
        example: "nn.ReLU()(torch.arange(-2, 3))", run: |call| activation(call, &["inplace"]) },
    row! { spellings: "nn.Tanh nn.Sigmoid", signature: "", effect: Answers,
        summary: "The function of that name.", example: "nn.Tanh()(torch.ones(3))", run: |call| activation(call, &[]) },
    row! { spellings: "nn.GELU", signature: "approximate=\"none\"", effect: Answers,
        summary: "F.gelu.", example: "nn.GELU()(torch.ones(3))", run: |call| activation(call, &["approximate"]) },
    row! { spellings: "nn.Softmax", signature: "dim=None", effect: Answers,
        summary: "F.softmax.", example: "nn.Softmax(dim=-1)(torch.ones(4))", run: |call| activation(call, &["dim"]) },
    row! { spellings: "nn.Parameter", signature: "x|data, requires_grad=True", effect: Answers,
        summary: "The tensor itself, since there are no gradients.",
        example: "nn.Parameter(torch.ones(3))", run: |call| call.get("x") },
    row! { spellings: "Module.eval Module.requires_grad_", signature: "layer, requires_grad=True", effect: Answers,
        summary: "The layer itself, which is always in eval mode.",
        example: "nn.Linear(3, 4).eval()", run: |call| call.get("layer") },
    row! { spellings: "Module.to Module.cpu Module.cuda Module.float Module.double Module.half Module.bfloat16",
        signature: "layer, *arguments, **keywords", effect: ViewsOrCopies,
        summary: "The layer itself, after its weights have gone through that method.",
        example: "nn.Linear(3, 4).half().weight", run: converted },
    row! { spellings: "Module.state_dict", signature: "layer", effect: Answers,
        summary: "The layer's weights, by name.",
        example: "nn.Linear(3, 4).state_dict()", run: |call| {
        Ok(Value::dict(call.object::<Layer>("layer")?.passed.get().iter().filter(|(_, value)| value.as_array().is_some()).map(|(name, value)| (name.clone(), value.clone()))))
    } },
];

type Named = Vec<(&'static str, Value)>;

struct Layer {
    class: String,
    function: String,
    /// The constructor's arguments that only describe the layer.
    shown: Vec<&'static str>,
    /// Those, and the function's keywords, weights among them.
    passed: Shared<Dict>,
}

impl Layer {
    fn new(call: &Call, function: &str, shown: &[&'static str], passed: &[&'static str]) -> Self {
        let given = |names: &[&'static str]| -> Named {
            names.iter().filter_map(|&name| Some((name, call.given(name)?))).collect()
        };
        Self {
            class: call.name.to_owned(),
            function: function.to_owned(),
            shown: shown.to_vec(),
            passed: Shared::new(Dict::record([given(shown), given(passed)].concat())),
        }
    }

    fn holding(self, call: &Call, weights: impl IntoIterator<Item = (&'static str, Option<Tensor>)>) -> Result<Value> {
        for (name, tensor) in weights {
            let edit = DictEdit::Set(Key::Str(name.to_owned()), tensor.map(|it| call.rules.value(it)).into());
            self.passed.edit(call.runtime.heap, edit);
        }
        Ok(Value::object(self))
    }

    /// With a weight of `shape`, outputs first, and a bias: both uniform within 1/√(inputs to each output).
    fn with_filters(self, call: &mut Call, shape: &[usize]) -> Result<Value> {
        let inputs: f64 = shape[1..].iter().map(|&size| size as f64).product();
        let (bound, has_bias) = (if inputs > 0.0 { inputs.sqrt().recip() } else { 0.0 }, call.flag("bias", true)?);
        let mut uniform = |shape| {
            let blank = blank(call, shape)?;
            let (dtype, bound) = (blank.1, Scalar::Float(bound).cast(Lane::of(blank.1).dtype()).to_f64());
            call.drawing(|call, sampler| {
                call.drawn(blank, |_| Scalar::Float((2.0 * sampler.uniform(dtype) - 1.0) * bound))
            })
        };
        let weights =
            [("weight", Some(uniform(shape)?)), ("bias", has_bias.then(|| uniform(&shape[..1])).transpose()?)];
        self.holding(call, weights)
    }
}

impl Object for Layer {
    fn type_name(&self) -> &'static str {
        "Module"
    }

    fn describe(&self) -> String {
        let mut settings = self.fields();
        settings.retain(|(name, value)| {
            !matches!(&**name, "weight" | "bias" | "training") && !matches!(value, Value::Object(_))
        });
        format!(
            "{}({})",
            self.class,
            settings.iter().map(|(name, value)| format!("{name}={}", show::brief(value))).join(", ")
        )
    }

    fn attributes(&self) -> Option<&Shared<Dict>> {
        Some(&self.passed)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, site: &mut Site, mut arguments: Arguments) -> Result<Value> {
        if arguments.positional.len() + arguments.keywords.len() != 1 {
            bail!("{} takes one tensor", self.describe());
        }
        arguments.keywords.extend(self.fields().into_iter().filter(|(name, _)| !self.shown.contains(&name.as_str())));
        let (mark, function) = (Step::mark(), dispatch::function(&self.function, Owner::Module("F")));
        Ok(dispatch::as_one_step(dispatch::call(site, &function, arguments)?, mark, &self.class))
    }
}

fn blank(call: &mut Call, shape: &[usize]) -> Result<(Layout, DType, Device)> {
    let dtype = call.get_or("dtype", DType::F32)?;
    call.math().need_floats("a layer's weights", dtype)?;
    Ok((Layout::contiguous(shape)?, dtype, call.device()?))
}

fn activation(call: &mut Call, passed: &[&'static str]) -> Result<Value> {
    Ok(Value::object(Layer::new(call, &call.name.to_lowercase(), &[], passed)))
}

fn convolution(call: &mut Call) -> Result<Value> {
    let (inputs, outputs): (usize, usize) = (call.get("in_channels")?, call.get("out_channels")?);
    let (groups, [rows, columns]) = (call.get_or("groups", 1usize)?, call.per_side("kernel_size", 1)?);
    if groups == 0 || inputs % groups != 0 || outputs % groups != 0 {
        bail!("{inputs} channels in and {outputs} out cannot be split into {groups} groups");
    }
    Layer::new(
        call,
        "conv2d",
        &["in_channels", "out_channels", "kernel_size"],
        &["stride", "padding", "dilation", "groups"],
    )
    .with_filters(call, &[outputs, inputs / groups, rows, columns])
}

fn normalisation(call: &mut Call) -> Result<Value> {
    let (shape, is_affine) = (call.get::<Vec<usize>>("normalized_shape")?, call.flag("elementwise_affine", true)?);
    let (centres, has_bias) = (call.name == "LayerNorm", call.flag("bias", true)?);
    let (layout, dtype, device) = blank(call, &shape)?;
    let mut filled = |wanted: bool, value| {
        wanted.then(|| Tensor::full(call.context, device, dtype, layout.clone(), Scalar::Int(value)))
    };
    let mut weights = vec![("weight", filled(is_affine, 1).transpose()?)];
    if centres {
        weights.push(("bias", filled(is_affine && has_bias, 0).transpose()?));
    }
    Layer::new(call, if centres { "layer_norm" } else { "rms_norm" }, &[], &["normalized_shape", "eps"])
        .holding(call, weights)
}

fn converted(call: &mut Call) -> Result<Value> {
    let layer = call.object::<Layer>("layer")?;
    for (name, weight) in layer.fields().into_iter().filter(|(_, value)| value.as_array().is_some()) {
        let weight = call_member(call, "Tensor", call.name, call.gathered_after(weight))?;
        layer.passed.edit(call.runtime.heap, DictEdit::Set(Key::Str(name), weight));
    }
    call.get("layer")
}
