//! From a name to a row of the builtin table: in a module, on a value, or bare.

use std::sync::Arc;

use super::builtins::{self, Builtin};
use super::value::{Function, Owner};
use super::{Rules, Value, modules};

/// The owners that lend their spellings to each other.
const LENDERS: [(&str, &str); 4] = [("torch", "np"), ("np", "torch"), ("Tensor", "ndarray"), ("ndarray", "Tensor")];

/// A row, under one of its names.
#[derive(Clone, Copy)]
pub struct Found {
    pub name: &'static str,
    pub row: &'static Builtin,
    /// Whether only the other library has this spelling.
    pub is_lent: bool,
}

impl Found {
    pub fn into_function(self, owner: Owner) -> Value {
        Value::Function(Arc::new(Function { found: self, owner }))
    }
}

/// The owner that the table gives to a value's methods.
pub fn method_owner(receiver: &Value) -> &'static str {
    receiver.as_tensor_ref().map_or(receiver.type_name(), |tensor| tensor.rules().either("Tensor", "ndarray"))
}

/// Whether `lender` is the same place in the other library, as `np.linalg` is to `torch.linalg`.
fn lends_to(lender: &str, owner: &str) -> bool {
    let is_pair = |(own, other): &(&str, &str)| {
        owner.strip_prefix(own).is_some_and(|inner| lender.strip_prefix(other) == Some(inner))
    };
    LENDERS.iter().any(is_pair)
}

/// The row for `owner.name`.
pub fn member(owner: &str, name: &str) -> Option<Found> {
    let (name, rows) = builtins::named(name)?;
    let own = rows.iter().find(|(known, _)| *known == owner);
    let (known, row) = own.or_else(|| rows.iter().find(|(known, _)| lends_to(known, owner)))?;
    Some(Found { name, row, is_lent: *known != owner })
}

/// The owners in which a bare function is looked for, in order.
fn bare_owners(rules: Rules) -> [&'static str; 8] {
    let (own, other) = rules.either(("torch", "np"), ("np", "torch"));
    ["", own, "F", other, "einops", "math", "nn", "np.lib.stride_tricks"]
}

fn first_in(owners: &[&str], name: &str) -> Option<Found> {
    let (name, rows) = builtins::named(name)?;
    let (_, row) = owners.iter().find_map(|owner| rows.iter().find(|(known, _)| known == owner))?;
    Some(Found { name, row, is_lent: false })
}

/// The row that a bare name means under PyTorch's rules, until arguments say more.
pub fn bare(name: &str) -> Option<Found> {
    first_in(&bare_owners(Rules::Torch), name)
}

/// The row that a bare name means for these arguments, of which the first tensor has `rules`.
pub fn bare_for(usual: Found, positional: &[Value], rules: Option<Rules>) -> Found {
    let chosen = match (positional, rules) {
        _ if usual.row.effect.is_pythons() => None,
        ([_, Value::Str(pattern), ..], _) if pattern.contains("->") => first_in(&["einops"], usual.name),
        (_, None) if positional.iter().all(|value| value.as_scalar().is_some()) => first_in(&["", "math"], usual.name),
        _ => None,
    };
    let by_rules =
        || rules.filter(|rules| *rules != Rules::Torch).and_then(|rules| first_in(&bare_owners(rules), usual.name));
    chosen.or_else(by_rules).unwrap_or(usual)
}

pub fn bare_function(name: &str) -> Option<Value> {
    Some(bare(name)?.into_function(Owner::Bare))
}

/// One of Python's own functions.
pub fn pythons(name: &str) -> Option<Value> {
    Some(first_in(&[""], name).filter(|found| found.row.effect.is_pythons())?.into_function(Owner::Bare))
}

/// What may follow `owner.`, or stand bare if `owner` is empty: own spellings and lent ones.
pub fn names_in(owner: &str) -> impl Iterator<Item = &'static str> {
    let serves = move |known: &str| match owner {
        "" => bare_owners(Rules::Torch).contains(&known),
        _ => known == owner || lends_to(known, owner),
    };
    let functions = builtins::all().flat_map(Builtin::names).filter(move |(known, _)| serves(known));
    functions.map(|(_, name)| name).chain(modules::constants_in(owner))
}
