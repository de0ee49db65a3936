//! Saying where the mismatches lie, from the indices that they have along each axis.

use itertools::Itertools;

use crate::inspect::tiles::Tile;
use crate::text;

/// Along a longer axis only the lowest and the highest index are kept.
const LISTED: usize = 1 << 20;

const MOST_RUNS: usize = 4;

pub struct Region(Vec<Indices>);

/// For each axis of a tile, where it starts and which of its indices hold a mismatch.
pub struct Marks(Vec<(usize, Vec<bool>)>);

struct Indices {
    size: usize,
    low: usize,
    high: usize,
    marked: Vec<bool>,
}

impl Region {
    pub fn new(shape: &[usize]) -> Self {
        let unmarked = |size| vec![false; if size <= LISTED { size } else { 0 }];
        Self(shape.iter().map(|&size| Indices { size, low: size, high: 0, marked: unmarked(size) }).collect())
    }

    /// Folds the mask's axes away one by one, so that the work halves each time.
    pub fn marks(tile: &Tile, mut mask: Vec<bool>) -> Marks {
        let along = |(&start, &size): (&usize, &usize)| {
            let inner = mask.len() / size;
            if inner == 1 {
                return (start, std::mem::replace(&mut mask, vec![true]));
            }
            let mut folded = vec![false; inner];
            let fold = |slice: &[bool]| {
                folded.iter_mut().zip(slice).for_each(|(any, differs)| *any |= differs);
                slice.contains(&true)
            };
            let marked = mask.chunks(inner).map(fold).collect();
            mask = folded;
            (start, marked)
        };
        Marks(tile.corner.iter().zip(&tile.shape).map(along).collect())
    }

    pub fn add(&mut self, marks: Marks) {
        for (indices, (start, marked)) in self.0.iter_mut().zip(marks.0) {
            indices.low = indices.low.min(start + marked.iter().position(|&is| is).unwrap_or(0));
            indices.high = indices.high.max(start + marked.iter().rposition(|&is| is).unwrap_or(0));
            indices.marked.iter_mut().skip(start).zip(marked).for_each(|(any, is)| *any |= is);
        }
    }

    pub fn describe(&self, mismatches: usize, label: impl Fn(usize) -> String) -> String {
        let count: usize = self.0.iter().map(|indices| indices.size).product();
        if mismatches == 1 && count > 1 {
            return format!("only element {}", text::list(self.0.iter().map(|indices| indices.low)));
        }
        let phrase = |(axis, indices): (usize, &Indices)| {
            let nouns = match (self.0.len(), axis) {
                (1, _) => ("element", "elements"),
                (2, 0) => ("row", "rows"),
                (2, _) => ("column", "columns"),
                _ => {
                    return Some(format!(
                        "{} of axis {}",
                        indices.phrase(mismatches, ("index", "indices"))?,
                        label(axis)
                    ));
                }
            };
            indices.phrase(mismatches, nouns)
        };
        match self.0.iter().enumerate().filter_map(phrase).join(", in ") {
            limits if !limits.is_empty() => format!("only {limits}"),
            _ if mismatches == count => "everywhere".to_owned(),
            _ if mismatches >= count - count / 10 => "nearly everywhere".to_owned(),
            _ => "scattered".to_owned(),
        }
    }
}

impl Indices {
    /// `None` unless the indices form a pattern that chance would not give.
    fn phrase(&self, mismatches: usize, (one, many): (&str, &str)) -> Option<String> {
        let Self { size, low, high, .. } = *self;
        let marked = self.marked.iter().positions(|&is| is).collect_vec();
        let runs = marked.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect_vec();
        let is_telling =
            |covered: usize| (covered as f64 / size as f64).powf(mismatches as f64 - runs.len() as f64) < 0.05;
        let run = |&(from, to): &(usize, usize)| if from == to { from.to_string() } else { format!("{from}–{to}") };
        let step = marked.iter().tuple_windows().map(|(a, b)| b - a).all_equal_value().ok();
        match (runs.len(), step) {
            _ if marked.len() == size => None,
            _ if low == high => Some(format!("{one} {low}")),
            (runs, Some(2)) if runs > 2 && low < 2 && high + 2 >= size => {
                Some(format!("{} {many}", ["even", "odd"][low]))
            }
            (1..=MOST_RUNS, _) if mismatches == marked.len() || is_telling(marked.len()) => {
                Some(format!("{many} {}", runs.iter().map(run).join(", ")))
            }
            (runs, Some(step)) if runs > 3 => Some(format!("{many} {low}, {}, …, {high}", low + step)),
            _ if 2 * (high - low) < size && mismatches > 8 => Some(format!("{many} within {low}–{high}")),
            _ => None,
        }
    }
}
