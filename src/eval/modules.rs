//! Modules and the constants in them. Their functions are rows of the builtin table.

use std::collections::BTreeSet;
use std::f64::consts;
use std::sync::LazyLock;

use super::convert::dtype_named;
use super::{Rules, Value, builtins};
use crate::dtype::DType;

const ROOTS: [&str; 8] = ["torch", "np", "F", "nn", "math", "einops", "safetensors", "cute"];
/// Python's own, which are words that a file's stem may take over.
const STANDARD: [&str; 8] =
    ["collections", "contextlib", "functools", "itertools", "operator", "types", "warnings", "collections.abc"];
const ALIASES: [(&str, &str); 3] = [("numpy", "np"), ("torch.nn", "nn"), ("nn.functional", "F")];

const SYMBOLS: [&str; 5] = ["contiguous_format", "channels_last", "channels_last_3d", "preserve_format", "strided"];

const NUMBERS: [(&str, f64); 5] =
    [("pi", consts::PI), ("inf", f64::INFINITY), ("nan", f64::NAN), ("e", consts::E), ("tau", consts::TAU)];

/// Names of C's types. They need a module in front, since some are Python's own when bare.
const DTYPE_NICKNAMES: [(&str, DType); 18] = [
    ("bool", DType::Bool),
    ("bool_", DType::Bool),
    ("byte", DType::I8),
    ("ubyte", DType::U8),
    ("short", DType::I16),
    ("int", DType::I32),
    ("intc", DType::I32),
    ("long", DType::I64),
    ("longlong", DType::I64),
    ("int_", DType::I64),
    ("intp", DType::I64),
    ("uintp", DType::U64),
    ("half", DType::F16),
    ("float", DType::F32),
    ("single", DType::F32),
    ("double", DType::F64),
    ("cfloat", DType::C64),
    ("cdouble", DType::C128),
];

static MODULES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let owners = builtins::all().flat_map(|builtin| builtin.names()).map(|(owner, _)| owner);
    let nested = owners.filter(|owner| owner.split_once('.').is_some_and(|(root, _)| ROOTS.contains(&root)));
    let with_parents = |path: &'static str| path.match_indices('.').map(move |(dot, _)| &path[..dot]).chain([path]);
    nested.flat_map(with_parents).collect()
});

/// The module with this dotted path, under the name that the builtin table uses.
pub fn named(path: &str) -> Option<&'static str> {
    let alias = ALIASES.iter().find(|(alias, _)| *alias == path).map(|(_, module)| *module);
    let root = ROOTS.into_iter().chain(STANDARD).find(|root| *root == path);
    alias.or(root).or_else(|| path.contains('.').then(|| MODULES.get(path).copied())?)
}

pub fn is_module(name: &str) -> bool {
    named(name).is_some() && !STANDARD.contains(&name)
}

/// The rules that a module's functions follow, unless they follow their first tensor.
pub fn rules_of(module: &str) -> Option<Rules> {
    match module.split('.').next() {
        Some("np") => Some(Rules::NumPy),
        Some("torch" | "F" | "nn") => Some(Rules::Torch),
        _ => None,
    }
}

/// The constant or submodule `module.name`; `module` is empty for a bare name.
pub fn constant(module: &str, name: &str) -> Option<Value> {
    let is_bare = module.is_empty();
    if let Some(inner) = named(&if is_bare { name.to_owned() } else { format!("{module}.{name}") }) {
        return Some(Value::Module(inner));
    }
    // Bare `e` and `tau` are far more often variables that someone forgot to bind.
    let numbers = if is_bare { &NUMBERS[..3] } else { &NUMBERS[..] };
    let number = numbers.iter().find(|(known, _)| *known == name).map(|&(_, number)| number.into());
    let dtype = || match (module, name) {
        ("", "bool") | ("np", "int" | "float") => None,
        ("", _) => dtype_named(name),
        _ => dtype_named(name).or(DTYPE_NICKNAMES.iter().find(|(known, _)| *known == name).map(|&(_, dtype)| dtype)),
    };
    match (module, name) {
        ("math", _) => number,
        ("torch", "Tensor") => Some(Value::Symbol("Tensor")),
        ("nn", "Module") => Some(Value::Symbol("Module")),
        ("collections.abc", _) => ["Iterable", "Sequence"].into_iter().find(|known| *known == name).map(Value::Symbol),
        ("np", "ndarray") => Some(Value::Symbol("ndarray")),
        ("" | "np" | "torch", "newaxis") => Some(Value::None),
        ("" | "np" | "torch", _) => {
            number.or_else(|| dtype().map(Value::DType)).or(SYMBOLS.into_iter().find(|s| *s == name).map(Value::Symbol))
        }
        _ => None,
    }
}

/// Every name that [`constant`] knows in `module`.
pub fn constants_in(module: &str) -> impl Iterator<Item = &'static str> {
    let last_part = |path: &'static str| path.rsplit('.').next().unwrap_or(path);
    let modules = ROOTS.into_iter().chain(ALIASES.map(|(alias, _)| alias)).chain(MODULES.iter().copied());
    (modules.map(last_part))
        .chain(SYMBOLS)
        .chain(["newaxis"])
        .chain(NUMBERS.map(|(name, _)| name))
        .chain(DType::ALL.map(DType::name))
        .chain(DTYPE_NICKNAMES.map(|(name, _)| name))
        .filter(move |name| constant(module, name).is_some())
}
