//! What a statement did to variables that it never named.

use std::collections::HashSet;

use itertools::Itertools;

use crate::eval::builtins::mirrors::MirrorValue;
use crate::eval::{Changes, Edits, Holding, Scope, Value};
use crate::syntax::ast::Statement;
use crate::tensor::{Selection, StepKind, Tensor};
use crate::text;

/// A smaller storage is not worth a remark.
const LARGE: usize = 1 << 20;

/// The most names that one remark lists.
const MAX_LISTED: usize = 8;

/// How far back a write's views are followed, to find the variable that it went through.
const MAX_VIEWS: usize = 32;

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
pub fn on_writes(scope: &Scope, statement: &Statement, writes: &[Selection], mark: u64) -> Option<String> {
    writes.first()?;
    let (read, mut is_complete) = (statement.names_read(), true);
    let mut reached = writes.iter().map(|write| reached_by(scope, write, &read, &mut is_complete)).collect_vec();
    if reached.iter().all(Vec::is_empty) {
        return on_lost_writes(writes, mark).filter(|_| is_complete && statement.names_bound().is_empty());
    }
    for tensors in &mut reached {
        let distances = tensors.iter().enumerate().filter_map(|(nth, tensor)| Some((tensor.distance?, nth)));
        if let Some((_, written_through)) = distances.min() {
            tensors.remove(written_through);
        }
    }
    let (sure, unsure): (Vec<_>, Vec<_>) = reached.iter().flatten().unique_by(|it| &it.path).partition(|it| it.is_sure);
    let clauses = [("also changes", sure), ("may also change", unsure)].into_iter().filter(|(_, all)| !all.is_empty());
    let clause = |(verb, tensors): (&str, Vec<&Reached>)| {
        format!("{verb} {}", listed(&tensors.iter().map(|tensor| &*tensor.path).collect_vec(), is_complete))
    };
    let said = clauses.map(clause).join(" and ");
    (!said.is_empty()).then(|| format!("this write {said}: the memory is shared"))
}

/// Names the other variables through which edits to lists, dicts and objects show. `code` made them.
pub fn on_edits(scope: &Scope, code: &str, edits: &Edits) -> Vec<String> {
    let edited: HashSet<_> = edits.object_ids().collect();
    if edited.is_empty() {
        return Vec::new();
    }
    let mut found = Vec::new();
    let is_complete = scope.search(|name, _, inner| {
        let id = inner.value.editable_id().filter(|id| edited.contains(id));
        found.extend(id.map(|id| (id, inner.value.type_name(), format!("{name}{}", inner.path()))));
    });
    // Quotes aside, the code spells one of the paths as they are printed.
    let code = code.replace('"', "'");
    let is_spelled = |path: &str| {
        let is_name_part = |letter: char| letter.is_alphanumeric() || letter == '_';
        code.match_indices(path)
            .any(|(at, _)| !code[..at].ends_with(is_name_part) && !code[at + path.len()..].starts_with(is_name_part))
    };
    found.sort_by_key(|&(id, ..)| id);
    let remark = |holders: &[(u64, &str, String)]| {
        let mut paths = holders.iter().map(|(.., path)| path.as_str()).collect_vec();
        let own = paths.iter().position(|path| is_spelled(path)).map(|nth| paths.remove(nth));
        let (also, paths) = (if own.is_some() { "also " } else { "" }, listed(&paths, is_complete));
        format!("this write {also}changes {paths}: the {} is shared", holders[0].1)
    };
    found.chunk_by(|a, b| a.0 == b.0).filter(|holders| holders.len() > 1).take(MAX_LISTED).map(remark).collect()
}

fn listed(paths: &[&str], is_complete: bool) -> String {
    let first = paths.iter().take(MAX_LISTED).join(", ");
    match paths.len().saturating_sub(MAX_LISTED) {
        0 => first,
        more if is_complete => format!("{first} and {more} more"),
        more => format!("{first} and at least {more} more"),
    }
}

fn reached_by(scope: &Scope, write: &Selection, names_read: &[&str], is_complete: &mut bool) -> Vec<Reached> {
    let lineage = write.origin().step().lineage().take(MAX_VIEWS).map(|step| step.id).collect_vec();
    let holders = scope.holders(write.base.storage().id());
    *is_complete &= holders.is_complete;
    let reached = |Holding { name, variable, path, array }: Holding| {
        // A mirror is there to follow writes to its sides.
        let is_sure = write.reaches(&array).filter(|_| variable.as_object::<MirrorValue>().is_none())?;
        let is_read = name.rsplit('.').next().is_some_and(|name| names_read.contains(&name));
        let distance = lineage.iter().position(|&id| id == array.step().id).unwrap_or(lineage.len());
        Some(Reached { path: format!("{name}{path}"), is_sure, distance: is_read.then_some(distance) })
    };
    holders.found.into_iter().filter_map(reached).collect()
}

/// `x[[0, 1]][0] = 5` writes to the copy that the first subscript made.
fn on_lost_writes(writes: &[Selection], mark: u64) -> Option<String> {
    let maker = writes.last()?.origin().step().lineage().take_while(|step| step.id >= mark).last()?;
    let was_asked_for = ["clone", "copy"].contains(&maker.record.op.as_str());
    // A copy that has a name was bound within a function, and was written on purpose.
    let is_lost = maker.record.kind == StepKind::Copy && !was_asked_for && maker.name.get().is_none();
    (is_lost && writes.len() == 1)
        .then(|| format!("this write changes no variable, since {} is a copy: {}", maker.title(), maker.record.reason))
}

/// Points out a large storage that, after these changes, only small views keep alive.
pub fn on_kept_storages(scope: &Scope, replaced: &Changes) -> Vec<String> {
    let pairs = replaced.iter().map(|(name, old)| [old.as_ref(), scope.get(name)]);
    let values = pairs.filter(|pair| !pair.iter().map(|value| value.and_then(Value::object_id)).all_equal()).flatten();
    let large = values.flatten().filter_map(Value::as_array).filter(|array| array.storage().private_bytes() >= LARGE);
    large.unique_by(|array| array.storage().id()).filter_map(|array| only_small_views(scope, &array)).collect()
}

fn only_small_views(scope: &Scope, tensor: &Tensor) -> Option<String> {
    let (storage, holders) = (tensor.storage(), scope.holders(tensor.storage().id()));
    let used = holders.found.iter().map(|holding| holding.array.nbytes()).fold(0, usize::saturating_add);
    let first = holders.found.first().filter(|_| used <= storage.len() / 8 && holders.is_complete)?;
    let names = holders.found.iter().map(|holding| holding.name).dedup().collect_vec();
    let (verb, names) = (if names.len() == 1 { "keeps" } else { "keep" }, listed(&names, true));
    let (copy, first) = (first.variable.as_array()?.rules.either("clone", "copy"), first.name);
    let (whole, used) = (text::bytes(storage.len()), text::bytes(used));
    Some(format!(
        "{names} {verb} a storage of {whole} alive for the sake of {used}; {first} = {first}.{copy}() lets it go"
    ))
}
