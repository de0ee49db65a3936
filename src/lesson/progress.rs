//! What a student has done, as a log of events. One of another version is passed over, and left where it is.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::json;

use super::Lesson;
use crate::error::{Result, error};
use crate::workspace::{Log, state_folder};

const VERSION: u64 = 1;

pub struct Progress {
    log: Log,
}

#[derive(Clone, Copy)]
pub enum Milestone<'a> {
    /// The question with this name was answered.
    Solved(&'a str),
    /// The last page was reached.
    Finished,
    Skipped,
    Reset,
}

/// Where a student stands in one lesson.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    pub solved: HashSet<String>,
    pub finished: bool,
    pub skipped: bool,
}

impl Standing {
    pub fn reach(&mut self, milestone: Milestone) {
        match milestone {
            Milestone::Solved(question) => _ = self.solved.insert(question.to_owned()),
            Milestone::Finished => self.finished = true,
            Milestone::Skipped => self.skipped = true,
            Milestone::Reset => *self = Self::default(),
        }
    }

    pub fn is_behind(&self) -> bool {
        self.finished || self.skipped
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self { finished: true, .. } => "finished",
            Self { skipped: true, .. } => "skipped",
            _ => "",
        }
    }

    /// How many of the lesson's questions are answered, and how many it has.
    pub fn score(&self, lesson: &Lesson) -> (usize, usize) {
        let solved = lesson.questions().filter(|(_, question)| self.solved.contains(&question.name));
        (solved.count(), lesson.questions().count())
    }

    /// The page after the last answered question; the first, in a lesson that was finished.
    pub fn resume_at(&self, lesson: &Lesson) -> usize {
        let solved = lesson.questions().filter(|(_, question)| !self.finished && self.solved.contains(&question.name));
        solved.last().map_or(0, |(page, _)| page + 1)
    }
}

impl Progress {
    /// The student's own.
    pub fn stored() -> Result<Self> {
        let homeless = || error!("there is no home folder to keep progress in").with_fix("name one in TX_STATE_DIR");
        Ok(Self::at(state_folder().ok_or_else(homeless)?.join("progress.jsonl")))
    }

    pub fn at(path: PathBuf) -> Self {
        Self { log: Log { path } }
    }

    pub fn standing(&self, lesson: &str) -> Result<Standing> {
        Ok(self.standings()?.remove(lesson).unwrap_or_default())
    }

    /// By the lessons' keys.
    pub fn standings(&self) -> Result<HashMap<String, Standing>> {
        let unreadable = |cause| error!("cannot read progress from {}: {cause}", self.log.path.display());
        let mut standings = HashMap::<_, Standing>::new();
        for record in self.log.last(u64::MAX).map_err(unreadable)? {
            if let Some((lesson, milestone)) = decode(&record) {
                standings.entry(lesson.to_owned()).or_default().reach(milestone);
            }
        }
        Ok(standings)
    }

    pub fn record(&self, lesson: &str, milestone: Milestone) -> Result<()> {
        let appended = self.log.append(&encode(lesson, milestone));
        appended.map_err(|cause| error!("cannot save progress to {}: {cause}", self.log.path.display()))
    }
}

fn encode(lesson: &str, milestone: Milestone) -> serde_json::Value {
    let event = |event: &str| json!({ "version": VERSION, "lesson": lesson, "event": event });
    match milestone {
        Milestone::Solved(question) => {
            let mut record = event("solved");
            record["question"] = question.into();
            record
        }
        Milestone::Finished => event("finished"),
        Milestone::Skipped => event("skipped"),
        Milestone::Reset => event("reset"),
    }
}

fn decode(record: &serde_json::Value) -> Option<(&str, Milestone<'_>)> {
    let milestone = match (record["version"].as_u64()?, record["event"].as_str()?) {
        (VERSION, "solved") => Milestone::Solved(record["question"].as_str()?),
        (VERSION, "finished") => Milestone::Finished,
        (VERSION, "skipped") => Milestone::Skipped,
        (VERSION, "reset") => Milestone::Reset,
        _ => return None,
    };
    Some((record["lesson"].as_str()?, milestone))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// What students have on disk. Every release must go on reading it.
    const STORED: &str = r#"{"version":1,"lesson":"slices","event":"solved","question":"offset"}
{"version":1,"lesson":"slices","event":"reset"}
{"version":1,"lesson":"slices","event":"solved","question":"column"}
{"version":1,"lesson":"slices","event":"finished"}
{"version":1,"lesson":"order","event":"skipped"}
"#;

    fn log(text: &str) -> (tempfile::TempDir, Progress) {
        let folder = tempfile::tempdir().unwrap();
        let progress = Progress::at(folder.path().join("progress.jsonl"));
        fs::write(&progress.log.path, text).unwrap();
        (folder, progress)
    }

    #[test]
    fn the_stored_format_is_written_and_read() {
        use Milestone::*;
        let (_folder, progress) = log("");
        for milestone in [Solved("offset"), Reset, Solved("column"), Finished] {
            progress.record("slices", milestone).unwrap();
        }
        progress.record("order", Skipped).unwrap();
        assert_eq!(fs::read_to_string(&progress.log.path).unwrap(), STORED);
        let solved = HashSet::from(["column".to_owned()]);
        assert_eq!(progress.standing("slices").unwrap(), Standing { solved, finished: true, skipped: false });
        assert!(progress.standing("order").unwrap().skipped);
    }

    #[test]
    fn a_torn_line_and_a_later_version_cost_nothing_else() {
        let damaged = format!("{STORED}\n{}\n{}", r#"{"version":2,"lesson":"slices","event":"reset"}"#, r#"{"vers"#);
        let (_folder, progress) = log(&damaged);
        progress.record("slices", Milestone::Solved("inner")).unwrap();
        assert_eq!(progress.standing("slices").unwrap().solved.len(), 2);
        assert!(fs::read_to_string(&progress.log.path).unwrap().starts_with(&damaged));
    }

    #[test]
    fn writers_at_the_same_time_lose_nothing() {
        let (_folder, progress) = log("");
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let own = Progress::at(progress.log.path.clone());
                let solve = move |n| own.record("a", Milestone::Solved(&format!("{writer}.{n}"))).unwrap();
                scope.spawn(|| (0..50).for_each(solve));
            }
        });
        assert_eq!(progress.standing("a").unwrap().solved.len(), 200);
    }
}
