//! Memory in rows. Where a row is one word of each bank, a column is a bank, and a conflict is a stack.

use itertools::Itertools;

use super::marking::{Drawn, Element, Property};
use super::sample::{Table, View};
use super::storage_elements;
use crate::inspect::warp::{BANKS, Phase, WORD};

/// `elements` are whole rows of `wrap`, in order, but for the last of the storage.
pub fn wrapped(
    drawn: &Drawn,
    elements: impl Iterator<Item = Element>,
    wrap: usize,
    caption: String,
    label: &Property,
) -> View {
    let (mut starts, mut rows, mut next) = (Vec::new(), Vec::new(), 0);
    let left_out = || (0..wrap).map(|_| None).collect_vec();
    for (row, elements) in &elements.chunk_by(|element| element.address as usize / wrap) {
        if row != next {
            starts.push(None);
            rows.push(left_out());
        }
        starts.push(Some(row * wrap));
        rows.push(elements.map(Some).collect());
        next = row + 1;
    }
    if next * wrap < storage_elements(&drawn.tensor) {
        starts.push(None);
        rows.push(left_out());
    }
    let item_size = drawn.tensor.dtype().size();
    let by_bank = matches!(drawn.colour, Property::Bank) && wrap * item_size == BANKS * WORD;
    let columns = (0..wrap).map(|column| if by_bank { column * item_size / WORD } else { column }).collect_vec();
    let warp = drawn.highlight.as_ref().and_then(|highlight| highlight.warp.as_ref()).filter(|_| by_bank);
    let worst = warp.and_then(|warp| warp.phases().into_iter().rev().max_by_key(Phase::turns));
    let mut captions =
        vec![caption, if by_bank { "a column for each bank".to_owned() } else { format!("{wrap} in a row") }];
    captions.extend(worst.as_ref().map(|Phase { threads, .. }| {
        format!("below: each bank's queue for threads {} to {}", threads.start, threads.end.saturating_sub(1))
    }));
    View {
        name: "memory".to_owned(),
        captions,
        label: label.names()[1],
        is_tile: true,
        totals: worst.map(|phase| ("queue", columns.iter().map(|&bank| phase.queues[bank].len()).collect())),
        indices: [Some(starts), Some(columns.into_iter().map(Some).collect())],
        planes: vec![Some(Table { subscript: String::new(), rows })],
        ..View::default()
    }
}
