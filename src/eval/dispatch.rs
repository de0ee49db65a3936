//! Calling a value: the rules that a builtin runs under, and what is done to its result.

use std::sync::Arc;

use smallvec::SmallVec;

use super::builtins::{Builtin, Effect};
use super::call::{Arguments, Call, Site};
use super::lookup::{self, Found};
use super::value::{Function, Owner};
use super::{Array, Dict, Object, Rules, TensorRef, Value, iterate, modules};
use crate::error::{Error, Result, bail, error};
use crate::tensor::{Context, Mode, Step};

const MAX_CALLS: usize = 1000;

fn first_rules(arguments: &Arguments) -> Option<Rules> {
    operands(arguments.values()).next().map(|tensor| tensor.rules())
}

/// The tensors among some values, and in sequences of them such as `cat` takes.
fn operands<'a>(values: impl IntoIterator<Item = &'a Value>) -> impl Iterator<Item = TensorRef> {
    values.into_iter().flat_map(|value| {
        let items = value.as_sequence();
        let count = match items.as_deref().map(|items| &items[..]) {
            None => 1,
            Some(items @ [Value::Array(_), ..]) => items.len(),
            // A long sequence that starts with something else is data, and is not worth a search.
            Some(items) => items.len().min(8),
        };
        (0..count).filter_map(move |nth| items.as_ref().map_or(value, |items| &items[nth]).as_tensor_ref().cloned())
    })
}

/// Says so if an operation under `rules` is given a tensor of the other library.
pub fn note_mixing<'a>(context: &mut Context, rules: Rules, values: impl IntoIterator<Item = &'a Value>) {
    if operands(values).any(|tensor| tensor.rules() != rules && !tensor.get().is_numpy_scalar()) {
        let (own, bridge) = (rules.library(), rules.either("torch.from_numpy(…)", ".numpy()"));
        context.note(format!("this mixes PyTorch and NumPy, and follows {own}'s rules; convert with {bridge} first"));
    }
}

/// The row that a builtin means, as far as that is known without its arguments.
pub fn row_of(value: &Value) -> Option<&'static Builtin> {
    if let Value::Function(function) = value { Some(function.found.row) } else { None }
}

/// `callee(arguments)`.
pub fn call(site: &mut Site, callee: &Value, arguments: Arguments) -> Result<Value> {
    let result = call_lazily(site, callee, arguments)?;
    match row_of(callee).is_some_and(|row| row.effect == Effect::Lists) {
        true => iterate::collect(site, &result).map(Value::list),
        false => Ok(result),
    }
}

/// As [`call`], for a result that is only going to be gone through: `range` and its kin give an iterator.
pub fn call_lazily(site: &mut Site, callee: &Value, arguments: Arguments) -> Result<Value> {
    let mark = Step::mark();
    match (callee, arguments.positional.as_slice()) {
        (Value::Function(function), _) => call_function(site, function, arguments),
        (Value::Object(object), _) => call_object(site, &**object, arguments),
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

/// A function of the user's, or a layer: either can come to call itself.
fn call_object(site: &mut Site, object: &dyn Object, arguments: Arguments) -> Result<Value> {
    let depth = site.runtime.calls.get();
    if depth == MAX_CALLS {
        bail!("the recursion is deeper than the limit of {MAX_CALLS} calls");
    }
    site.context.tick(1)?;
    site.runtime.calls.set(depth + 1);
    let result = crate::with_room_to_recurse(|| object.call(site, arguments));
    site.runtime.calls.set(depth);
    result
}

fn call_function(site: &mut Site, function: &Function, arguments: Arguments) -> Result<Value> {
    if let Owner::Receiver(receiver) = &function.owner {
        return call_method(site, receiver, function.found, arguments);
    }
    let first = first_rules(&arguments);
    let (found, rules) = match function.owner {
        Owner::Module(module) => (function.found, modules::rules_of(module).or(first)),
        _ => (lookup::bare_for(function.found, &arguments.positional, first), first),
    };
    let rules = rules.unwrap_or(Rules::Torch);
    if found.is_lent {
        note_lent(site.context, found.row, rules, &function.spelling());
    }
    run(site, found.row, rules, found.name, arguments)
}

pub fn call_method(site: &mut Site, receiver: &Value, found: Found, mut arguments: Arguments) -> Result<Value> {
    arguments.positional.insert(0, receiver.clone());
    let rules = first_rules(&arguments).unwrap_or(Rules::Torch);
    if found.is_lent {
        note_lent(site.context, found.row, rules, &format!(".{}", found.name));
    }
    run(site, found.row, rules, found.name, arguments)
}

/// Runs the row `owner.name` on behalf of another builtin, under that one's rules.
pub fn call_member(caller: &mut Call, owner: &str, name: &str, arguments: Arguments) -> Result<Value> {
    let found = lookup::member(owner, name).ok_or_else(|| error!("tx has no {owner}.{name}"))?;
    let rules = caller.rules;
    run(&mut caller.site(), found.row, rules, name, arguments)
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
    if !matches!(builtin.effect, Effect::Answers | Effect::Acts) && !builtin.effect.is_pythons() && !builtin.converts {
        note_mixing(site.context, rules, &arguments.positional);
    }
    site.context.tick(4)?;
    let mut inputs = SmallVec::<[_; 2]>::new();
    if !builtin.effect.is_pythons() {
        arguments.values().try_for_each(|value| value.check_nesting().map(drop))?;
        inputs.extend(operands(arguments.values()));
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
    #[cfg(test)]
    super::builtins::answers::ANSWERED.with_borrow_mut(|rows| rows.insert(builtin.spellings));
    let related = |result| map_tensors(result, |tensor| tensor.related_to(&inputs, mark));
    Ok(match builtin.effect {
        Effect::Handles | Effect::Iterates | Effect::Lists | Effect::Acts => result,
        Effect::Answers if !matches!(result, Value::Array(_)) => result,
        Effect::Steps | Effect::Answers => related(result),
        _ => as_one_step(related(result), mark, name),
    })
}

/// Folds what each tensor of a result went through since `mark` into one step named `op`.
pub fn as_one_step(result: Value, mark: u64, op: &str) -> Value {
    map_tensors(result, |tensor| tensor.retold(|tensor| tensor.fold_steps(mark, op)))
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
