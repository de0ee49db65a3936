//! From a name and its arguments to a row of the builtin table, and the rules that it runs under.

use std::sync::Arc;

use super::builtins::{self, Builtin, Effect};
use super::call::{Arguments, Call, Site};
use super::value::{Function, Owner};
use super::{Array, Dict, Rules, TensorRef, Value, modules};
use crate::error::{Error, Result, bail, error};
use crate::tensor::{Context, Mode, Step};

/// The owner that the table gives to a value's methods.
pub fn method_owner(receiver: &Value) -> &'static str {
    receiver.as_array().map_or(receiver.type_name(), |array| array.rules.either("Tensor", "ndarray"))
}

/// The owner in the other library that lends its spellings to this one.
fn lender(owner: &str) -> Option<String> {
    let (root, inner) = owner.split_at(owner.find('.').unwrap_or(owner.len()));
    let pairs = [("torch", "np"), ("np", "torch"), ("Tensor", "ndarray"), ("ndarray", "Tensor")];
    pairs.iter().find(|(borrower, _)| *borrower == root).map(|(_, lender)| format!("{lender}{inner}"))
}

/// The row for `owner.name`, and whether it is lent by the other library.
fn member(owner: &str, name: &str) -> Option<(&'static Builtin, bool)> {
    let lent = || Some((builtins::find(&lender(owner)?, name)?, true));
    builtins::find(owner, name).map(|own| (own, false)).or_else(lent)
}

/// The owners in which a bare function is looked for, in order.
fn bare_owners(rules: Rules) -> [&'static str; 8] {
    let (own, other) = rules.either(("torch", "np"), ("np", "torch"));
    ["", own, "F", other, "einops", "math", "nn", "np.lib.stride_tricks"]
}

fn bare(name: &str, arguments: &Arguments) -> Option<&'static Builtin> {
    let first = first_rules(arguments);
    let preferred = match arguments.positional.get(..2) {
        Some([_, Value::Str(pattern)]) if pattern.contains("->") => builtins::find("einops", name),
        _ if first.is_none() && arguments.positional.iter().all(|value| value.as_scalar().is_some()) => {
            builtins::find("", name).or(builtins::find("math", name))
        }
        _ => None,
    };
    let owners = bare_owners(first.unwrap_or(Rules::Torch));
    preferred.or_else(|| owners.into_iter().find_map(|owner| builtins::find(owner, name)))
}

pub fn is_bare_function(name: &str) -> bool {
    bare_owners(Rules::Torch).into_iter().any(|owner| builtins::find(owner, name).is_some())
}

/// What may follow `owner.`, or stand bare if `owner` is empty: own spellings and lent ones.
pub fn names_in(owner: &str) -> impl Iterator<Item = &'static str> {
    let lender = lender(owner);
    let serves = move |known: &str| match owner {
        "" => bare_owners(Rules::Torch).contains(&known),
        _ => known == owner || lender.as_deref() == Some(known),
    };
    let functions = builtins::all().flat_map(Builtin::names).filter(move |(known, _)| serves(known));
    functions.map(|(_, name)| name).chain(modules::constants_in(owner))
}

fn first_rules(arguments: &Arguments) -> Option<Rules> {
    let values = arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value));
    operands(values).next().map(|tensor| tensor.get().rules)
}

/// The tensors among some values, and in sequences of them such as `cat` takes.
fn operands<'a>(values: impl IntoIterator<Item = &'a Value>) -> impl Iterator<Item = TensorRef> {
    values.into_iter().flat_map(|value| {
        let items = value.as_sequence();
        let count = items.as_ref().map_or(1, |items| items.len());
        // A sequence that starts with a number is a shape or data.
        let count = if items.as_ref().and_then(|items| items.first()?.as_scalar()).is_some() { 0 } else { count };
        (0..count).filter_map(move |nth| items.as_ref().map_or(value, |items| &items[nth]).as_tensor_ref().cloned())
    })
}

/// Says so if an operation under `rules` is given a tensor of the other library.
pub fn note_mixing<'a>(context: &mut Context, rules: Rules, values: impl IntoIterator<Item = &'a Value>) {
    if operands(values).map(|tensor| tensor.get()).any(|array| array.rules != rules && !array.is_numpy_scalar()) {
        let (own, bridge) = (rules.library(), rules.either("torch.from_numpy(…)", ".numpy()"));
        context.note(format!("this mixes PyTorch and NumPy, and follows {own}'s rules; convert with {bridge} first"));
    }
}

pub fn function(name: &str, owner: Owner) -> Value {
    Value::Function(Arc::new(Function { name: name.to_owned(), owner }))
}

/// `value.name`. A dict's keys read as attributes too, except where a method is being called.
pub fn attribute(site: &mut Site, value: &Value, name: &str, is_called: bool) -> Result<Value> {
    if let Value::Module(module) = *value {
        let constant = modules::constant(module, name);
        let function = member(module, name).map(|_| function(name, Owner::Module(module)));
        let found = if is_called { function.or(constant) } else { constant.or(function) };
        return found.ok_or_else(|| error!("tx has no {module}.{name}").suggesting(name, names_in(module)));
    }
    match (field(value, name), member(method_owner(value), name)) {
        (_, Some((builtin, _))) if builtin.is_property() => call_method(site, value, name, Arguments::default()),
        (Some(field), method) if !is_called || method.is_none() => Ok(field),
        (_, Some(_)) => Ok(function(name, Owner::Receiver(value.clone()))),
        (_, None) => Err(no_attribute(value, name)),
    }
}

fn field(value: &Value, name: &str) -> Option<Value> {
    match value {
        // NumPy's flags are keys in capitals, and attributes in small letters.
        Value::Dict(items) => {
            items.with(|items| items.field(name).or_else(|| items.field(&name.to_uppercase())).cloned())
        }
        Value::Tuple(items) => items.get(items.fields.iter().position(|field| *field == name)?).cloned(),
        Value::Object(object) if let Some(attributes) = object.attributes() => attributes.get().field(name).cloned(),
        Value::Object(object) => object.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value),
        _ => None,
    }
}

/// What may follow a dot after this value.
pub fn attributes_of(value: &Value) -> Vec<String> {
    let fields = match value {
        Value::Module(module) => return names_in(module).map(str::to_owned).collect(),
        Value::Tuple(items) => items.fields.iter().map(|&name| name.to_owned()).collect(),
        Value::Object(object) => object.fields().into_iter().map(|(name, _)| name).collect(),
        Value::Dict(items) => items.get().keys().filter_map(|key| Some(key.as_str()?.to_owned())).collect(),
        _ => Vec::new(),
    };
    fields.into_iter().chain(names_in(method_owner(value)).map(str::to_owned)).collect()
}

fn no_attribute(value: &Value, name: &str) -> Error {
    let refusal = match value {
        Value::Function(function) => {
            return error!("{} is a function, and has no attribute {name}", function.name)
                .with_fix(format!("call it first: {}().{name}", function.name));
        }
        _ => error!("this {} has no attribute {name}", value.type_name()),
    };
    match value.as_array().map(|array| array.rules.either("torch", "np")) {
        Some(module) if member(module, name).is_some() => refusal.with_fix(format!("write {module}.{name}(x, …)")),
        _ => refusal.suggesting(name, attributes_of(value).iter().map(String::as_str)),
    }
}

/// Whether this is a builtin that takes its argument in square brackets.
pub fn is_subscripted(value: &Value) -> bool {
    let Value::Function(function) = value else { return false };
    let Owner::Module(module) = function.owner else { return false };
    member(module, &function.name).is_some_and(|(builtin, _)| builtin.is_subscripted())
}

/// `callee(arguments)`.
pub fn call(site: &mut Site, callee: &Value, arguments: Arguments) -> Result<Value> {
    let mark = Step::mark();
    match (callee, arguments.positional.as_slice()) {
        (Value::Function(function), _) => call_function(site, function, arguments),
        (Value::Object(object), _) => object.call(site, arguments),
        (Value::DType(dtype), [Value::Array(array)]) => {
            Ok(Rules::NumPy.value(array.get().converted(site.context, *dtype)?))
        }
        (Value::DType(dtype), [data]) => {
            let device = site.context.default_device();
            let scalar = Array::from_data(site.context, data, Rules::NumPy, Some(*dtype), device)?;
            Ok(as_one_step(scalar.into(), mark, dtype.name()))
        }
        _ => bail!("this {} cannot be called", callee.type_name()),
    }
}

fn call_function(site: &mut Site, function: &Function, arguments: Arguments) -> Result<Value> {
    let (name, first) = (function.name.as_str(), first_rules(&arguments).unwrap_or(Rules::Torch));
    let (builtin, rules) = match &function.owner {
        Owner::Receiver(receiver) => return call_method(site, receiver, name, arguments),
        Owner::Bare => (bare(name, &arguments).ok_or_else(|| error!("tx has no function {name}"))?, first),
        Owner::Module(module) => {
            let (builtin, is_lent) = member(module, name).ok_or_else(|| error!("tx has no {module}.{name}"))?;
            let rules = modules::rules_of(module).unwrap_or(first);
            if is_lent {
                note_lent(site.context, builtin, rules, &format!("{module}.{name}"));
            }
            (builtin, rules)
        }
    };
    run(site, builtin, rules, name, arguments)
}

fn call_method(site: &mut Site, receiver: &Value, name: &str, mut arguments: Arguments) -> Result<Value> {
    let (builtin, is_lent) = member(method_owner(receiver), name).ok_or_else(|| no_attribute(receiver, name))?;
    arguments.positional.insert(0, receiver.clone());
    let rules = first_rules(&arguments).unwrap_or(Rules::Torch);
    if is_lent {
        note_lent(site.context, builtin, rules, &format!(".{name}"));
    }
    run(site, builtin, rules, name, arguments)
}

/// Runs the row `owner.name` on behalf of another builtin, under that one's rules.
pub fn call_member(caller: &mut Call, owner: &str, name: &str, arguments: Arguments) -> Result<Value> {
    let (builtin, _) = member(owner, name).ok_or_else(|| error!("tx has no {owner}.{name}"))?;
    let rules = caller.rules;
    run(&mut caller.site(), builtin, rules, name, arguments)
}

fn note_lent(context: &mut Context, builtin: &Builtin, rules: Rules, spelling: &str) {
    let (own, lender) = (rules.library(), rules.other().library());
    let instead = builtin.counterpart_in(rules).map(|native| format!("; in {own} write {native}")).unwrap_or_default();
    context.note(format!("{own} has no {spelling}: tx lends it from {lender}{instead}"));
}

fn run(site: &mut Site, builtin: &Builtin, rules: Rules, name: &str, arguments: Arguments) -> Result<Value> {
    run_with_attributes(site, builtin, rules, name, arguments, None)
}

/// Runs a row, for a layer if `attributes` are given.
pub fn run_with_attributes(
    site: &mut Site,
    builtin: &Builtin,
    rules: Rules,
    name: &str,
    arguments: Arguments,
    attributes: Option<Arc<Dict>>,
) -> Result<Value> {
    if !matches!(builtin.effect, Effect::Answers | Effect::Handles | Effect::Acts) && !builtin.converts {
        note_mixing(site.context, rules, &arguments.positional);
    }
    site.context.tick(4)?;
    let given = || arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value));
    let mut inputs = Vec::new();
    if builtin.effect != Effect::Handles {
        given().try_for_each(|value| value.check_nesting().map(drop))?;
        inputs.extend(operands(given()));
    }
    let mut call = Call::new(site, rules, name, builtin.signature, arguments)?;
    call.attributes = attributes;
    if builtin.effect == Effect::Acts && call.context.is_preview() {
        return Err(Error::known_after_enter());
    }
    if builtin.effect == Effect::Acts && call.context.mode == Mode::Grade {
        return Ok(Value::None);
    }
    let mark = Step::mark();
    let result = (builtin.run)(&mut call)?;
    let related = |result| map_tensors(result, |tensor| tensor.related_to(&inputs, mark));
    Ok(match builtin.effect {
        Effect::Handles | Effect::Acts => result,
        Effect::Answers if !matches!(result, Value::Array(_)) => result,
        Effect::Steps | Effect::Answers => related(result),
        _ => as_one_step(related(result), mark, name),
    })
}

/// Folds what each tensor of a result went through since `mark` into one step named `op`.
pub fn as_one_step(result: Value, mark: u64, op: &str) -> Value {
    map_tensors(result, |tensor| tensor.retold(|tensor| tensor.into_one_step(mark, op)))
}

/// A fresh result, with `change` made to it if it is a tensor, or to its items that are.
fn map_tensors(result: Value, change: impl Fn(TensorRef) -> TensorRef) -> Value {
    let each = |value| if let Value::Array(tensor) = value { Value::Array(change(tensor)) } else { value };
    match &result {
        Value::Tuple(items) => Value::named_tuple(items.fields, items.iter().cloned().map(each)),
        Value::List(list) => Value::list(list.get().iter().cloned().map(each)),
        _ => each(result),
    }
}
