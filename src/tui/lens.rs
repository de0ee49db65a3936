//! Ways of looking at a tensor as a GPU's threads do. A lens takes over the memory pane, and colours the values by thread.

use std::collections::HashMap;

use itertools::Itertools;
use ratatui::layout::Rect;

use super::panes::cells::Fill;
use super::panes::{self, banks, fragment};
use super::scene::Scene;
use super::screen::Screen;
use super::subject::Subject;
use crate::error::Error;
use crate::figure::{Holders, Rgb};
use crate::inspect::warp::{Phase, WARP, Warp};
use crate::layout::Layout;
use crate::tensor::WarpRead;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Banks,
    Sectors,
}

/// What the keys have chosen.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// `None` leaves the memory as a strip, unless the scene brings a read.
    unit: Option<Unit>,
    /// Whether a warp that follows the cursor lies down a column.
    goes_down: bool,
}

pub enum Lens {
    Warp(WarpView),
    /// A thread-value layout, seen from its tile.
    Fragment(Holders),
    /// The scene's read cannot be made in this layout.
    Refused(Error),
}

pub struct WarpView {
    pub unit: Unit,
    pub read: WarpRead,
    pub warp: Warp,
    /// For each element that is read, by its place in row-major order, the first thread that reads it.
    readers: HashMap<usize, usize>,
    /// While it plays, how many turns are over.
    pub turn: Option<usize>,
}

impl Settings {
    fn unit(self, scene: &Scene) -> Option<Unit> {
        self.unit.or(scene.read().map(|_| Unit::Banks))
    }

    /// From the strip to the banks, to the sectors, and back.
    pub fn next_unit(&mut self, scene: &mut Scene) {
        self.unit = match self.unit(scene) {
            None => Some(Unit::Banks),
            Some(Unit::Banks) => Some(Unit::Sectors),
            Some(Unit::Sectors) => None,
        };
        if self.unit.is_none() {
            scene.drop_read();
        }
    }

    /// Has the warp follow the cursor, the other way from before.
    pub fn turn_warp(&mut self, scene: &mut Scene) {
        (self.unit, self.goes_down) = (self.unit(scene).or(Some(Unit::Banks)), !self.goes_down);
        scene.drop_read();
    }
}

impl Lens {
    pub fn of(scene: &Scene, settings: Settings, turn: Option<usize>) -> Option<Self> {
        let subject = &scene.subject;
        if subject.is_empty() || scene.is_comparison() || scene.refusal().is_some() {
            return None;
        }
        let Some(unit) = settings.unit(scene) else {
            let (tile, nested) = (subject.array.fragment_tile()?, subject.array.nested().ok()?);
            return Holders::new(&nested.layout, tile).ok().filter(|_| tile.len() == 2).map(Self::Fragment);
        };
        let read = scene.read().cloned().or_else(|| round_the_cursor(subject, settings.goes_down))?;
        let view = |warp| {
            let readers = read.elements_read().into_iter().rev().map(|(thread, element)| (element, thread)).collect();
            Self::Warp(WarpView { unit, warp, readers, turn, read: read.clone() })
        };
        Some(Warp::making(&read).map_or_else(Self::Refused, view))
    }

    /// The rows of the memory pane that it fills, of so many.
    pub fn rows(&self, height: usize) -> usize {
        match self {
            Self::Warp(view) => banks::rows(view, height),
            Self::Fragment(holders) => fragment::rows(holders).min(height),
            Self::Refused(_) => height.min(4),
        }
    }

    /// Returns what the pane's title adds, and forms of its legend.
    pub fn draw(&self, screen: &mut Screen, area: Rect, subject: &Subject) -> (String, Vec<String>) {
        match self {
            Self::Warp(view) => {
                banks::draw(screen, area, view, subject);
                banks::title(view, subject)
            }
            Self::Fragment(holders) => {
                fragment::draw(screen, area, holders, subject);
                (format!("who holds each element of the {} tile", holders.tile().iter().join("×")), Vec::new())
            }
            Self::Refused(error) => {
                screen.paragraphs(area, panes::report(error));
                Default::default()
            }
        }
    }

    pub fn fill(&self, subject: &Subject, index: &[usize]) -> Fill {
        match self {
            Self::Warp(view) => {
                view.reader(subject, index).map_or(Fill::Faint, |thread| Fill::Solid(Rgb::of_class(thread)))
            }
            Self::Fragment(_) => Fill::Tint(Rgb::of_class(index[0])),
            Self::Refused(_) => Fill::Plain,
        }
    }
}

impl WarpView {
    pub fn reader(&self, subject: &Subject, index: &[usize]) -> Option<usize> {
        self.readers.get(&subject.array.layout().ravel(index)).copied()
    }

    /// The steps that playing it takes.
    pub fn turns(&self) -> usize {
        match self.unit {
            Unit::Banks => self.warp.wavefronts(),
            Unit::Sectors => self.warp.sectors().len(),
        }
    }

    /// The phase to show, by its number: the one being played, with its turn; or else the cursor's, or the worst.
    pub fn phase(&self, subject: &Subject) -> (usize, Option<usize>) {
        let phases = self.warp.phases();
        let mut turns =
            phases.iter().enumerate().flat_map(|(nth, phase)| (0..phase.turns()).map(move |turn| (nth, turn)));
        if let Some((nth, turn)) = self.turn.and_then(|played| turns.nth(played)) {
            return (nth, Some(turn));
        }
        let thread = self.reader(subject, &subject.cursor.index).filter(|_| subject.nth() > 0);
        let own = thread.and_then(|thread| phases.iter().position(|phase| phase.threads.contains(&thread)));
        let worst = || phases.iter().map(Phase::turns).position(|turns| turns == self.warp.bank_conflicts());
        (own.or_else(worst).unwrap_or(0), None)
    }
}

/// The 32 elements that hold the cursor's, counting along the grid's rows or down its columns.
fn round_the_cursor(subject: &Subject, goes_down: bool) -> Option<WarpRead> {
    let cursor = &subject.cursor;
    let plane =
        if goes_down { [cursor.plane.columns, cursor.plane.rows] } else { [cursor.plane.rows, cursor.plane.columns] };
    let order = cursor.hidden_axes().chain(plane.into_iter().flatten()).collect_vec();
    let numbering = Layout::contiguous(subject.array.shape()).ok()?.permute(&order);
    let here = numbering.ravel(&order.iter().map(|&axis| cursor.index[axis]).collect_vec());
    let threads = (here - here % WARP..numbering.count()).take(WARP);
    let elements = threads.map(|nth| numbering.position(&numbering.unravel(nth)) as usize).collect();
    Some(WarpRead { tensor: subject.array.tensor.clone(), elements, vector: 1 })
}
