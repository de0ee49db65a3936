//! What a statement did to variables that it never named.

use itertools::Itertools;

use crate::eval::builtins::mirrors::MirrorValue;
use crate::eval::{Array, Changes, Scope, Value, show};
use crate::syntax::ast::Statement;
use crate::tensor::{Overwritten, StepKind, Tensor};
use crate::text;

/// The most variables on one storage that are looked at, which keeps a long script linear.
pub const MAX_HOLDERS: usize = 32;

/// A smaller storage is not worth a remark.
const LARGE: usize = 1 << 20;

/// The most names that one remark lists.
const MAX_LISTED: usize = 8;

/// A tensor that a write lands in.
struct Reached {
    /// The variable, with the subscripts that lead into it.
    path: String,
    is_sure: bool,
    /// How many views lie between it and the write's target, if the statement wrote through it.
    distance: Option<usize>,
}

/// Names the other variables that these writes change, or says that they were lost in a copy.
/// The statement's own steps start at `mark`.
pub fn on_writes(scope: &Scope, statement: &Statement, writes: &[Overwritten], mark: u64) -> Option<String> {
    writes.first()?;
    let read = statement.names_read();
    let mut reached = writes.iter().map(|write| reached_by(scope, write, &read)).collect_vec();
    if reached.iter().all(Vec::is_empty) {
        return on_lost_writes(writes, mark).filter(|_| statement.names_bound().is_empty());
    }
    for tensors in &mut reached {
        let distances = tensors.iter().enumerate().filter_map(|(nth, tensor)| Some((tensor.distance?, nth)));
        if let Some((_, written_through)) = distances.min() {
            tensors.remove(written_through);
        }
    }
    let (sure, unsure): (Vec<_>, Vec<_>) = reached.iter().flatten().unique_by(|it| &it.path).partition(|it| it.is_sure);
    let clauses = [("also changes", sure), ("may also change", unsure)].into_iter().filter(|(_, all)| !all.is_empty());
    let said = clauses.map(|(verb, tensors)| format!("{verb} {}", listed(&tensors))).join(" and ");
    (!said.is_empty()).then(|| format!("this write {said}: the memory is shared"))
}

fn listed(tensors: &[&Reached]) -> String {
    let paths = tensors.iter().take(MAX_LISTED).map(|tensor| &tensor.path).join(", ");
    if tensors.len() > MAX_LISTED { format!("{paths} and {} more", tensors.len() - MAX_LISTED) } else { paths }
}

fn reached_by(scope: &Scope, write: &Overwritten, names_read: &[&str]) -> Vec<Reached> {
    let lineage = write.place.origin().step().lineage().take(MAX_HOLDERS).map(|step| step.id).collect_vec();
    let mut reached = Vec::new();
    let holders = scope.holders(write.place.base.storage().id()).take(MAX_HOLDERS);
    // A mirror is there to follow writes to its sides.
    for (name, value) in holders.filter(|(_, value)| value.as_object::<MirrorValue>().is_none()) {
        let is_read = name.rsplit('.').next().is_some_and(|name| names_read.contains(&name));
        for_each_path(value, &|| name.to_owned(), &mut |path, array| {
            let Some(is_sure) = write.place.reaches(array) else { return };
            let distance = lineage.iter().position(|&id| id == array.step().id).unwrap_or(lineage.len());
            reached.push(Reached { path: path(), is_sure, distance: is_read.then_some(distance) });
        });
    }
    reached
}

/// Spells out where a value is held, for the few that are worth it.
type Path<'a> = &'a dyn Fn() -> String;

fn for_each_path(value: &Value, path: Path, visit: &mut dyn FnMut(Path, &Array)) {
    let mut enter = |key: &dyn Fn() -> Value, item| {
        for_each_path(item, &|| format!("{}[{}]", path(), show::brief(&key())), visit);
    };
    match value {
        Value::Tuple(items) | Value::List(items) => {
            items.iter().zip(0usize..).for_each(|(it, n)| enter(&|| n.into(), it))
        }
        Value::Dict(items) => items.iter().for_each(|(key, item)| enter(&|| key.into(), item)),
        _ => value.for_each_array(&mut |array| visit(path, array)),
    }
}

/// `x[[0, 1]][0] = 5` writes to the copy that the first subscript made.
fn on_lost_writes(writes: &[Overwritten], mark: u64) -> Option<String> {
    let maker = writes.last()?.place.origin().step().lineage().take_while(|step| step.id >= mark).last()?;
    let was_asked_for = ["clone", "copy"].contains(&maker.record.op.as_str());
    let is_lost = maker.record.kind == StepKind::Copy && !was_asked_for && writes.len() == 1;
    is_lost
        .then(|| format!("this write changes no variable, since {} is a copy: {}", maker.title(), maker.record.reason))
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
