//! Tables of numbers in text, as programs and spreadsheets save them.
//!
//! Whatever is left out is named in a note, and a table with two readings is refused with both.

mod cell;
mod survey;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

pub use cell::Decimal;

use super::write::Sink;
use super::{Entry, Opened, blob};
use crate::backend::{FileBytes, HostBytes, Storage, TaskHandle};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;
use cell::CellKind;
use survey::{Rows, Survey, is_text_row, line_at};

/// What the caller knows. The rest is found by looking.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Dialect {
    pub separator: Option<u8>,
    pub decimal: Option<Decimal>,
    pub skipped_lines: usize,
}

/// Reads a file as a table, whatever it looks like.
pub fn open_as(path: &Path, dialect: Dialect, task: &TaskHandle) -> Result<Opened> {
    super::naming(path, || {
        let file = blob::Blob::open(path)?;
        let mut opened = open(&file.contents()?, dialect, task)?;
        file.check()?;
        opened.files.insert(&file);
        Ok(opened)
    })
}

pub(super) fn open(file: &FileBytes, dialect: Dialect, task: &TaskHandle) -> Result<Opened> {
    let (whole, ..) = encoding_rs::UTF_8.decode(file);
    let start = whole.split_inclusive('\n').take(dialect.skipped_lines).map(str::len).sum();
    let survey = Survey::of(&whole[start..], dialect.separator)?;
    let table = Table { whole: &whole, start, survey, task };
    let mut body = table.body(dialect.decimal)?;
    if dialect.separator.is_none() {
        table.refuse_split_decimals()?;
        table.refuse_short_pairs(&body, dialect.decimal)?;
    }
    let notes = table.tidy(&mut body);
    let width = body.values.len() / body.rows;
    let storage = Arc::new(Storage::host(body.values));
    let tensor = blob::loaded(storage, DType::F64, Layout::contiguous(&[body.rows, width])?, file.path())?;
    Ok(Opened { notes, ..Opened::new("csv", Entry::Tensor(tensor)) })
}

struct Table<'a> {
    whole: &'a str,
    /// The byte after the lines that the caller skips.
    start: usize,
    survey: Survey,
    task: &'a TaskHandle,
}

/// The values under one decimal mark.
#[derive(Default)]
struct Body {
    values: Vec<f64>,
    rows: usize,
    /// For each column of numbers, its cells with nothing in them.
    gaps: Vec<usize>,
    blank_rows: usize,
    /// Where the rows of text below the numbers start.
    footer: Option<usize>,
    /// The first cell with a comma in it, or else with a point, and where its row starts.
    marked: Option<(usize, String)>,
}

impl HostBytes for Vec<f64> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(bytemuck::cast_slice_mut(self))
    }
}

/// An error, with the byte that reading had come to.
type Stop = (usize, Error);

impl Table<'_> {
    fn rows(&self) -> Rows<'_> {
        let mut rows = Rows::new(&self.whole[self.start..], self.survey.separator);
        self.survey.headings.iter().for_each(|_| _ = rows.advance());
        rows
    }

    fn line(&self, start: usize) -> usize {
        line_at(self.whole, self.start + start)
    }

    /// The reading under the one decimal mark that fits every cell.
    fn body(&self, given: Option<Decimal>) -> Result<Body> {
        let first = self.read(given.unwrap_or(Decimal::Point));
        // Where semicolons separate, a point is as likely to stand between thousands.
        let is_doubtful = |cell: &str| cell.contains(',') || self.survey.separator == b';';
        let doubt = first.as_ref().map(|body| body.marked.clone().filter(|(_, cell)| is_doubtful(cell)));
        if given.is_some() || matches!(doubt, Ok(None)) {
            return first.map_err(|(_, error)| error);
        }
        match (doubt.ok().flatten(), self.read(Decimal::Comma), first) {
            (Some((start, cell)), Ok(_), _) => {
                let [point, comma] =
                    [Decimal::Point, Decimal::Comma].map(|mark| cell::number(&cell, mark).unwrap_or(0.0));
                Err(error!("line {}: {cell:?} is ambiguous: it may be {point} or {comma}", self.line(start))
                    .with_fix("name the decimal mark: load(path, decimal=\".\") or load(path, decimal=\",\")"))
            }
            (_, _, Ok(body)) | (_, Ok(body), _) => Ok(body),
            (_, Err(comma), Err(point)) => Err(if comma.0 > point.0 { comma.1 } else { point.1 }),
        }
    }

    fn read(&self, decimal: Decimal) -> Result<Body, Stop> {
        let (mut rows, labels) = (self.rows(), &self.survey.labels);
        let mut body = Body { gaps: vec![0; labels.iter().filter(|is_label| !**is_label).count()], ..Body::default() };
        while rows.advance() {
            let stop = |error| (rows.start(), error);
            self.task.check().map_err(stop)?;
            body.values.try_reserve(labels.len()).map_err(|_| stop(error!("this machine cannot hold its numbers")))?;
            match (self.read_row(&rows, decimal, &mut body), body.footer) {
                (Ok(()), None) => body.rows += 1,
                (Ok(()), Some(start)) => {
                    return Err(stop(
                        error!("line {} is text, with numbers above and below it", self.line(start))
                            .with_fix("keep one table to a file, or start that line with #"),
                    ));
                }
                (Err(_), _) if is_text_row(&rows.cells().map(cell::kind).collect_vec(), labels) => {
                    body.footer.get_or_insert(rows.start());
                }
                (Err(error), _) => return Err(stop(error.about(format_args!("line {}", self.line(rows.start()))))),
            }
        }
        body.blank_rows = rows.blanks;
        body.values.truncate(body.rows * body.gaps.len());
        if body.rows == 0 { Err((0, error!("it is text, but no row of it is all numbers"))) } else { Ok(body) }
    }

    fn read_row(&self, rows: &Rows, decimal: Decimal, body: &mut Body) -> Result<()> {
        let (labels, cells) = (&self.survey.labels, rows.cells().count());
        if cells < labels.len()
            || (cells > labels.len() && rows.cells().skip(labels.len()).any(|cell| !cell.is_empty()))
        {
            let ragged =
                error!("it has {}, and other rows have {}", text::counted(cells, "cell", "cells"), labels.len());
            return Err(match self.survey.separator {
                b',' => ragged.with_fix("if commas are decimal marks here: load(path, delimiter=\";\", decimal=\",\")"),
                _ => ragged,
            });
        }
        let numbers = rows.cells().zip(labels).enumerate().filter(|(_, (_, is_label))| !**is_label);
        for ((column, (cell, _)), gaps) in numbers.zip(&mut body.gaps) {
            let number = cell::number(cell, decimal);
            if number.is_none() && !cell::is_missing(cell) {
                let is_number = cell::kind(cell) == CellKind::Number;
                let fault = if is_number { "has another decimal mark than the rest" } else { "is not a number" };
                bail!("{:?} in column {} {fault}", format!("{cell:.40}"), column + 1);
            }
            *gaps += usize::from(number.is_none());
            body.values.push(number.unwrap_or(f64::NAN));
            let is_telling = match &body.marked {
                None => cell.contains(['.', ',']),
                Some((_, earlier)) => !earlier.contains(',') && cell.contains(','),
            };
            if is_telling {
                body.marked = Some((rows.start(), cell.into()));
            }
        }
        Ok(())
    }

    /// `1,05` may be one number. Rows of two integers are taken as such unless something speaks against it.
    fn refuse_split_decimals(&self) -> Result<()> {
        let Survey { separator: b',', labels, headings, .. } = &self.survey else { return Ok(()) };
        let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
        let (mut rows, mut example) = (self.rows(), None);
        let mut is_suspect = headings.last().is_some_and(|header| header.len() == 1);
        while labels.len() == 2 && rows.advance() {
            match rows.cells().collect_tuple() {
                Some((whole, fraction)) if is_digits(whole.trim_start_matches('-')) && is_digits(fraction) => {
                    is_suspect |= whole == "-0" || (fraction.len() > 1 && fraction.starts_with('0'));
                    example.get_or_insert_with(|| (rows.start(), format!("{whole:.20},{fraction:.20}")));
                }
                _ => return Ok(()),
            }
        }
        example.filter(|_| is_suspect).map_or(Ok(()), |(start, row)| Err(self.one_number_or_two(start, &row)))
    }

    /// One column with decimal commas, some of it whole numbers, may as well be two with rows cut short.
    fn refuse_short_pairs(&self, body: &Body, decimal: Option<Decimal>) -> Result<()> {
        let is_bare_pair =
            |(start, cell): &&(usize, String)| cell.contains(',') && self.whole[self.start + start..].starts_with(cell);
        match body.marked.as_ref().filter(is_bare_pair) {
            Some((start, row)) if decimal.is_none() && self.survey.labels.len() == 1 => {
                Err(self.one_number_or_two(*start, row))
            }
            _ => Ok(()),
        }
    }

    fn one_number_or_two(&self, start: usize, row: &str) -> Error {
        error!("line {}: {row:?} is ambiguous: two numbers, or one with a decimal comma", self.line(start))
            .with_fix("load(path, delimiter=\",\") reads two, and load(path, delimiter=\";\", decimal=\",\") one")
    }

    /// Drops the columns that are no data, and says what was left out.
    fn tidy(&self, body: &mut Body) -> Vec<String> {
        let survey = &self.survey;
        let columns = survey.labels.iter().positions(|is_label| !is_label).collect_vec();
        let is_unnamed = |column| survey.name(column).is_none_or(str::is_empty);
        let first_column = body.values.iter().step_by(columns.len());
        let has_index = columns.len() > 1
            && survey.name(0) == Some("")
            && !survey.labels[0]
            && [0.0, 1.0]
                .iter()
                .any(|from| first_column.clone().enumerate().all(|(row, &value)| value == from + row as f64));
        // A separator before or after every row makes an empty column.
        let is_margin = |n: usize| body.gaps[n] == body.rows && is_unnamed(columns[n]);
        let start = (0..columns.len() - 1).take_while(|&n| is_margin(n) || (n == 0 && has_index)).count();
        let kept = start..columns.len() - (start + 1..columns.len()).rev().take_while(|&n| is_margin(n)).count();

        let mut notes = Vec::new();
        if let Some(header) = survey.headings.last() {
            let rows = text::counted(survey.headings.len(), "row of text is", "rows of text are");
            notes.push(format!("{rows} skipped above the numbers: {:.80}", header.join(", ")));
        }
        notes.extend(body.footer.map(|start| format!("the text from line {} on is skipped", self.line(start))));
        let blanks = text::counted(body.blank_rows, "row of empty cells is", "rows of empty cells are");
        notes.extend((body.blank_rows > 0).then(|| format!("{blanks} skipped")));
        notes.extend(has_index.then(|| "column 1 only numbers the rows, and is left out".into()));
        let labelled = survey.labels.iter().positions(|&is_label| is_label);
        notes.extend(labelled.map(|column| format!("column {} holds text, and is left out", column + 1)));
        let gaps: usize = body.gaps[kept.clone()].iter().sum();
        notes.extend(
            (gaps > 0).then(|| format!("{} read as NaN", text::counted(gaps, "empty cell is", "empty cells are"))),
        );
        let mut rows = self.rows();
        if survey.headings.is_empty()
            && body.marked.is_some()
            && columns.len() > 1
            && rows.advance()
            && is_counting(rows.cells())
        {
            notes.push("the first row counts from 0; if it is a header, as pandas writes one, take [1:]".into());
        }

        let mut places = (0..columns.len()).cycle();
        body.values.retain(|_| places.next().is_some_and(|n| kept.contains(&n)));
        notes
    }
}

/// Whether the cells are `0`, `1`, `2` and so on.
fn is_counting(cells: impl Iterator<Item = impl AsRef<str>>) -> bool {
    cells.enumerate().all(|(n, cell)| cell.as_ref() == n.to_string())
}

/// Rows between commas, with every digit that the values have. One axis is a column.
pub(super) fn write(out: &mut dyn Write, tensor: &Tensor, sink: &Sink) -> Result<()> {
    let refusal = |needs: &str| error!("a table needs {needs}, and this is {}", tensor.summary());
    let (dtype, width) = (tensor.dtype(), tensor.shape().get(1).copied().unwrap_or(1));
    match () {
        () if tensor.rank() > 2 => return Err(refusal("at most 2 axes").with_fix("save x.reshape(-1, x.shape[-1])")),
        () if dtype.family() == Family::Complex => return Err(refusal("real numbers").with_fix("save it as .npy")),
        () if tensor.count() == 0 => return Err(refusal("at least one number").with_fix("save it as .npy")),
        () => {}
    }
    let mut endings = (1..=width).map(|column| if column == width { '\n' } else { ',' }).cycle();
    sink.chunks(tensor, |bytes| {
        for (element, ending) in bytes.chunks_exact(dtype.size()).zip(&mut endings) {
            let value = Scalar::read(dtype, element);
            match value.as_integer() {
                Some(integer) => write!(out, "{integer}{ending}")?,
                None => write!(out, "{:?}{ending}", value.to_f64())?,
            }
        }
        Ok(())
    })
}
