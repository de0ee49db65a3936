//! The list of tensors, with containers as trees.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Pane, faint, item};
use crate::tensor::Context;
use crate::text;
use crate::tui::branch::Trouble;
use crate::tui::screen::{Screen, padded, scrolled};
use crate::tui::theme;
use crate::tui::tree::{Item, Order, Tree};

/// What the title adds.
pub fn detail(tree: &Tree) -> String {
    let search = (!tree.query.is_empty())
        .then(|| format!("{} for “{}”", text::counted(tree.items.len(), "match", "matches"), tree.query));
    let order = match tree.order {
        Order::File => None,
        Order::Name => Some("by name"),
        Order::Size => Some("by size"),
        Order::Trouble => Some("by trouble"),
    };
    let scan = tree
        .branches
        .iter()
        .find_map(|branch| Some(format!("checked {} of {}", branch.scanned()?, branch.leaves.len())));
    [search, order.map(str::to_owned), scan].into_iter().flatten().join(" · ")
}

pub fn draw(screen: &mut Screen, area: Rect, tree: &mut Tree, context: &mut Context, focused: bool) {
    let height = usize::from(area.height).max(1);
    tree.sight = (scrolled(tree.sight.0, tree.cursor.unwrap_or(tree.sight.0), height, tree.items.len()), height);
    let tree = &*tree;
    let rows = tree
        .items
        .iter()
        .skip(tree.sight.0)
        .take(height)
        .map(|&item| (item, name(tree, item), columns(tree, item, context)))
        .collect_vec();
    let widest = |column: usize| rows.iter().map(|(.., columns)| columns[column].width()).max().unwrap_or(0);
    let flags = rows
        .iter()
        .filter_map(|(item, ..)| tree.node(*item).trouble)
        .map(|trouble| trouble.name().len() + 1)
        .max()
        .unwrap_or(0);
    let longest = rows.iter().map(|(_, name, _)| Span::raw(name).width()).max().unwrap_or(0);
    let name_width = longest.min(usize::from(area.width).saturating_sub(widest(0) + flags + 4).max(8));
    for (row, (entry, name, [form, facts])) in rows.iter().enumerate() {
        let is_current = tree.cursor == Some(tree.sight.0 + row);
        let style = match (is_current, focused) {
            (true, true) => theme::CHOSEN,
            (true, false) => theme::ACCENT.bold(),
            (false, _) if tree.row(*entry).is_none() => theme::STRONG,
            (false, _) => theme::PLAIN,
        };
        let trouble = tree.node(*entry).trouble;
        let alarm = if trouble == Some(Trouble::AllZeros) { theme::NOTICE } else { theme::BAD.bold() };
        let flag = Span::styled(format!("{:flags$}", trouble.map_or("", Trouble::name)), alarm);
        let name =
            Span::styled(format!("{}{} ", if is_current { "▸ " } else { "  " }, padded(name, name_width)), style);
        let form = Span::styled(format!("{:1$} ", form.content, widest(0)), form.style);
        let mut line = Line::from(vec![name, flag, form]);
        if line.width() + facts.width().min(10) <= area.width.into() {
            line.push_span(facts.clone());
        }
        screen.line(area, row, line);
        item(screen, area, row, Pane::Tensors, tree.sight.0 + row);
    }
    if rows.is_empty() {
        screen.line(area, 0, faint(if tree.query.is_empty() { "none has a name yet" } else { "no name fits" }));
    }
}

fn name(tree: &Tree, item: Item) -> String {
    let node = tree.node(item);
    match (node.row, node.is_open) {
        _ if tree.is_flat() => tree.branches[item.branch].whole_name(item.node).to_owned(),
        (Some(_), _) => format!("{}{}", " ".repeat(node.depth), node.name),
        (None, is_open) => format!("{}{} {}", " ".repeat(node.depth), node.name, if is_open { '▾' } else { '…' }),
    }
}

/// What an item is, and then where it is or how large.
fn columns(tree: &Tree, item: Item, context: &mut Context) -> [Span<'static>; 2] {
    let totals = tree.node(item).totals;
    let Some(row) = tree.row(item) else {
        let parameters = text::rounded(totals.parameters);
        return [
            faint(text::counted(totals.tensors, "tensor", "tensors")),
            faint(format!("{:>9}  {parameters}", text::bytes(totals.bytes))),
        ];
    };
    let Some(array) = row.array() else {
        return [faint(if row.opaque().is_some() { "unreadable" } else { row.value.type_name() }), faint(row.remark())];
    };
    let form = Span::raw(format!("{} [{}]", row.dtype(), array.shape().iter().join(",")));
    match tree.branches[item.branch].value.origin().filter(|_| item.node > 0) {
        Some(_) => [form, faint(format!("{:>9}  {}", text::bytes(row.bytes()), row.remark()).trim_end())],
        None => [
            form,
            faint(format!("{} #{} {}", array.device().labelled(), context.label(array.storage()), array.rules.name())),
        ],
    }
}

/// What stands in for values while the cursor is on a group, or on an entry that is no tensor.
pub fn summary(tree: &Tree, item: Item) -> Vec<Line<'static>> {
    let (listing, node) = (&tree.branches[item.branch].listing, tree.node(item));
    if let Some(row) = tree.row(item) {
        return vec![row.remark().into()];
    }
    let fact = |label: &str, value: String| Line::from(vec![faint(format!("{label:10} ")), value.into()]);
    let is_root = item.node == 0;
    let mut lines = Vec::from_iter(listing.format.filter(|_| is_root).map(|format| fact("format", format.to_owned())));
    lines.push(fact("tensors", text::grouped(node.totals.tensors)));
    lines.push(fact("parameters", text::grouped(node.totals.parameters)));
    lines.push(fact("size", text::bytes(node.totals.bytes)));
    match node.trouble {
        Some(trouble) => lines.push(fact("trouble", format!("{}: press o in Tensors to sort by it", trouble.name()))),
        None if listing.format.is_some() && tree.branches[item.branch].scanned().is_none() => {
            lines.push(fact("trouble", "none".to_owned()))
        }
        None => {}
    }
    if is_root && !listing.metadata.is_empty() {
        lines.extend([Line::default(), Line::styled("Metadata", theme::STRONG)]);
        lines.extend(listing.metadata.iter().map(|(key, value)| fact(key, value.clone())));
    }
    lines
}
