//! A plane as coloured pixels: a heat map or a picture, at any zoom.

use image::RgbImage;
use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::faint;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::figure::{Grid, HeatScale, Notation, Rgb, Run};
use crate::inspect::{self, Blocks};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::tui::background::{Background, JobState, QUICK};
use crate::tui::colouring::{sample, shade};
use crate::tui::graphics::Graphics;
use crate::tui::screen::{Screen, Target, part, scrolled};
use crate::tui::subject::{Mode, Subject, channels};
use crate::tui::theme;

/// The side of the largest element, in half blocks.
const MAX_MAGNIFIED: usize = 8;

/// A heat map is stretched only where one side would have fewer half blocks than this.
const THINNEST: usize = 12;

/// How many times finer than half blocks real pixels are.
const FINER: usize = 3;

/// A larger part of a plane is sampled, rather than read whole.
const MAX_SUMMARISED_BYTES: usize = 4 << 30;

/// Which elements are shown, and how large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub rows: Run,
    pub columns: Run,
    magnified: usize,
}

/// The step and the storage's version, the elements in sight, and the size of a block.
type SummaryKey = (u64, u64, Layout, [usize; 2]);

/// What maps keep from frame to frame.
#[derive(Default)]
pub struct Maps {
    pub graphics: Option<Graphics>,
    /// One for each map of a frame, in the order in which they are drawn.
    summaries: Vec<Background<SummaryKey, Blocks>>,
    drawn: usize,
    /// Whether the next key brings another tensor, so that long work would be wasted.
    is_preview: bool,
}

impl Maps {
    /// Stops the work on maps that the last frame did not draw.
    pub fn begin_frame(&mut self, is_preview: bool) {
        self.summaries.truncate(std::mem::take(&mut self.drawn));
        self.is_preview = is_preview;
    }

    pub fn pause(&mut self) {
        self.summaries.iter_mut().for_each(Background::pause);
    }
}

impl Sampling {
    /// Fits the plane to `canvas` pixels at the cursor's zoom, in its own proportions. Only a `picture` may become a line.
    pub fn new(canvas: [usize; 2], subject: &mut Subject, picture: bool) -> Self {
        let cursor = &mut subject.cursor;
        let (size, place) = (cursor.plane.size(subject.array.shape()), cursor.plane.place(&cursor.index));
        let canvas = canvas.map(|pixels| pixels.max(1));
        let widest = f64::max(size[0] as f64 / canvas[0] as f64, size[1] as f64 / canvas[1] as f64);
        cursor.zoom = cursor.zoom.clamp(0, (widest * MAX_MAGNIFIED as f64).log2().ceil().max(0.0) as i32);
        let scale = widest / 2f64.powi(cursor.zoom);
        let magnified = ((1.0 / scale) as usize).clamp(1, MAX_MAGNIFIED);
        let [rows, columns] = [0, 1].map(|axis| {
            let coarsest = if picture { usize::MAX } else { size[axis].div_ceil(THINNEST.min(canvas[axis])) };
            let step = (scale.ceil() as usize).min(coarsest).max(1);
            let (total, visible) = (size[axis].div_ceil(step), (canvas[axis] / magnified).max(1));
            let start = step * scrolled(cursor.corner[axis] / step, place[axis] / step, visible, total);
            Run { start, count: visible.min(total), step }
        });
        (cursor.corner, cursor.pace, cursor.page) =
            ([rows.start, columns.start], [rows.step, columns.step], rows.count);
        Self { rows, columns, magnified }
    }

    /// Half blocks in `area`, with a row left for the note under them.
    pub fn canvas(area: Rect) -> [usize; 2] {
        [2 * usize::from(area.height).saturating_sub(1), area.width.into()]
    }

    pub fn is_complete(self) -> bool {
        self.block() == [1, 1]
    }

    pub fn block(self) -> [usize; 2] {
        [self.rows.step, self.columns.step]
    }

    /// Every element of `tensor` under the pixels, in the plane of the subject's cursor.
    pub fn in_sight(self, tensor: &Tensor, subject: &Subject) -> Result<Tensor> {
        let (plane, index) = (subject.cursor.plane, &subject.cursor.index);
        let covered = |run: Run, size: usize| Run::from(run.start..size.min(run.at(run.count)));
        let [height, width] = plane.size(tensor.shape());
        tensor.window(plane.window(tensor.layout(), index, covered(self.rows, height), covered(self.columns, width))?)
    }

    fn pixel_of(self, subject: &Subject) -> Option<[usize; 2]> {
        let [row, column] = subject.cursor.plane.place(&subject.cursor.index);
        Some([self.rows.find(row)?, self.columns.find(column)?])
    }
}

/// The columns and rows that the whole plane can fill, within `width`.
pub fn size(subject: &Subject, width: usize) -> [usize; 2] {
    let [rows, columns] = subject.cursor.plane.size(subject.array.shape());
    let zoom = 2f64.powi(subject.cursor.zoom.max(0));
    let scale = (zoom * width as f64 / columns as f64).min(MAX_MAGNIFIED as f64);
    let height = ((rows as f64 * scale).ceil() as usize).max(rows.min(THINNEST));
    [width.min(columns.saturating_mul(MAX_MAGNIFIED)), height.div_ceil(2) + 1]
}

pub fn draw(screen: &mut Screen, area: Rect, subject: &mut Subject, maps: &mut Maps) -> Result<()> {
    let (picture, canvas) = (subject.cursor.mode == Mode::Picture, Sampling::canvas(area));
    let mut sampling = Sampling::new(canvas, subject, picture);
    // There is one image at a time, and it goes to the first map.
    let is_fine = maps.graphics.is_some() && maps.drawn == 0 && screen.has_colour && !sampling.is_complete();
    if is_fine {
        sampling = Sampling::new(canvas.map(|pixels| pixels * FINER), subject, picture);
    }
    maps.drawn += 1;
    let (pixels, note) = if picture { colours(subject, sampling)? } else { heat(screen, subject, sampling, maps)? };
    let height = match maps.graphics.as_mut().filter(|_| is_fine) {
        Some(graphics) => real_pixels(screen, area, subject, sampling, &pixels, graphics),
        None => half_blocks(screen, area, subject, sampling, &pixels),
    };
    screen.line(area, height, note);
    Ok(())
}

fn read(subject: &Subject, index: &[usize], sampling: Sampling) -> Result<Vec<f64>> {
    let grid = Grid::read(&subject.array, subject.cursor.plane, index, sampling.rows, sampling.columns)?;
    Ok(grid.values().map(Scalar::real_or_magnitude).collect())
}

/// Each pixel sums up its block. Until that has been worked out, it shows the block's first element.
fn heat(
    screen: &mut Screen,
    subject: &Subject,
    sampling: Sampling,
    maps: &mut Maps,
) -> Result<(Vec<Rgb>, Line<'static>)> {
    let (tensor, [rows, columns]) = (sampling.in_sight(&subject.array, subject)?, sampling.block());
    let key = (tensor.step().id, tensor.storage().version(), tensor.layout().clone(), sampling.block());
    maps.summaries.resize_with(maps.summaries.len().max(maps.drawn), Background::default);
    let is_affordable = if maps.is_preview { tensor.count() < QUICK } else { tensor.nbytes() <= MAX_SUMMARISED_BYTES };
    let summary = (!sampling.is_complete() && is_affordable && !tensor.storage().is_remote()).then(|| {
        let summarise = maps.summaries.get_mut(maps.drawn - 1)?;
        Some(summarise.get(key, tensor.count(), move |task| inspect::blocks(&tensor, [rows, columns], task)))
    });
    let sampled = || read(subject, &subject.cursor.index, sampling);
    let (values, is_rms, note) = match summary.flatten() {
        Some(JobState::Done(blocks)) => {
            let Blocks { values, is_rms } = blocks.as_ref().map_err(Clone::clone)?;
            (
                values.clone(),
                *is_rms,
                format!("{} of each {rows}×{columns}", if *is_rms { "root mean square" } else { "mean" }),
            )
        }
        Some(JobState::Pending(percent)) => {
            screen.unfinished = true;
            (sampled()?, false, format!("1 of each {rows}×{columns}; reading all, {percent}%"))
        }
        None if sampling.is_complete() => (sampled()?, false, String::new()),
        None => (sampled()?, false, format!("1 of each {rows}×{columns}")),
    };
    let fitted = || HeatScale { ignores_sign: is_rms, ..HeatScale::fitting(values.iter().copied()) };
    let scale = *screen.scale.get_or_insert_with(fitted);
    let pixels = values.into_iter().map(|value| scale.colour(value)).collect_vec();
    let alarms = [(Rgb::NAN, " nan  "), (Rgb::INFINITY, " inf  ")].into_iter().filter(|(it, _)| pixels.contains(it));
    let alarms = alarms.flat_map(|(colour, name)| [sample(colour, screen.has_colour), name.into()]);
    let note = alarms.chain([faint(note)]).collect();
    Ok((pixels, note))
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
        Rgb::of_non_finite(level(0) + level(1) + level(2)).unwrap_or(match planes.len() {
            4 => Rgb::NEUTRAL.towards(Rgb(red, green, blue), level(3).clamp(0.0, 1.0)),
            _ => Rgb(red, green, blue),
        })
    };
    let order = if is_bgr { "BGRA" } else { "RGBA" };
    let [low, high] = [low, high].map(Scalar::Float).map(|end| Notation::fitting([end]).write(end));
    let mut note = format!("{} from {low} to {high}", if planes.len() == 1 { "grey" } else { &order[..planes.len()] });
    if !sampling.is_complete() {
        note += &format!(", 1 of each {}×{}", sampling.rows.step, sampling.columns.step);
    }
    Ok(((0..planes[0].len()).map(pixel).collect(), faint(note).into()))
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

fn real_pixels(
    screen: &mut Screen,
    area: Rect,
    subject: &Subject,
    sampling: Sampling,
    pixels: &[Rgb],
    graphics: &mut Graphics,
) -> usize {
    let (Sampling { rows, columns, magnified }, cursor) = (sampling, sampling.pixel_of(subject));
    let (width, height) = ((columns.count * magnified).div_ceil(FINER), (rows.count * magnified).div_ceil(2 * FINER));
    let area = part(area, 0, 0, width, height);
    let image = RgbImage::from_fn(columns.count as u32, rows.count as u32, |x, y| {
        let pixel = pixels[y as usize * columns.count + x as usize];
        let distances = cursor.map(|[row, column]| [row.abs_diff(y as usize), column.abs_diff(x as usize)]);
        let Rgb(red, green, blue) =
            if matches!(distances, Some([0, 1..=3] | [1..=3, 0])) { pixel.ink() } else { pixel };
        [red, green, blue].into()
    });
    graphics.draw(&mut screen.buffer, area, &image);
    screen.target(area, Target::Plane(rows, columns));
    area.height.into()
}
