//! Layers that hold others, and the methods that reach every layer inside.

use std::collections::HashSet;

use itertools::Itertools;

use super::layer::{Forward, Layer};
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Answers, Handles, ViewsOrCopies, Writes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::{Arguments, Call};
use crate::eval::dispatch::{self, call_member};
use crate::eval::{Key, Object, Value, sequence};
use crate::text;

/// A row for a method that passes every weight through the tensor method of that name.
macro_rules! conversion {
    ($method:literal $arguments:literal) => {
        row! { spellings: concat!("Module.", $method), signature: "layer, *arguments, **keywords", effect: ViewsOrCopies,
        summary: "The layer itself, after its weights have gone through that method.",
        example: concat!("nn.LayerNorm(2).", $method, "(", $arguments, ").weight"), run: |call| convert(call, $method) }
    };
}

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "nn.Sequential", signature: "*layers", effect: Handles,
        summary: "Calls layers, or any functions, one after another; a dict gives them names.",
        example: "nn.Sequential(nn.Flatten(), nn.ReLU())(torch.arange(-2.0, 2).view(1, 2, 2))", run: sequential },
    row! { spellings: "nn.ModuleList nn.ParameterList", signature: "layers|modules|values=()", effect: Handles,
        summary: "A list of layers, with a layer's methods.", example: "len(nn.ModuleList([nn.ReLU(), nn.Tanh()]))",
        run: |call| sequence::items(call.context, &call.value("layers")).map(|items| Layer::container(call, Forward::None, numbered(items))) },
    row! { spellings: "nn.ModuleDict nn.ParameterDict", signature: "layers|modules|parameters=None", effect: Handles,
        summary: "A dict of layers.",
        example: "nn.ModuleDict({\"act\": nn.ReLU()})[\"act\"](torch.arange(-1, 2))",
        run: module_dict },
    row! { spellings: "nn.Parameter nn.Buffer", signature: "x|data, requires_grad|persistent=True", effect: Answers,
        summary: "The tensor itself, since there are no gradients.",
        example: "nn.Parameter(torch.ones(3))", run: |call| call.get("x") },
    row! { spellings: "Module.forward", signature: "layer, *arguments, **keywords", effect: Handles,
        summary: "Calls the layer.", example: "nn.ReLU().forward(torch.arange(-1, 2))", run: |call| {
        let mut arguments = call.gathered_after(Value::None);
        arguments.positional.remove(0);
        let layer = call.value("layer");
        dispatch::call(&mut call.site(), &layer, arguments)
    } },
    row! { spellings: "Module.append", signature: "layer, module", effect: Handles,
        summary: "Adds a layer to the end of a Sequential or a ModuleList.",
        example: "len(nn.Sequential().append(nn.ReLU()))", run: append },
    row! { spellings: "Module.eval", signature: "layer", effect: Handles,
        summary: "Puts the layer in eval mode, in which tx's layers start.",
        example: "nn.Dropout().eval().training", run: |call| set_training(call, false) },
    row! { spellings: "Module.train", signature: "layer, mode=True", effect: Handles,
        summary: "Puts the layer in training mode, for dropout and batch norm.",
        example: "nn.Dropout().train().training", run: |call| call.flag("mode").and_then(|mode| set_training(call, mode)) },
    row! { spellings: "Module.training", signature: "self", effect: Handles,
        summary: "Whether the layer is in training mode.", example: "nn.ReLU().eval().training",
        run: |call| Ok(call.object::<Layer>("self")?.attributes.get().field("training").cloned().unwrap_or(false.into())) },
    row! { spellings: "Module.requires_grad_", signature: "layer, requires_grad=True", effect: Handles,
        summary: "The layer itself: there are no gradients here.",
        example: "nn.LayerNorm(2).requires_grad_(False).weight", run: |call| call.get("layer") },
    conversion!("to" "torch.float64"), conversion!("cpu" ""), conversion!("float" ""), conversion!("double" ""),
    conversion!("half" ""), conversion!("bfloat16" ""),
    row! { spellings: "Module.cuda", signature: "layer, *arguments, **keywords", effect: ViewsOrCopies,
        summary: "The layer itself, after its weights have gone through that method.",
        example: "nn.ReLU().cuda()(torch.ones(2))", run: |call| convert(call, "cuda") },
    row! { spellings: "Module.state_dict", signature: "layer", effect: Handles,
        summary: "The weights and running statistics, by name.", example: "nn.BatchNorm1d(2).state_dict()",
        run: |call| Ok(Value::dict(tensors(call)?.into_iter().map(|it| (Key::Str(it.path), it.value)))) },
    row! { spellings: "Module.load_state_dict", signature: "layer, state|state_dict, strict=True", effect: Writes,
        summary: "Copies tensors into the weights of the same names.",
        example: "m = nn.PReLU(); m.load_state_dict({\"weight\": torch.ones(1)}); m.weight", run: load_state },
    row! { spellings: "Module.parameters", signature: "layer", effect: Handles,
        summary: "A list of the weights.", example: "list(nn.LayerNorm(2).parameters())",
        run: |call| Ok(Value::list(parameters(call)?.map(|it| it.value))) },
    row! { spellings: "Module.named_parameters", signature: "layer", effect: Handles,
        summary: "A list of (name, weight) pairs.", example: "list(nn.Sequential(nn.PReLU()).named_parameters())",
        run: |call| Ok(Value::list(parameters(call)?.map(|it| Value::tuple([it.path.into(), it.value])))) },
];

/// The tensors of a layer that are state, and not weights.
const BUFFERS: [&str; 3] = ["running_mean", "running_var", "num_batches_tracked"];

fn numbered(layers: Vec<Value>) -> Vec<(String, Value)> {
    layers.into_iter().enumerate().map(|(n, layer)| (n.to_string(), layer)).collect()
}

fn sequential(call: &mut Call) -> Result<Value> {
    let given = call.given("layers").map_or(Ok(Vec::new()), |layers| sequence::items(call.context, &layers))?;
    let layers = match &given[..] {
        [Value::Dict(named)] => named.get().iter().map(|(name, layer)| (name.to_string(), layer.clone())).collect(),
        _ => numbered(given),
    };
    if let Some((_, other)) = layers.iter().find(|(_, layer)| !layer.is_callable()) {
        return Err(error!("Sequential takes layers, not {}", other.type_name())
            .with_fix("unpack a list: nn.Sequential(*layers)"));
    }
    Ok(Layer::container(call, Forward::Chain, layers))
}

fn module_dict(call: &mut Call) -> Result<Value> {
    let arguments = Arguments { positional: Vec::from_iter(call.given("layers")), keywords: Vec::new() };
    call_member(call, "", "dict", arguments)
}

fn append(call: &mut Call) -> Result<Value> {
    let layer = call.object::<Layer>("layer")?;
    let Some(items) = layer.items() else { bail!("a {} holds no list of layers", layer.class) };
    layer.set(call, &items.len().to_string(), call.value("module"));
    call.get("layer")
}

/// The argument `layer` and each one inside it, once, with the prefix of its names.
fn descendants(call: &Call) -> Vec<(String, Value)> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(String::new(), call.value("layer"))]);
    while let Some((prefix, value)) = pending.pop() {
        if let Some(layer) = value.as_object::<Layer>().filter(|layer| seen.insert(layer.attributes.id())) {
            pending.extend(layer.fields().into_iter().rev().map(|(name, inner)| (format!("{prefix}{name}."), inner)));
            found.push((prefix, value));
        }
    }
    found
}

/// A tensor among a layer's attributes.
struct Member {
    path: String,
    name: String,
    value: Value,
    owner: Value,
}

fn tensors(call: &Call) -> Result<Vec<Member>> {
    call.object::<Layer>("layer")?;
    let members = descendants(call).into_iter().flat_map(|(prefix, owner)| {
        let fields = owner.as_object::<Layer>().map(Layer::fields).into_iter().flatten();
        let member = move |(name, value)| Member { path: format!("{prefix}{name}"), name, value, owner: owner.clone() };
        fields.filter(|(_, value)| value.as_array().is_some()).map(member)
    });
    Ok(members.collect())
}

fn parameters(call: &Call) -> Result<impl Iterator<Item = Member> + use<>> {
    Ok(tensors(call)?.into_iter().filter(|member| !BUFFERS.contains(&&*member.name)))
}

fn set_training(call: &mut Call, mode: bool) -> Result<Value> {
    let layers = descendants(call);
    layers
        .iter()
        .filter_map(|(_, it)| it.as_object::<Layer>())
        .for_each(|layer| layer.set(call, "training", mode.into()));
    call.get("layer")
}

fn convert(call: &mut Call, method: &str) -> Result<Value> {
    for Member { name, value, owner, .. } in tensors(call)? {
        let mut converted = call_member(call, "Tensor", method, call.gathered_after(value.clone()))?;
        // A counter moves to the new device, and stays an integer.
        if let Some(old) = value.as_array().filter(|old| !old.dtype().is_inexact()) {
            let device = converted.as_array().map_or(old.device(), |new| new.device());
            converted = call_member(call, "Tensor", "to", [value.clone(), device.into()].into())?;
        }
        owner.as_object::<Layer>().into_iter().for_each(|layer| layer.set(call, &name, converted.clone()));
    }
    call.get("layer")
}

fn load_state(call: &mut Call) -> Result<Value> {
    let (Value::Dict(state), own) = (call.value("state"), tensors(call)?) else {
        bail!("load_state_dict takes a dict")
    };
    let state = state.get();
    let missing = own.iter().filter(|it| state.field(&it.path).is_none()).map(|it| it.path.clone()).collect_vec();
    let unexpected = state.keys().map(Key::to_string).filter(|key| own.iter().all(|it| it.path != *key)).collect_vec();
    if call.flag("strict")? && !(missing.is_empty() && unexpected.is_empty()) {
        let [missing, unexpected] = [missing, unexpected].map(|names| text::one_line(&text::list(names), 200));
        return Err(error!("the names do not match: {missing} are missing, and {unexpected} are unexpected")
            .with_fix("strict=False loads the others"));
    }
    for Member { path, value, .. } in own {
        let Some(source) = state.field(&path) else { continue };
        let shapes =
            [&value, source].map(|it| it.as_array().map_or(it.type_name().to_owned(), |it| text::list(it.shape())));
        if shapes[0] != shapes[1] {
            bail!("{path} has shape {} in the layer, and is {} in the dict", shapes[0], shapes[1]);
        }
        call_member(call, "Tensor", "copy_", [value, source.clone()].into())?;
    }
    Ok(Value::named_tuple(&["missing_keys", "unexpected_keys"], [missing, unexpected].map(Value::list)))
}
