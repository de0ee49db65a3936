//! Each device with its buffers and who shares them, the mirrors, and the latest transfers.

use itertools::Itertools;
use ratatui::text::{Line, Span};

use super::faint;
use crate::backend::{self, DeviceFacts};
use crate::eval::builtins::mirrors::MirrorValue;
use crate::tensor::Context;
use crate::text;
use crate::tui::theme;
use crate::tui::tree::Tree;
use crate::workspace::Workspace;

/// The most transfers, and the most buffers of one device, that are listed.
const MAX_TRANSFERS: usize = 50;
const MAX_BUFFERS: usize = 8;

/// The mirrors and the last transfer come first, so that a short pane still shows them.
pub fn lines(tree: &Tree, workspace: &mut Workspace) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for (name, MirrorValue { mirror, .. }) in
        workspace.bindings().filter_map(|(name, value)| Some((name, value.as_object()?)))
    {
        let sides = format!(", cpu ⇄ {}", mirror.device().device().labelled());
        let state = Span::styled(mirror.state().name(), theme::SPECIAL);
        lines.push(vec![Span::styled(name.to_owned(), theme::STRONG), " mirror: ".into(), state, sides.into()].into());
    }
    let context = workspace.context_mut();
    let transfers = context.state.transfers.iter().rev().take(MAX_TRANSFERS);
    let mut transfers = transfers.map(|it| Line::styled(format!(" {it}"), theme::SPECIAL)).collect_vec().into_iter();
    if let Some(last) = transfers.next() {
        let count = text::counted(context.state.transfers.len(), "transfer", "transfers");
        lines.extend([faint(format!("{count}, the latest")).into(), last]);
    }
    for facts in backend::devices().into_iter().filter(|facts| facts.buffers > 0 || facts.device.is_cuda()) {
        lines.extend(device(&facts, tree, context));
    }
    lines.extend((transfers.len() > 0).then(|| faint("earlier transfers").into()));
    lines.extend(transfers);
    if lines.is_empty() { vec![faint("no memory in use").into()] } else { lines }
}

/// What a device holds, and then buffers that add up to it.
fn device(facts: &DeviceFacts, tree: &Tree, context: &mut Context) -> Vec<Line<'static>> {
    let buffers = |count| text::counted(count, "buffer", "buffers");
    let total =
        facts.total_bytes.map(|total| format!(" of {}, {}", text::bytes(total), facts.name)).unwrap_or_default();
    let usage = format!("  {}{total}", text::bytes(facts.bytes_in_use));
    let name = Span::styled(facts.device.labelled(), theme::STRONG);
    let mut lines = vec![Line::from(vec![name, usage.into(), faint(format!(", {}", buffers(facts.buffers)))])];
    let storages = tree.arrays().map(|(.., array)| array.storage());
    let named = storages.filter(|it| it.device() == facts.device && it.private_bytes() > 0).unique_by(|it| it.id());
    let named = named.collect_vec();
    for storage in named.iter().take(MAX_BUFFERS) {
        let holders = tree.holders(storage.id()).take(8).map(|(name, _)| name).join(", ");
        let size = format!("{}{}  {holders}", text::bytes(storage.len()), storage.pinning().label());
        lines.push(vec![faint(format!(" #{} ", context.label(storage))), size.into()].into());
    }
    let rests = [
        (named.len(), named.iter().map(|storage| storage.len()).sum(), "named"),
        (facts.buffers, facts.bytes_in_use, "unnamed"),
    ];
    let mut counted = named.iter().take(MAX_BUFFERS).fold((0, 0), |(count, bytes), it| (count + 1, bytes + it.len()));
    for (count, bytes, kind) in rests {
        if count > counted.0 {
            let (count, bytes) = (count - counted.0, text::bytes(bytes.saturating_sub(counted.1)));
            lines.push(faint(format!("    {bytes}  {count} more, {kind}")).into());
        }
        counted = (count, bytes);
    }
    lines
}
