//! The lessons that come with tx, and those in files.

use std::path::Path;

use super::{Lesson, Progress};
use crate::error::error;
use crate::text;
use crate::workspace::{Failure, read_script};

macro_rules! lessons {
    ($($number:literal $name:literal,)*) => {
        [$(($name, include_str!(concat!("../../assets/lessons/", $number, "-", $name, ".tx")))),*]
    };
}

/// Stored progress knows a lesson by its name, so a name never changes.
const COURSE: [(&str, &str); 18] = lessons! {
    "01" "strides",
    "02" "order",
    "03" "slices",
    "04" "transpose",
    "05" "reshape",
    "06" "broadcast",
    "07" "aliasing",
    "08" "joins",
    "09" "windows",
    "10" "images",
    "11" "dtypes",
    "12" "attention",
    "13" "cache",
    "14" "devices",
    "15" "tiles",
    "16" "division",
    "17" "swizzles",
    "18" "fragments",
};

pub struct Entry {
    /// What progress is stored under: the name of a lesson of the course, or the full path of a file.
    pub key: String,
    pub lesson: Lesson,
}

pub fn course() -> Result<Vec<Entry>, Failure> {
    COURSE.iter().map(|(name, source)| Entry::new((*name).to_owned(), source, Path::new(name))).collect()
}

/// Where in `entries` the lesson with this name or number is.
pub fn find(entries: &[Entry], wanted: &str) -> crate::Result<usize> {
    let by_number = wanted.parse::<usize>().ok().filter(|number| (1..=entries.len()).contains(number));
    let by_name = || entries.iter().position(|entry| entry.key == wanted);
    by_number.map(|number| number - 1).or_else(by_name).ok_or_else(|| {
        error!("there is no lesson {wanted}")
            .with_fix(format!("give a number up to {}, or a name from `tx learn --list`", entries.len()))
            .suggesting(wanted, entries.iter().map(|entry| entry.key.as_str()))
    })
}

impl Entry {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let source = read_script(Some(path))?;
        let key = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Self::new(key.to_string_lossy().into_owned(), &source, path)
    }

    fn new(key: String, source: &str, path: &Path) -> Result<Self, Failure> {
        let parsed = Lesson::parse(source, &path.file_stem().unwrap_or_default().to_string_lossy());
        Ok(Self { key, lesson: parsed.map_err(|error| Failure::new(error, source, 0).within(path))? })
    }
}

/// One line for each lesson: its number, name, title and how far the student has come.
pub fn list(entries: &[Entry], progress: &Progress) -> crate::Result<String> {
    let standings = progress.standings()?;
    let width = |part: fn(&Entry) -> &str| entries.iter().map(|entry| part(entry).chars().count()).max().unwrap_or(0);
    let (names, titles) = (width(|entry| &entry.key), width(|entry| &entry.lesson.title));
    let lines = entries.iter().zip(1..).map(|(Entry { key, lesson }, number)| {
        let standing = standings.get(key).cloned().unwrap_or_default();
        let (solved, asked) = standing.score(lesson);
        let line = format!("{number:2}  {key:names$}  {:titles$}  {solved}/{asked} {}", lesson.title, standing.word());
        text::escape_controls(line.trim_end()).into_owned()
    });
    Ok(lines.collect::<Vec<_>>().join("\n"))
}
