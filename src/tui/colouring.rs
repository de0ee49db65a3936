//! What the colours of elements mean. Panes only say where they drew each element, and all are painted
//! together afterwards, so that an element has one colour throughout a frame.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};

use super::panes::faint;
use super::screen::{Screen, shortened};
use super::theme;
use crate::dtype::Scalar;
use crate::figure::{HeatScale, Notation, Rgb, Shading};
use crate::inspect::warp::{BANKS, WORD};
use crate::layout::{Location, Provenance};

/// The most origins that a legend names.
const MAX_NAMED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// By the address that the element had before it was first copied.
    Origin,
    /// By the address that it has now.
    Address,
    /// By the bank of shared memory that it would lie in.
    Bank,
    Value,
}

/// The place on the screen of one element.
pub struct Swatch {
    pub area: Rect,
    /// Whether the colour reaches half a row above and below.
    pub is_tall: bool,
    pub paint: Paint,
}

pub enum Paint {
    Element(Location, Option<f64>),
    Solid(Rgb),
}

/// A storage in which elements on show began.
pub struct Origin {
    pub provenance: Arc<Provenance>,
    pub name: String,
}

impl Scheme {
    pub fn next(self, offers_banks: bool) -> Self {
        match self {
            Self::Origin => Self::Address,
            Self::Address if offers_banks => Self::Bank,
            Self::Address | Self::Bank => Self::Value,
            Self::Value => Self::Origin,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Origin => "origin",
            Self::Address => "address",
            Self::Bank => "bank",
            Self::Value => "value",
        }
    }

    /// Colours every swatch on the screen, and returns forms of the legend from the longest to the shortest.
    pub fn paint(self, screen: &mut Screen, origins: &[Origin]) -> Vec<Line<'static>> {
        let swatches = std::mem::take(&mut screen.swatches);
        let (colours, keys) = match self {
            Self::Value => by_value(screen, &swatches),
            Self::Bank => by_bank(&swatches),
            Self::Address => (by_address(&swatches, |location| Some((location.clone(), 0))), vec![ramp(0, 6)]),
            Self::Origin => {
                let tone = |id| origins.iter().position(|origin| origin.provenance.storage_id == id);
                let origin = |location: &Location| {
                    location.clone().trail().find_map(|it| tone(it.key().0).map(|tone| (it, tone)))
                };
                (by_address(&swatches, origin), origin_keys(origins))
            }
        };
        for (swatch, colour) in swatches.iter().zip(colours) {
            swatch.fill(screen, colour);
        }
        if !screen.has_colour && screen.scale.is_none() {
            return Vec::new();
        }
        let legend = |lead: &str, key: &[Span<'static>]| {
            Line::from([&[faint(format!(" {lead}{} ", self.name()))], key, &[" ".into()]].concat())
        };
        let lead = if screen.has_colour { "colour by " } else { "shade by " };
        let forms = keys.iter().flat_map(|key| [legend(lead, key), legend("by ", key)]);
        forms.chain([faint(format!(" by {} ", self.name())).into()]).collect()
    }
}

impl Swatch {
    fn fill(&self, screen: &mut Screen, colour: Rgb) {
        let colour = match self.paint {
            Paint::Solid(colour) => colour,
            Paint::Element(_, value) => value.and_then(Rgb::of_non_finite).unwrap_or(colour),
        };
        for Position { x, y } in self.area.positions() {
            let cell = &mut screen.buffer[(x, y)];
            // The cursor's brackets keep the terminal's own colours, which stand out on any theme.
            if !cell.modifier.contains(Modifier::REVERSED) {
                cell.set_style(theme::filled(colour));
            }
            if self.is_tall {
                screen.half_block(Position::new(x, y.saturating_sub(1)), false, colour);
                screen.half_block(Position::new(x, y + 1), true, colour);
            }
        }
    }

    fn element(&self) -> Option<(&Location, Option<f64>)> {
        match &self.paint {
            Paint::Element(location, value) => Some((location, *value)),
            Paint::Solid(_) => None,
        }
    }
}

/// `place` gives the address that colours an element, and its storage's tone. A large storage's ramp covers what is in sight.
fn by_address(swatches: &[Swatch], place: impl Fn(&Location) -> Option<(Location, usize)>) -> Vec<Rgb> {
    let places = swatches.iter().map(|swatch| place(swatch.element()?.0)).collect_vec();
    let bytes = places.iter().flatten().map(|(location, _)| (location.key().0, location.byte..location.byte + 1));
    let in_sight = bytes.into_grouping_map().reduce(|a: Range<usize>, _, b| a.start.min(b.start)..a.end.max(b.end));
    let colour = |(location, tone): &(Location, usize)| {
        let (bytes, size) = (&in_sight[&location.key().0], location.item_size);
        let shown = (bytes.start / size) as isize..bytes.end.div_ceil(size) as isize;
        Shading::new(location.provenance.storage_bytes / size, shown).colour_in(*tone, location.position())
    };
    places.iter().map(|place| place.as_ref().map_or(Rgb::NEUTRAL, colour)).collect()
}

fn by_bank(swatches: &[Swatch]) -> (Vec<Rgb>, Vec<Vec<Span<'static>>>) {
    let colour =
        |swatch: &Swatch| swatch.element().map_or(Rgb::NEUTRAL, |(location, _)| Rgb::of_lane(location.byte / WORD));
    let hues = (0..BANKS).step_by(4).map(|bank| Span::styled(" ", theme::filled(Rgb::of_lane(bank))));
    (swatches.iter().map(colour).collect(), vec![["0 ".into()].into_iter().chain(hues).chain([" 31".into()]).collect()])
}

fn ramp(tone: usize, steps: isize) -> Vec<Span<'static>> {
    (0..steps).map(|step| Span::styled(" ", theme::filled(Shading(0..steps).colour_in(tone, step)))).collect()
}

fn origin_keys(origins: &[Origin]) -> Vec<Vec<Span<'static>>> {
    let key = |steps, width| {
        let named = origins.iter().take(MAX_NAMED).enumerate().map(|(tone, origin)| {
            [ramp(tone, steps), vec![format!(" {}", shortened(&origin.name, width)).into()]].concat()
        });
        let more = (origins.len() > MAX_NAMED).then(|| faint(format!(" +{}", origins.len() - MAX_NAMED)));
        Itertools::intersperse(named, vec![" ".into()]).flatten().chain(more).collect()
    };
    vec![key(6, 20), key(3, 8)]
}

fn by_value(screen: &Screen, swatches: &[Swatch]) -> (Vec<Rgb>, Vec<Vec<Span<'static>>>) {
    let values = swatches.iter().map(|swatch| swatch.element()?.1).collect_vec();
    let scale = screen.scale.unwrap_or_else(|| HeatScale::fitting(values.iter().flatten().copied()));
    let number = |end: f64| Notation::fitting([Scalar::Float(end)]).write(Scalar::Float(end));
    let key = |steps: u32| {
        let stop = |step| scale.colour(scale.low + (scale.high - scale.low) * f64::from(step) / f64::from(steps - 1));
        let sign = if scale.ignores_sign { "±" } else { "" };
        let ends = [format!("{} ", number(scale.low)), format!(" {sign}{}", number(scale.high))].map(Span::raw);
        let [low, high] = ends;
        [low].into_iter().chain((0..steps).map(|step| sample(stop(step), screen.has_colour))).chain([high]).collect()
    };
    let colours = values.iter().map(|value| value.map_or(Rgb::NEUTRAL, |value| scale.colour(value)));
    (colours.collect(), vec![key(9), key(5)])
}

/// One cell of a legend.
pub fn sample(colour: Rgb, has_colour: bool) -> Span<'static> {
    Span::styled(if has_colour { " " } else { shade(colour) }, theme::filled(colour))
}

/// A colour's darkness as a character.
pub fn shade(colour: Rgb) -> &'static str {
    match colour {
        Rgb::NAN => "N",
        Rgb::INFINITY => "I",
        _ => ["█", "█", "▓", "▒", "░", "·"][((colour.lightness() * 6.0) as usize).min(5)],
    }
}
