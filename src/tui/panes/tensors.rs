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

/// The most tensors of a group that are listed to describe it.
const MAX_DESCRIBED: usize = 200;

/// Below this many columns a tree has thin guides and no bars.
const ROOMY: usize = 40;

/// The most columns of a size bar, and those of the size beside it.
const BAR: usize = 16;
const SIZE: usize = 10;

pub fn draw(screen: &mut Screen, area: Rect, tree: &mut Tree, context: &mut Context, focused: bool) {
    let (width, height) = (usize::from(area.width), usize::from(area.height).max(1));
    tree.sight = (scrolled(tree.sight.0, tree.cursor.unwrap_or(tree.sight.0), height, tree.items.len()), height);
    let (tree, has_container) = (&*tree, tree.has_container());
    let items = tree.items.iter().skip(tree.sight.0).take(height).copied().collect_vec();
    let rows = items
        .iter()
        .map(|&item| (guides(tree, item, has_container, width), name(tree, item), form(tree, item)))
        .collect_vec();
    let flags =
        items.iter().filter_map(|&item| tree.node(item).trouble).map(|it| it.name().len() + 1).max().unwrap_or(0);
    let form_width = rows.iter().map(|(.., form)| form.width()).max().unwrap_or(0);
    let longest =
        rows.iter().map(|(guides, name, _)| guides.width() + Span::raw(name).width().max(4)).max().unwrap_or(0);
    let least_bar = if has_container && width >= ROOMY { 6 } else { 0 };
    let name_width = longest.min(width.saturating_sub(form_width + flags + least_bar + 4).max(18));
    let room = width.saturating_sub(name_width + form_width + flags + 4);
    let is_entry = |item: &&Item| item.node > 0;
    let largest = tree.items.iter().filter(is_entry).map(|&item| tree.node(item).totals.bytes).max().unwrap_or(0);
    for (row, (&entry, (guides, name, form))) in items.iter().zip(rows).enumerate() {
        let is_current = tree.cursor == Some(tree.sight.0 + row);
        let style = match (is_current, focused) {
            (true, true) => theme::CHOSEN,
            (true, false) => theme::ACCENT.bold(),
            (false, _) if tree.row(entry).is_none() => theme::STRONG,
            (false, _) => theme::PLAIN,
        };
        let trouble = tree.node(entry).trouble;
        let alarm = if trouble == Some(Trouble::AllZeros) { theme::NOTICE } else { theme::BAD.bold() };
        let name = Span::styled(padded(&name, name_width.saturating_sub(guides.width()).max(4)), style);
        let mut line = Line::from(vec![
            Span::styled(if is_current { "› " } else { "  " }, theme::ACCENT.bold()),
            guides,
            name,
            Span::styled(format!(" {:flags$}", trouble.map_or("", Trouble::name)), alarm),
            Span::styled(format!("{} ", padded(&form.content, form_width)), form.style),
        ]);
        line.extend(facts(tree, entry, context, room, largest));
        screen.line(area, row, line);
        item(screen, area, row, Pane::Tensors, tree.sight.0 + row);
    }
    if items.is_empty() {
        screen.line(area, 0, faint(if tree.query.is_empty() { "none has a name yet" } else { "no name fits" }));
    }
}

/// A line down from each group that the item is in, and whether it is a group that is folded.
fn guides(tree: &Tree, item: Item, has_container: bool, width: usize) -> Span<'static> {
    let node = tree.node(item);
    let fold = match (node.row, node.is_open) {
        _ if tree.is_flat() || !has_container => return Span::default(),
        (Some(_), _) if item.node == 0 && width < ROOMY => "",
        (Some(_), _) => "  ",
        (None, true) => "▾ ",
        (None, false) => "▸ ",
    };
    faint(if width < ROOMY { "│" } else { "│ " }.repeat(node.depth) + fold)
}

fn name(tree: &Tree, item: Item) -> String {
    if tree.is_flat() { tree.branches[item.branch].whole_name(item.node) } else { &tree.node(item).name }.to_owned()
}

/// What an item is.
fn form(tree: &Tree, item: Item) -> Span<'static> {
    let node = tree.node(item);
    match tree.row(item).map(|row| (row, row.array())) {
        None if node.is_repeat => Span::styled(format!("×{} alike", node.children.len()), theme::SPECIAL),
        None => faint(text::counted(node.totals.tensors, "tensor", "tensors")),
        Some((row, None)) => faint(if row.opaque().is_some() { "unreadable" } else { row.value.type_name() }),
        Some((row, Some(array))) => Span::raw(format!("{} [{}]", row.dtype(), array.shape().iter().join(","))),
    }
}

/// Where a variable is, or how large an entry is beside the `largest`, as far as `room` allows.
fn facts(tree: &Tree, item: Item, context: &mut Context, room: usize, largest: usize) -> Vec<Span<'static>> {
    let (row, bytes) = (tree.row(item), tree.node(item).totals.bytes);
    let is_from_file = item.node > 0 && tree.branches[item.branch].value.origin().is_some();
    match row.map(|row| (row, row.array())) {
        Some((row, None)) => vec![faint(row.remark())],
        Some((_, Some(array))) if array.is_layout() => Vec::new(),
        Some((_, Some(array))) if !is_from_file => {
            let (place, number) = (array.storage().place(), context.label(array.storage()));
            let forms = [
                format!("{place} #{number} {}", array.rules.name()),
                format!("{place} #{number}"),
                format!("#{number}"),
            ];
            forms.into_iter().find(|form| form.len() <= room).map(faint).into_iter().collect()
        }
        _ => {
            let size = (room >= SIZE + 5).then(|| faint(format!("{:>1$} ", text::bytes(bytes), SIZE - 1)));
            let width = (room - size.as_ref().map_or(0, Span::width)).min(BAR);
            let bar = if item.node == 0 { String::new() } else { bar(bytes as f64 / largest as f64, width) };
            let remark = row.filter(|_| room > SIZE + BAR + 4).map(|row| faint(format!(" {}", row.remark())));
            size.into_iter().chain([Span::styled(padded(&bar, width), theme::ACCENT)]).chain(remark).collect()
        }
    }
}

/// A share of `width` columns, to half of one. What is not nothing shows.
pub fn bar(share: f64, width: usize) -> String {
    let halves = (share * 2.0 * width as f64).ceil() as usize;
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}

/// What stands in for values while the cursor is on a group, or on an entry that is no tensor.
pub fn summary(tree: &Tree, item: Item) -> Vec<Line<'static>> {
    let (listing, node) = (&tree.branches[item.branch].listing, tree.node(item));
    if let Some(row) = tree.row(item) {
        return vec![row.remark().into()];
    }
    let fact = |label: &str, value: String| Line::from(vec![faint(format!("{label:10} ")), value.into()]);
    let (is_root, parameters) = (item.node == 0, node.totals.parameters);
    let mut lines = Vec::from_iter(listing.format.filter(|_| is_root).map(|format| fact("format", format.to_owned())));
    lines.push(fact("tensors", text::grouped(node.totals.tensors)));
    let rounded = if parameters < 1_000_000 { String::new() } else { format!(" ({})", text::rounded(parameters)) };
    lines.push(fact("parameters", text::grouped(parameters) + &rounded));
    lines.push(fact("size", text::bytes(node.totals.bytes)));
    match node.trouble {
        Some(trouble) => lines.push(fact("trouble", format!("{}: press o in Tensors to sort by it", trouble.name()))),
        None if tree.branches[item.branch].is_remote => {
            lines.push(fact("trouble", "not looked for: tx check reads it all".to_owned()))
        }
        None if listing.unread > 0 => {
            lines.push(fact("trouble", format!("{} not read", text::counted(listing.unread, "part", "parts"))))
        }
        None if listing.format.is_some() && tree.branches[item.branch].scanned().is_none() => {
            lines.push(fact("trouble", "none".to_owned()))
        }
        None => {}
    }
    if node.is_repeat {
        let heading = format!("Each of the {} holds", node.children.len());
        lines.extend([Line::default(), Line::styled(heading, theme::STRONG)]);
        lines.extend(layer(tree, Item { node: node.children[0], ..item }));
    } else if !is_root {
        lines.extend([Line::default()].into_iter().chain(layer(tree, item)));
    }
    if is_root && !listing.metadata.is_empty() {
        lines.extend([Line::default(), Line::styled("Metadata", theme::STRONG)]);
        lines.extend(listing.metadata.iter().map(|(key, value)| fact(key, value.clone())));
    }
    lines
}

/// The tensors in a group, by their names within it.
fn layer(tree: &Tree, group: Item) -> Vec<Line<'static>> {
    let branch = &tree.branches[group.branch];
    let (prefix, mut leaves) = (branch.path(group.node) + ".", branch.leaves_under(group.node));
    leaves.truncate(MAX_DESCRIBED);
    let name = |&node: &usize| branch.path(node).strip_prefix(&prefix).unwrap_or_default().to_owned();
    let width = leaves.iter().map(|leaf| name(leaf).len()).max().unwrap_or(0).min(36);
    let line =
        |leaf| Line::from(vec![faint(padded(&name(leaf), width) + "  "), form(tree, Item { node: *leaf, ..group })]);
    leaves.iter().map(line).collect()
}
