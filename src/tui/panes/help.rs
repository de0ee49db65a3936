//! What the marks of each pane mean, and the list of keys.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Pane, border, inside, title};
use crate::tui::keys::BINDINGS;
use crate::tui::screen::{Screen, Target, padded, wrap};
use crate::tui::theme;

const KEYS_WIDTH: usize = 27;

/// Every sign and term that a pane uses without explaining it.
#[rustfmt::skip]
pub const MARKS: &[(Pane, &str, &str)] = {
    use Pane::*;
    &[
        (Source, "[2,4] (4,1)", "The shape of the tensor that the line made, and its strides in elements"),
        (Source, "copy, 128 B", "The bytes that the line's copies wrote. Without one, it computed, wrote in place, or made a view."),
        (Source, "×3", "The line ran three times, and shows the last"),
        (Source, "→", "The line called a function that can be stepped into"),
        (Source, "grey code", "A line that did not run"),
        (Values, "[22]", "The cursor's element; in an input, the elements that went into it"),
        (Values, "colour by origin", "An element keeps the colour of its first address, through every view and copy"),
        (Values, "colour by address", "The colour of the address that it has now"),
        (Values, "no colour", "An element of an input that the step leaves out"),
        (Values, "red, underlined", "An element that differs, or has no partner along the axis that clashes"),
        (Values, "@12", "An address, where there is no value to show"),
        (Values, "[1, :, :]", "Which plane this is: the index along each axis that the grid does not show"),
        (Values, "code, zero, scale", "How the cursor's element of a quantised weight is made, and where the file keeps each number"),
        (Values, "word, index", "The bits of the word that holds its code, highest first, and which element each code is for"),
        (Values, "own, shared", "The bits of a GGUF block that the cursor's element is made from: its code, and its scales"),
        (Layout, "row, col, plane", "The axis that runs down the grid, across it, and that [ and ] step along"),
        (Layout, "stride, bytes", "How far apart neighbours along the axis lie, in elements and in bytes"),
        (Layout, "at", "For a nested layout, the cursor's digit along each size"),
        (Layout, "XOR bits, base, shift", "The swizzle: so many bits from the base up are XORed with those that lie the shift higher"),
        (Layout, "offset", "Where the first element lies in the buffer, in elements"),
        (Layout, "reads 4 in a row", "How many elements, in index order, lie one after another before the first jump"),
        (Layout, "cache lines, used", "The 64-byte lines that hold the elements, and the share of their bytes that is needed"),
        (Layout, "a warp loads", "The 32-byte sectors of GPU memory under the first 32 elements"),
        (Layout, "bank conflict", "The turns that those 32 would take in a GPU's shared memory"),
        (Memory, "buffer #1", "One allocation. Views share a buffer, and a copy makes a new one."),
        (Memory, "0 1 2", "The ruler: addresses, counted in elements"),
        (Memory, "·", "Memory that this tensor does not use, or that a playing copy has yet to write"),
        (Memory, "╰──╮", "Where the cursor's element was copied from, and to"),
        (Memory, "×3", "Three indices share this element"),
        (Memory, "order of visits", "Without colour: when index order gets to each element"),
        (Memory, "┗━━ └╌╌", "A cache line that the playing walk has touched, and one that it has not"),
        (Memory, "━ ╍ · ●", "A large buffer to scale: used, used in part, unused, and the cursor"),
        (Memory, "bank, queue", "After w: a column for each bank, the thread that reads each word, and the words that each bank must give"),
        (Memory, "▀▄", "The same words, where several rows of memory share a line"),
        (Memory, "░", "Bytes that come with a sector, and that no thread uses"),
        (Memory, "T5 V2", "In a tensor core's tile: the element is thread 5's value 2"),
        (Pairs, "━━━╸", "The pair's rel_l2 once the conventions are undone, on a log scale; for a layer, the largest"),
        (Pairs, "✗", "A culprit, or a layer that holds one"),
        (Pairs, "·", "A pair that differs because of a culprit, does not stand out, or was not compared"),
        (Tensors, "#1", "The tensor's buffer. Tensors with the same number share memory."),
        (Tensors, "torch, numpy", "Whose rules the tensor follows"),
        (Tensors, "▸ ▾", "A group that is folded, and one that is open"),
        (Tensors, "×12 alike", "Numbered layers whose names, shapes and dtypes are the same"),
        (Tensors, "━━━╸", "Bytes, beside those of the largest row that is not folded away"),
        (Tensors, "NaN, inf, zeros", "What the background scan found in the entry, or under the group"),
        (History, "view, copy, transfer", "The same memory; the same values in new memory; the same values on another device"),
        (History, "source, compute", "A tensor that was made or loaded; new values. The bytes are those written."),
        (Devices, "#1", "A buffer, with its size and the tensors in it"),
        (Devices, "unnamed", "Buffers that undo, a mirror, the last line's steps or the preview keep alive"),
    ]
};

pub fn draw(screen: &mut Screen, frame: Rect, focus: Pane, scroll: &mut usize) {
    border(screen, frame, true);
    title(screen, frame, "Help", true, "", &[]);
    screen.target(frame, Target::Pane(focus));
    screen.scrolling(inside(frame), &lines(focus, inside(frame).width.into()), Some(scroll));
}

/// The marks and the keys of the focused pane, and then all others.
fn lines(focus: Pane, width: usize) -> Vec<Line<'static>> {
    let marks = MARKS
        .iter()
        .map(|&(pane, mark, meaning)| (pane == focus, format!("Marks in {}", pane.title()), mark.to_owned(), meaning));
    let keys = BINDINGS
        .iter()
        .map(|key| (key.scope.covers(focus), key.scope.title().to_owned(), key.keys().join(" "), key.help));
    let entries = marks.chain(keys).sorted_by_key(|&(is_here, ..)| !is_here);
    let mut lines = Vec::new();
    for (heading, entries) in &entries.chunk_by(|(_, heading, ..)| heading.clone()) {
        lines.push(Line::styled(heading, theme::STRONG));
        for (_, _, term, meaning) in entries {
            let term = Span::styled(padded(&format!(" {term}"), KEYS_WIDTH), theme::ACCENT);
            lines.extend(wrap(&vec![term, meaning.into()].into(), width, KEYS_WIDTH));
        }
        lines.push(Line::default());
    }
    lines.push("At the prompt, :help lists the functions and commands.".into());
    lines
}
