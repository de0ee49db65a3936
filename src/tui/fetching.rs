//! A frame never waits for a server. What it lacks of a remote tensor is fetched behind it, for a later frame.

use super::background::{Background, JobState};
use crate::backend::Missed;
use crate::error::{Error, ErrorKind, error};

#[derive(Default)]
pub struct Fetching {
    job: Background<Vec<Missed>, ()>,
    /// Why the same windows are not asked for again.
    failure: Option<Error>,
}

impl Fetching {
    /// What a pane shows in the place of values that are not here.
    pub fn excuse(&self, is_preview: bool) -> Error {
        match &self.failure {
            _ if is_preview => Error::new("fetched after Enter").of_kind(ErrorKind::KnownAfterEnter),
            Some(failure) => failure.clone(),
            None => Error::new("fetching…").of_kind(ErrorKind::KnownAfterEnter),
        }
    }

    /// Fetches what the last frame missed, and stops fetching anything else. Says whether another frame is due.
    pub fn follow(&mut self, missed: Vec<Missed>) -> bool {
        if missed.is_empty() {
            *self = Self::default();
            return false;
        }
        if self.job.has(&missed) && self.failure.is_some() {
            return false;
        }
        let windows = missed.clone();
        let state = self.job.get(missed, usize::MAX, move |task| {
            let fetch = || windows.iter().try_for_each(|window| window.fetch(task));
            fetch()?;
            // A second pass needs a request only if the first has pushed its own start out of the cache.
            task.offline().lend(fetch).map_err(|_| {
                error!("more is in sight than tx keeps of remote files").with_fix("zoom in, or clone() the tensor")
            })
        });
        self.failure = if let JobState::Done(Err(failure)) = state { Some(failure.clone()) } else { None };
        true
    }
}
