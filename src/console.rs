//! Events and failures on standard output and standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::backend::TaskHandle;
use crate::eval::Value;
use crate::workspace::{Event, Failure, Workspace};

pub const FAINT: Style = Style::new().dimmed();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();
const TICK: Duration = Duration::from_millis(200);

/// Writes a line of results. Nobody is left to tell about a closed pipe, so that ends tx quietly.
pub fn print(line: impl std::fmt::Display) {
    if let Err(cause) = writeln!(anstream::stdout().lock(), "{line}") {
        let is_closed = cause.kind() == io::ErrorKind::BrokenPipe;
        if !is_closed {
            report(&crate::error::error!("standard output: {cause}").into());
        }
        std::process::exit(i32::from(!is_closed));
    }
}

fn tell(line: impl std::fmt::Display) {
    writeln!(anstream::stderr().lock(), "{line}").ok();
}

pub fn note(note: &str) {
    tell(format_args!("{NOTE}note:{NOTE:#} {}", crate::text::escape_lines(note)));
}

pub fn report(failure: &Failure) {
    tell(failure.render(true));
}

/// Runs source with its output printed, and says whether it asked to quit.
pub fn run(workspace: &mut Workspace, source: &str) -> Result<bool, Failure> {
    let (is_json, is_interactive, mut has_quit) = (workspace.json, workspace.interactive, false);
    let mut has_shown_tensor = false;
    with_progress(&workspace.task(), || {
        workspace.run(source, &mut |event| match event {
            Event::Value { value: Value::Array(_), text } if !is_json => {
                let (values, layout) = text.rsplit_once('\n').unwrap_or_default();
                print(format_args!("{values}\n{FAINT}{layout}{FAINT:#}"));
                has_shown_tensor = true;
            }
            Event::Value { text, .. } | Event::Text(text) => print(text),
            Event::Note(text) => note(&text),
            Event::Ran(outcome) => {
                let is_wanted = std::mem::take(&mut has_shown_tensor) || (is_interactive && !is_json);
                if let Some(verdict) = is_wanted.then(|| outcome.verdict()).flatten() {
                    let target = outcome.target.as_ref().zip(outcome.value.as_ref().and_then(Value::as_array));
                    let target = target.map(|(name, array)| format!("{name}: {} · ", array.summary()));
                    print(format_args!("{FAINT}{}{verdict}{FAINT:#}", target.unwrap_or_default()));
                    outcome.advice().iter().for_each(|line| print(format_args!("{FAINT}  {line}{FAINT:#}")));
                }
            }
            Event::Exhibit(_) | Event::Traced(_) | Event::Learn(_) => {}
            Event::Quit => has_quit = true,
        })
    })?;
    Ok(has_quit)
}

/// Does some work, with a bar on a terminal for as long as a task of it reports progress.
pub fn with_progress<T>(task: &TaskHandle, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (running, finished) = mpsc::channel::<()>();
    let show = move || {
        let mut bar = None;
        while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            let Some(progress) = task.progress() else {
                bar = None;
                continue;
            };
            let bar = bar.get_or_insert_with(new_bar);
            bar.set_message(crate::text::escape_controls(&progress.label).into_owned());
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, show).ok();
        let _running = running;
        work()
    })
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
