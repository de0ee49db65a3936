//! What a statement did to variables that it never named.

use itertools::Itertools;

use crate::eval::builtins::mirrors::MirrorValue;
use crate::eval::{Changes, Scope, Value};
use crate::syntax::ast::Statement;
use crate::tensor::{Overwritten, Tensor};
use crate::text;

/// The most variables on one storage that are looked at, which keeps a long script linear.
pub const MAX_HOLDERS: usize = 32;

/// A smaller storage is not worth a remark.
const LARGE: usize = 1 << 20;

/// Names the other variables that these writes change.
pub fn on_writes(scope: &Scope, statement: &Statement, writes: &[Overwritten]) -> Option<String> {
    writes.first()?;
    let read = statement.names_read();
    let others = writes.iter().flat_map(|write| {
        let holders = scope.holders(write.place.base.storage().id()).take(MAX_HOLDERS);
        let reached = holders.filter_map(move |(name, value)| Some((name, reaches(write, value)?)));
        let reached = reached.collect_vec();
        let written_through = read.iter().find(|name| reached.iter().any(|(holder, _)| holder == *name)).copied();
        // A mirror is there to follow writes to its sides.
        let is_mirror = |name: &str| scope.get(name).is_some_and(|value| value.as_object::<MirrorValue>().is_some());
        reached.into_iter().filter(move |(name, _)| Some(*name) != written_through && !is_mirror(name))
    });
    let (sure, unsure): (Vec<_>, Vec<_>) = others.unique_by(|(name, _)| *name).partition(|(_, is_sure)| *is_sure);
    let clauses =
        [("also changes", sure), ("may also change", unsure)].into_iter().filter(|(_, names)| !names.is_empty());
    let said =
        clauses.map(|(verb, names)| format!("{verb} {}", names.iter().map(|(name, _)| name).join(", "))).join(" and ");
    (!said.is_empty()).then(|| format!("this write {said}: the memory is shared"))
}

/// Whether a write lands in some tensor of a value: `Some(false)` if it only might.
fn reaches(write: &Overwritten, value: &Value) -> Option<bool> {
    let mut verdict = None;
    value.for_each_array(&mut |array| verdict = verdict.max(write.place.reaches(array)));
    verdict
}

/// Points out a large storage that, after these changes, only small views keep alive.
pub fn on_kept_storages(scope: &Scope, replaced: &Changes) -> Vec<String> {
    let values = replaced.iter().flat_map(|(name, old)| [old.as_ref(), scope.get(name)]).flatten();
    let large = values.filter_map(Value::as_array).filter(|array| array.storage().private_bytes() >= LARGE);
    large.unique_by(|array| array.storage().id()).filter_map(|array| only_small_views(scope, array)).collect()
}

fn only_small_views(scope: &Scope, tensor: &Tensor) -> Option<String> {
    let (storage, mut used) = (tensor.storage(), 0usize);
    let holders = scope.holders(storage.id()).take(MAX_HOLDERS).collect_vec();
    for (_, value) in &holders {
        value.for_each_array(&mut |array| {
            used = used.saturating_add(if array.shares_storage(tensor) { array.nbytes() } else { 0 });
        });
    }
    let (first, value) = holders.first().filter(|_| used <= storage.len() / 8 && holders.len() < MAX_HOLDERS)?;
    let (names, verb) =
        (holders.iter().map(|(name, _)| name).join(", "), if holders.len() == 1 { "keeps" } else { "keep" });
    let copy = value.as_array()?.rules.either("clone", "copy");
    let (whole, used) = (text::bytes(storage.len()), text::bytes(used));
    Some(format!(
        "{names} {verb} a storage of {whole} alive for the sake of {used}; {first} = {first}.{copy}() lets it go"
    ))
}
