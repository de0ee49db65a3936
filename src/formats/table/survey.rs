//! Finding a table in text, from its first rows: the separator, the lines above it, and its columns of numbers.

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;

use super::cell::{self, CellKind};
use crate::error::{Error, Result, error};

/// In the order that settles a tie. A comma comes late, since it may be a decimal mark.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 4 << 20;

/// The rows of a text that have something in them, comments aside.
pub struct Rows<'a> {
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    record: StringRecord,
    separator: u8,
    /// The rows so far that were only separators, as a spreadsheet saves a blank line.
    pub blanks: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let reader =
            ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
        Self { text, reader, record: StringRecord::new(), separator, blanks: 0 }
    }

    pub fn advance(&mut self) -> bool {
        while self.reader.read_record(&mut self.record).unwrap_or(false) {
            let is_comment =
                self.cells().next().is_some_and(|first| first.starts_with('#') && !cell::is_missing(first));
            // A row of one empty cell is how a writer quotes a gap in a single column.
            let is_gap = self.record.len() == 1 && self.text[self.start()..].starts_with('"');
            if !is_comment && (is_gap || self.cells().any(|cell| !cell.is_empty())) {
                return true;
            }
            self.blanks += usize::from(!is_comment && self.cells().count() > 1);
        }
        false
    }

    /// A run of spaces is one separator.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let cells =
            self.record.iter().map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || "\"\x1a".contains(c)));
        cells.filter(|cell| self.separator != b' ' || !cell.is_empty())
    }

    /// The byte at which this row starts.
    pub fn start(&self) -> usize {
        let after_last = self.record.position().map_or(0, |position| position.byte() as usize);
        self.text.len() - self.text[after_last..].trim_start_matches(['\r', '\n']).len()
    }
}

/// The number of the line that holds byte `start`.
pub fn line_at(text: &str, start: usize) -> usize {
    1 + ['\n', '\r'].map(|ending| text[..start].matches(ending).count()).into_iter().max().unwrap_or(0)
}

/// Whether a row is a title, a header or a footer rather than data: it has no number, or a word where numbers start.
pub fn is_text_row(kinds: &[CellKind], labels: &[bool]) -> bool {
    let in_number_columns = || kinds.iter().zip(labels).filter(|(_, is_label)| !**is_label).map(|(&kind, _)| kind);
    let has_word = in_number_columns().any(|kind| kind == CellKind::Label);
    let is_short = kinds.len() < labels.len() && kinds.contains(&CellKind::Label);
    ((has_word || is_short) && !kinds.contains(&CellKind::Number))
        || in_number_columns().next() == Some(CellKind::Label)
}

pub struct Survey {
    pub separator: u8,
    /// For each column, whether it holds labels instead of numbers.
    pub labels: Vec<bool>,
    /// The rows above the data.
    pub headings: Vec<Vec<String>>,
    /// The rows of the sample that are numbers throughout, and whether they have several columns.
    fit: (usize, bool),
}

impl Survey {
    pub fn of(text: &str, separator: Option<u8>) -> Result<Self> {
        let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        let candidates = separator.map_or(SEPARATORS.to_vec(), |given| vec![given]);
        let best = candidates
            .into_iter()
            .rev()
            .filter_map(|separator| Self::with(sample, separator))
            .max_by_key(|survey| survey.fit);
        best.ok_or_else(|| not_a_table(text))
    }

    fn with(text: &str, separator: u8) -> Option<Self> {
        let (mut rows, mut sample) = (Rows::new(text, separator), Vec::new());
        while sample.len() < SAMPLE_ROWS && rows.advance() {
            sample.push(rows.cells().map(cell::kind).collect_vec());
        }
        let is_numeric = |kind: &CellKind| matches!(kind, CellKind::Number | CellKind::Odd);
        let numeric = sample.iter().filter(|kinds| kinds.iter().any(is_numeric)).collect_vec();
        let widths = numeric.iter().counts_by(|kinds| kinds.len());
        let (width, _) = widths.into_iter().max_by_key(|&(width, rows)| (rows, width))?;
        let body = numeric.into_iter().filter(|kinds| kinds.len() == width).collect_vec();
        let is_label = |column: usize| {
            let mut kinds = body.iter().map(|kinds| kinds[column]);
            let words = kinds.clone().filter(|&kind| kind == CellKind::Label).count();
            words > 1 && !kinds.any(|kind| is_numeric(&kind))
        };
        let labels = (0..width).map(is_label).collect_vec();

        // pandas heads its index with an empty cell, and may number the other columns.
        let is_index_header = |row: usize| {
            let has_gap = |kinds: &Vec<CellKind>| kinds.first() == Some(&CellKind::Missing);
            width > 1 && has_gap(&sample[row]) && super::is_counting(nth_row(text, separator, row).iter().skip(1))
        };
        let mut above = sample.iter().take_while(|kinds| is_text_row(kinds, &labels)).count();
        above += usize::from(above + 1 < sample.len() && is_index_header(above));
        let is_clean = |kinds: &&&Vec<CellKind>| {
            kinds
                .iter()
                .zip(&labels)
                .all(|(kind, &is_label)| is_label || matches!(kind, CellKind::Number | CellKind::Missing))
        };
        let clean = body.iter().filter(is_clean).count();
        // Spaces split any sentence, so they count only where no column is left as labels.
        let fit = if separator == b' ' && labels.contains(&true) { (clean.min(1), false) } else { (clean, width > 1) };
        Some(Self { separator, labels, headings: (0..above).map(|row| nth_row(text, separator, row)).collect(), fit })
    }

    /// The header's name for a column.
    pub fn name(&self, column: usize) -> Option<&str> {
        let header = self.headings.last().filter(|header| header.len() == self.labels.len())?;
        Some(&header[column])
    }
}

fn nth_row(text: &str, separator: u8, row: usize) -> Vec<String> {
    let mut rows = Rows::new(text, separator);
    (0..=row).for_each(|_| _ = rows.advance());
    rows.cells().map(str::to_owned).collect()
}

fn not_a_table(text: &str) -> Error {
    let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    error!("it is text, but no table of numbers starts in its first {SAMPLE_ROWS} rows")
        .with_detail(format!("it starts with {:?}", format!("{first:.60}")))
}
