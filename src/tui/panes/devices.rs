//! Each device with its buffers and who shares them, the mirrors, and the latest transfers.

use itertools::Itertools;
use ratatui::text::{Line, Span};

use super::faint;
use crate::backend;
use crate::eval::builtins::mirrors::MirrorValue;
use crate::text;
use crate::tui::theme;
use crate::tui::tree::Tree;
use crate::workspace::Workspace;

/// The most transfers, and the most buffers of one device, that are listed.
const MOST_LISTED: usize = 50;

/// The devices, mirrors and last transfer come first, so that a short pane still shows them.
pub fn lines(tree: &Tree, workspace: &mut Workspace) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let devices =
        backend::devices().into_iter().filter(|facts| facts.buffers > 0 || facts.device.is_cuda()).collect_vec();
    for facts in &devices {
        let total =
            facts.total_bytes.map(|total| format!(" of {}, {}", text::bytes(total), facts.name)).unwrap_or_default();
        let usage = format!("  {}{total}", text::bytes(facts.bytes_in_use));
        let buffers = faint(format!(", {}", text::counted(facts.buffers, "buffer", "buffers")));
        lines.push(vec![Span::styled(facts.device.labelled(), theme::STRONG), usage.into(), buffers].into());
    }
    for (name, MirrorValue { mirror, .. }) in
        workspace.bindings().filter_map(|(name, value)| Some((name, value.as_object()?)))
    {
        let sides = format!(", cpu ⇄ {}", mirror.device().device().labelled());
        lines.push(
            vec![
                Span::styled(name.to_owned(), theme::STRONG),
                " mirror: ".into(),
                Span::styled(mirror.state().name(), theme::SPECIAL),
                sides.into(),
            ]
            .into(),
        );
    }
    let context = workspace.context_mut();
    if !context.state.transfers.is_empty() {
        lines.push(
            faint(format!("{}, latest first", text::counted(context.state.transfers.len(), "transfer", "transfers")))
                .into(),
        );
        lines.extend(
            context
                .state
                .transfers
                .iter()
                .rev()
                .take(MOST_LISTED)
                .map(|transfer| Line::styled(format!(" {transfer}"), theme::SPECIAL)),
        );
    }
    let arrays = tree.arrays().filter(|(branch, ..)| branch.value.origin().is_none()).map(|(.., array)| array);
    let buffers = arrays.filter(|array| array.has_data()).unique_by(|array| array.storage().id()).take(MOST_LISTED);
    for (device, arrays) in &buffers.sorted_by_key(|array| array.device()).chunk_by(|array| array.device()) {
        lines.push(faint(format!("buffers on {}", device.labelled())).into());
        for storage in arrays.map(|array| array.storage()) {
            let pinned = storage.pinning().label();
            let holders = tree.holders(storage.id()).take(8).map(|(name, _)| name).join(", ");
            lines.push(
                vec![
                    faint(format!(" #{} ", context.label(storage))),
                    format!("{}{pinned}  {holders}", text::bytes(storage.len())).into(),
                ]
                .into(),
            );
        }
    }
    if lines.is_empty() { vec![faint("no memory in use").into()] } else { lines }
}
