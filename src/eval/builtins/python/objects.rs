//! Attributes, types and help.

use std::sync::Arc;

use crate::error::{ErrorKind, Result, bail, error};
use crate::eval::builtins::Effect::Handles;
use crate::eval::builtins::{Builtin, help, row};
use crate::eval::call::Call;
use crate::eval::heap::Shared;
use crate::eval::iterate::Iter;
use crate::eval::value::Slice;
use crate::eval::{Closure, Namespace, Value, attributes, lookup};
use crate::syntax::NAMESPACES;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "SimpleNamespace types.SimpleNamespace", signature: "**attributes", effect: Handles,
        summary: "An object with these attributes, and any that are assigned later, to pass as `self`.",
        example: "SimpleNamespace(n_head=4).n_head", run: |call| {
            let attributes = call.value("attributes").as_dict().unwrap_or_default();
            Ok(Value::object(Namespace(Shared::new(Arc::unwrap_or_clone(attributes)))))
        } },
    row! { spellings: "vars", signature: "x", effect: Handles,
        summary: "A namespace's attributes, as a dict.", example: "vars(SimpleNamespace(n_head=4))",
        run: |call| Ok(call.object::<Namespace>("x")?.as_dict()) },
    row! { spellings: "getattr", signature: "x, name, default=None", effect: Handles,
        summary: "An attribute by its name, or a default.", example: "getattr(ones(2), \"bias\", 0)",
        run: |call| if call.is_bound("default") { Ok(find(call)?.unwrap_or(call.value("default"))) } else { attribute(call) } },
    row! { spellings: "hasattr", signature: "x, name", effect: Handles,
        summary: "Whether a value has an attribute.", example: "hasattr(ones(2), \"shape\")",
        run: |call| Ok(find(call)?.is_some().into()) },
    row! { spellings: "setattr", signature: "x, name, value", effect: Handles,
        summary: "Assigns an attribute by its name.", example: "c = SimpleNamespace(); setattr(c, \"dim\", 8); c.dim",
        run: set_attribute },
    row! { spellings: "isinstance", signature: "x, types", effect: Handles,
        summary: "Whether a value has one of some types.", example: "isinstance(2, (int, float))", run: is_instance },
    row! { spellings: "type", signature: "x", effect: Handles,
        summary: "A value's type.", example: "type(2.5) is float", run: |call| {
            let name = lookup::method_owner(&call.value("x"));
            Ok(lookup::pythons(name).unwrap_or(Value::Symbol(name)))
        } },
    row! { spellings: "function.__name__ constant.__name__", signature: "self", effect: Handles,
        summary: "The name of a function or a type.", example: "type([]).__name__", run: |call| {
            name_of(&call.value("self")).map(Value::from).ok_or_else(|| error!("this function has no name"))
        } },
    row! { spellings: "slice.start", signature: "self", effect: Handles,
        summary: "One of a slice's three numbers.", example: "slice(1, 5).start", run: |call| bound(call, |slice| slice.start) },
    row! { spellings: "slice.stop", signature: "self", effect: Handles,
        summary: "One of a slice's three numbers.", example: "slice(1, 5).stop", run: |call| bound(call, |slice| slice.stop) },
    row! { spellings: "slice.step", signature: "self", effect: Handles,
        summary: "One of a slice's three numbers.", example: "slice(1, 5, 2).step", run: |call| bound(call, |slice| slice.step) },
    row! { spellings: "callable", signature: "x", effect: Handles,
        summary: "Whether a value can be called.", example: "callable(len)",
        run: |call| Ok(call.value("x").is_callable().into()) },
    row! { spellings: "id", signature: "x", effect: Handles,
        summary: "A number that no other living container or tensor has.", example: "a = b = []; id(a) == id(b)", run: |call| {
            call.value("x").object_id().map(Value::from).ok_or_else(|| error!("only containers and tensors have an id here"))
        } },
    row! { spellings: "help", signature: "topic=None", effect: Handles,
        summary: "Prints what `:help` does, for a function or a name.", example: "help(cat)", run: explain },
];

/// `self` or `config`, while that has no object.
fn namespace(call: &Call) -> Option<&'static str> {
    if let Value::Symbol(name) = call.value("x") { NAMESPACES.contains(&name).then_some(name) } else { None }
}

fn attribute(call: &mut Call) -> Result<Value> {
    let (owner, name) = (call.value("x"), call.get::<String>("name")?);
    let Some(namespace) = namespace(call) else { return attributes::read(&mut call.site(), &owner, &name, false) };
    let spellings = [format!("self.{namespace}.{name}"), format!("{namespace}.{name}"), name.clone()];
    spellings.iter().find_map(|spelling| call.runtime.global(spelling)).ok_or_else(|| error!("{name} is not defined"))
}

/// The attribute, if Python would find it.
fn find(call: &mut Call) -> Result<Option<Value>> {
    if namespace(call).is_none() && !attributes::has_own(&call.value("x"), &call.get::<String>("name")?) {
        return Ok(None);
    }
    match attribute(call) {
        Err(error) if error.kind() == ErrorKind::Refused => Ok(None),
        found => found.map(Some),
    }
}

fn set_attribute(call: &mut Call) -> Result<Value> {
    let (owner, name, value) = (call.value("x"), call.get::<String>("name")?, Some(call.value("value")));
    match namespace(call) {
        Some(namespace) => call.runtime.set_global(&format!("{namespace}.{name}"), value),
        None => attributes::write(&mut call.site(), &owner, &name, value)?,
    }
    Ok(Value::None)
}

fn bound(call: &Call, pick: fn(Slice) -> Option<isize>) -> Result<Value> {
    let Value::Slice(slice) = call.value("self") else { bail!("{} needs a slice", call.name) };
    Ok(pick(slice).into())
}

fn name_of(value: &Value) -> Option<&str> {
    match value {
        Value::Function(function) => Some(function.found.name),
        Value::Symbol(name) => Some(name),
        _ => value.as_object().map(Closure::name),
    }
}

fn is_instance(call: &mut Call) -> Result<Value> {
    let (value, types, mut doubt) = (call.value("x"), call.value("types"), None);
    let mut classes = Vec::new();
    types.for_each(|class| classes.extend(class.as_sequence().is_none().then(|| class.clone())));
    for class in &classes {
        let Some(name) = name_of(class) else { bail!("this {} is no type", class.type_name()) };
        let is_one = match (name, &value) {
            ("int", Value::Bool(_)) => true,
            ("Iterable", _) => Iter::over(call.context, &value).is_ok(),
            ("Sequence", _) => value.as_sequence().is_some() || matches!(value, Value::Str(_)),
            ("Size", Value::Tuple(_)) | ("range", Value::List(_)) | ("Parameter", Value::Array(_)) => {
                doubt = Some(name);
                false
            }
            ("float" | "complex" | "ndarray", Value::Array(array)) if array.get().is_numpy_scalar() => {
                bail!("tx cannot tell NumPy's scalars from its 0-d arrays, so not whether this is a {name}")
            }
            (_, Value::Object(object)) => object.is_instance(name),
            _ => name == lookup::method_owner(&value),
        };
        if is_one {
            return Ok(true.into());
        }
    }
    match doubt {
        Some(name) => bail!("tx cannot tell a {name} from any other {}", value.type_name()),
        None => Ok(false.into()),
    }
}

fn explain(call: &mut Call) -> Result<Value> {
    call.runtime.print(&match &call.value("topic") {
        Value::None => help::overview(),
        Value::Str(topic) => help::on(topic)?,
        Value::Function(function) => help::on(&function.spelling())?,
        other if let Some(closure) = other.as_object::<Closure>() => closure.source().to_owned(),
        other => bail!("help explains a function or a name, and this is a {}", other.type_name()),
    });
    Ok(Value::None)
}
