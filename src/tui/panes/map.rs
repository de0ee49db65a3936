//! A plane as coloured pixels: a heat map or a picture, at any zoom. Only the pixels shown are read.

use std::hash::{BuildHasher, RandomState};

use image::RgbImage;
use image::imageops::{self, FilterType};
use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use ratatui_image::picker::Picker;
use ratatui_image::protocol::Protocol;
use ratatui_image::{Image, Resize};

use super::faint;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::figure::{Grid, HeatScale, Notation, Rgb, Run};
use crate::tui::screen::{Screen, Target, part, scrolled};
use crate::tui::subject::{Mode, Subject, channels};
use crate::tui::theme;

/// The side of the largest element, in half blocks.
const MOST_MAGNIFIED: usize = 8;

/// How many times finer than half blocks real pixels are sampled.
const FINER: usize = 3;

/// Which elements are shown, and how large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub rows: Run,
    pub columns: Run,
    magnified: usize,
}

/// Real pixels, for a terminal that has a graphics protocol.
#[derive(Default)]
pub struct Graphics {
    pub picker: Option<Picker>,
    /// Whether a map has been drawn that they would have improved.
    pub wanted: bool,
    hasher: RandomState,
    /// The last image sent, under the hash of its pixels.
    encoded: Option<(u64, Protocol)>,
}

impl Sampling {
    /// Fits the plane to `canvas` pixels at the cursor's zoom. A `true_shape` is never squeezed along one axis.
    pub fn new(canvas: [usize; 2], subject: &mut Subject, true_shape: bool) -> Self {
        let cursor = &mut subject.cursor;
        let (size, place) = (cursor.plane.size(subject.array.shape()), cursor.plane.place(&cursor.index));
        let canvas = canvas.map(|pixels| pixels.max(1));
        let whole = [0, 1].map(|axis| size[axis] as f64 / canvas[axis] as f64);
        let widest = whole[0].max(whole[1]);
        cursor.zoom = cursor.zoom.clamp(0, (widest * MOST_MAGNIFIED as f64).log2().ceil().max(0.0) as i32);
        let scale = widest / 2f64.powi(cursor.zoom);
        let magnified = ((1.0 / scale) as usize).clamp(1, MOST_MAGNIFIED);
        let [rows, columns] = [0, 1].map(|axis| {
            let step = (if true_shape { scale } else { scale.min(whole[axis]) }.ceil() as usize).max(1);
            let (total, visible) = (size[axis].div_ceil(step), (canvas[axis] / magnified).max(1));
            let start = step * scrolled(cursor.corner[axis] / step, place[axis] / step, visible, total);
            Run { start, count: visible.min(total), step }
        });
        (cursor.corner, cursor.pace, cursor.page) =
            ([rows.start, columns.start], [rows.step, columns.step], rows.count);
        Self { rows, columns, magnified }
    }

    /// Half blocks in `area`, with a row left for the legend.
    pub fn canvas(area: Rect) -> [usize; 2] {
        [2 * usize::from(area.height).saturating_sub(1), area.width.into()]
    }

    pub fn is_complete(self) -> bool {
        self.rows.step == 1 && self.columns.step == 1
    }

    fn pixel_of(self, subject: &Subject) -> Option<[usize; 2]> {
        let [row, column] = subject.cursor.plane.place(&subject.cursor.index);
        Some([self.rows.find(row)?, self.columns.find(column)?])
    }

    fn describe(self) -> String {
        match self.is_complete() {
            true => String::new(),
            false => format!("  1 of {}×{}", self.rows.step, self.columns.step),
        }
    }
}

pub fn draw(screen: &mut Screen, area: Rect, subject: &mut Subject, graphics: Option<&mut Graphics>) -> Result<()> {
    let picture = subject.cursor.mode == Mode::Picture;
    let canvas = Sampling::canvas(area);
    let mut sampling = Sampling::new(canvas, subject, picture);
    let graphics = graphics.filter(|_| screen.has_colour && !sampling.is_complete()).and_then(|graphics| {
        graphics.wanted = true;
        graphics.picker.is_some().then_some(graphics)
    });
    if graphics.is_some() {
        sampling = Sampling::new(canvas.map(|pixels| pixels * FINER), subject, picture);
    }
    let (pixels, mut legend) =
        if picture { colours(subject, sampling)? } else { heat(subject, sampling, screen.has_colour)? };
    let height = match graphics {
        Some(graphics) => graphics.draw(screen, area, subject, sampling, &pixels),
        None => half_blocks(screen, area, subject, sampling, &pixels),
    };
    legend.push_span(faint(sampling.describe()));
    screen.line(area, height, legend);
    Ok(())
}

fn read(subject: &Subject, index: &[usize], sampling: Sampling) -> Result<Vec<f64>> {
    let grid = Grid::read(&subject.array, subject.cursor.plane, index, sampling.rows, sampling.columns)?;
    Ok(grid.values().map(Scalar::real_or_magnitude).collect())
}

fn heat(subject: &Subject, sampling: Sampling, has_colour: bool) -> Result<(Vec<Rgb>, Line<'static>)> {
    let values = read(subject, &subject.cursor.index, sampling)?;
    let scale = HeatScale::fitting(values.iter().copied());
    let limit = Scalar::Float(scale.limit);
    let limit = Notation::fitting([limit]).write(limit);
    let swatch = |colour: Rgb| Span::styled(if has_colour { " " } else { shade(colour) }, theme::filled(colour));
    let mut legend = vec![faint(format!("-{limit} "))];
    legend.extend((-4..=4).map(|stop| swatch(scale.colour(scale.limit / 4.0 * f64::from(stop)))));
    legend.push(faint(format!(" {limit}")));
    let pixels = values.into_iter().map(|value| scale.colour(value)).collect_vec();
    for (colour, name) in
        [(Rgb::NAN, " nan"), (Rgb::INFINITY, " inf")].into_iter().filter(|(colour, _)| pixels.contains(colour))
    {
        legend.extend([Span::raw(" "), swatch(colour), faint(name)]);
    }
    Ok((pixels, legend.into()))
}

fn colours(subject: &Subject, sampling: Sampling) -> Result<(Vec<Rgb>, Line<'static>)> {
    let (tensor, cursor) = (&subject.array, &subject.cursor);
    let axis =
        channels(tensor).map(|(axis, _)| axis).filter(|&axis| !cursor.plane.shows(axis) && tensor.shape()[axis] > 1);
    let is_bgr = axis.and_then(|axis| tensor.axis_name(axis)).is_some_and(|name| name.starts_with("BGR"));
    let channel = |at: usize| {
        let mut index = cursor.index.clone();
        axis.into_iter().for_each(|axis| index[axis] = if is_bgr && at < 3 { 2 - at } else { at });
        read(subject, &index, sampling)
    };
    let planes: Vec<_> = (0..axis.map_or(1, |axis| tensor.shape()[axis])).map(channel).try_collect()?;
    let finite = planes.iter().flatten().copied().filter(|value| value.is_finite());
    let (low, high) = match finite.minmax().into_option().unwrap_or_default() {
        _ if tensor.dtype() == DType::U8 => (0.0, 255.0),
        (0.0.., ..=1.0) => (0.0, 1.0),
        (low, high) => (low.min(0.0), high.max(0.0)),
    };
    let pixel = |nth: usize| {
        let level = |channel: usize| (planes[channel % planes.len()][nth] - low) / (high - low);
        let [red, green, blue] = [0, 1, 2].map(|channel| (level(channel) * 255.0).round() as u8);
        match level(0) + level(1) + level(2) {
            sum if !sum.is_finite() => HeatScale { limit: 1.0 }.colour(sum),
            _ if planes.len() == 4 => Rgb::NEUTRAL.towards(Rgb(red, green, blue), level(3).clamp(0.0, 1.0)),
            _ => Rgb(red, green, blue),
        }
    };
    let order = if is_bgr { "BGRA" } else { "RGBA" };
    let [low, high] = [low, high].map(Scalar::Float).map(|end| Notation::fitting([end]).write(end));
    let legend = format!("{} from {low} to {high}", if planes.len() == 1 { "grey" } else { &order[..planes.len()] });
    Ok(((0..planes[0].len()).map(pixel).collect(), faint(legend).into()))
}

/// A colour's darkness as a character.
fn shade(colour: Rgb) -> &'static str {
    match colour {
        Rgb::NAN => "N",
        Rgb::INFINITY => "I",
        _ => ["█", "█", "▓", "▒", "░", "·"][((colour.lightness() * 6.0) as usize).min(5)],
    }
}

/// Draws two pixels in each cell, and returns the rows used.
pub fn half_blocks(screen: &mut Screen, area: Rect, subject: &Subject, sampling: Sampling, pixels: &[Rgb]) -> usize {
    let Sampling { rows, columns, magnified } = sampling;
    let area = part(area, 0, 0, columns.count * magnified, (rows.count * magnified).div_ceil(2));
    let cursor = sampling.pixel_of(subject).map(|pixel| pixel.map(|at| at * magnified + (magnified - 1) / 2));
    for position in area.positions() {
        let (x, y) = (usize::from(position.x - area.x), 2 * usize::from(position.y - area.y));
        let pixel = |y: usize| pixels.get(y / magnified * columns.count + x / magnified).copied();
        let (Some(upper), lower, cell) = (pixel(y), pixel(y + 1), &mut screen.buffer[position]) else { continue };
        match cursor.filter(|&[row, column]| row / 2 == y / 2 && column == x).and_then(|[row, _]| pixel(row)) {
            Some(under) => cell.set_symbol("+").set_style(theme::filled(under).bold()),
            None if !screen.has_colour => cell.set_symbol(shade(
                lower.filter(|lower| *lower == Rgb::NAN || lower.lightness() < upper.lightness()).unwrap_or(upper),
            )),
            None => {
                cell.set_symbol("▀").set_fg(theme::colour(upper)).set_bg(lower.map(theme::colour).unwrap_or_default())
            }
        };
    }
    screen.target(area, Target::Plane(rows, columns));
    area.height.into()
}

impl Graphics {
    fn draw(
        &mut self,
        screen: &mut Screen,
        area: Rect,
        subject: &Subject,
        sampling: Sampling,
        pixels: &[Rgb],
    ) -> usize {
        let Sampling { rows, columns, magnified } = sampling;
        let area =
            part(area, 0, 0, (columns.count * magnified).div_ceil(FINER), (rows.count * magnified).div_ceil(2 * FINER));
        let cursor = sampling.pixel_of(subject);
        let hash = self.hasher.hash_one((pixels, area, cursor));
        if let Some(picker) =
            self.picker.as_ref().filter(|_| self.encoded.as_ref().is_none_or(|(last, _)| *last != hash))
        {
            let image = RgbImage::from_fn(columns.count as u32, rows.count as u32, |x, y| {
                let pixel = pixels[y as usize * columns.count + x as usize];
                let distances = cursor.map(|[row, column]| [row.abs_diff(y as usize), column.abs_diff(x as usize)]);
                let Rgb(red, green, blue) =
                    if matches!(distances, Some([0, 1..=3] | [1..=3, 0])) { pixel.ink() } else { pixel };
                [red, green, blue].into()
            });
            let font = picker.font_size();
            let (width, height) =
                (u32::from(area.width) * u32::from(font.width), u32::from(area.height) * u32::from(font.height));
            let image = imageops::resize(&image, width, height, FilterType::Nearest).into();
            self.encoded =
                picker.new_protocol(image, area.as_size(), Resize::Fit(None)).ok().map(|protocol| (hash, protocol));
        }
        if let Some((_, protocol)) = &self.encoded {
            Image::new(protocol).render(area, &mut screen.buffer);
        }
        screen.target(area, Target::Plane(rows, columns));
        area.height.into()
    }
}
