//! The drawing thread. It touches no tensor, so it always has time for progress, Ctrl-C and signals.

use std::collections::VecDeque;
use std::io::{self, stdout};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, KeyEventKind, MouseEventKind};
use crossterm::execute;

use super::editor::Editor;
use super::explorer::Snapshot;
use super::keys::{self, Action};
use super::panes::{Pane, footer};
use super::screen::{Screen, below};
#[cfg(unix)]
use super::terminal::signals;
use super::terminal::{Input, Terminal, TerminalGuard};
use super::theme::Palette;
use crate::backend::TaskHandle;

/// Work that takes longer shows its progress, at this rate, and can be stopped.
const NOTICEABLE: Duration = Duration::from_millis(100);

pub enum Message {
    Input(Input),
    /// A frame, and the number of events that it answers.
    Frame(Snapshot, usize),
    Quit,
}

pub struct Display {
    #[cfg_attr(not(unix), expect(dead_code, reason = "held to be dropped; only Unix resumes"))]
    guard: TerminalGuard,
    pub terminal: Terminal,
    palette: Palette,
    worker: Sender<Event>,
    task: TaskHandle,
    latest: Snapshot,
    /// The events that no frame has answered yet.
    unanswered: VecDeque<Event>,
    waiting_since: Instant,
}

fn prompt_action(event: &Event) -> Option<Action> {
    keys::action(Pane::Prompt, event.as_key_event()?)
}

impl Display {
    pub fn new(palette: Palette, worker: Sender<Event>, task: TaskHandle) -> io::Result<Self> {
        let guard = TerminalGuard;
        let terminal = guard.enter()?;
        let (latest, unanswered) = Default::default();
        let waiting_since = Instant::now();
        Ok(Self { guard, terminal, palette, worker, task, latest, unanswered, waiting_since })
    }

    pub fn run(mut self, messages: &Receiver<Message>) -> io::Result<()> {
        // Without a terminal, nobody is left to wait for the running statement.
        self.serve(messages).inspect_err(|_| self.task.cancel())
    }

    fn serve(&mut self, messages: &Receiver<Message>) -> io::Result<()> {
        loop {
            match messages.recv_timeout(if self.unanswered.is_empty() { Duration::MAX } else { NOTICEABLE }) {
                Ok(Message::Quit) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Ok(Message::Frame(snapshot, events)) => self.show(snapshot, events)?,
                Ok(Message::Input(input)) => self.receive(input)?,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.is_busy() {
                if self.unanswered.iter().any(|event| prompt_action(event) == Some(Action::Interrupt)) {
                    self.task.cancel();
                }
                self.draw()?;
            }
        }
    }

    fn is_busy(&self) -> bool {
        !self.unanswered.is_empty() && self.waiting_since.elapsed() >= NOTICEABLE
    }

    fn receive(&mut self, input: Input) -> io::Result<()> {
        match input {
            Input::Event(Event::Key(key)) if key.kind == KeyEventKind::Release => {}
            Input::Event(Event::Mouse(mouse))
                if matches!(mouse.kind, MouseEventKind::Moved | MouseEventKind::Up(_)) => {}
            #[cfg(unix)]
            Input::Event(event) if prompt_action(&event) == Some(Action::Suspend) => {
                self.default_action(signals::SIGTSTP)?
            }
            Input::Event(event) => self.forward(event),
            Input::Failed(error) => return Err(error),
            #[cfg(unix)]
            Input::Signal(signals::SIGINT) => self.task.cancel(),
            #[cfg(unix)]
            Input::Signal(signals::SIGCONT) => self.resume()?,
            #[cfg(unix)]
            Input::Signal(signal) => self.default_action(signal)?,
        }
        Ok(())
    }

    /// Only a signal that stops the process lets this return.
    #[cfg(unix)]
    fn default_action(&mut self, signal: i32) -> io::Result<()> {
        signals::default_action(signal).and_then(|()| self.resume())
    }

    #[cfg(unix)]
    fn resume(&mut self) -> io::Result<()> {
        self.terminal = self.guard.enter()?;
        let size = self.terminal.size()?;
        self.forward(Event::Resize(size.width, size.height));
        Ok(())
    }

    fn forward(&mut self, event: Event) {
        if self.unanswered.is_empty() {
            self.waiting_since = Instant::now();
        }
        self.unanswered.push_back(event.clone());
        // A worker that has gone has sent `Quit`.
        self.worker.send(event).ok();
    }

    fn show(&mut self, mut snapshot: Snapshot, events: usize) -> io::Result<()> {
        self.unanswered.drain(..events);
        self.waiting_since = Instant::now();
        if let Some(text) = snapshot.clipboard.take() {
            execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?;
        }
        self.latest = snapshot;
        self.draw()
    }

    fn draw(&mut self) -> io::Result<()> {
        let busy = self
            .is_busy()
            .then(|| footer::busy(self.waiting_since.elapsed(), self.task.progress(), &self.typed_ahead()));
        let drawn = self.terminal.draw(|frame| {
            let area = frame.area();
            for position in area.intersection(self.latest.buffer.area).positions() {
                frame.buffer_mut()[position] = self.latest.buffer[position].clone();
            }
            match (busy, self.latest.caret) {
                (Some(line), _) => {
                    let mut footer = Screen::new(below(area, usize::from(area.height).saturating_sub(1)), true);
                    footer.line(footer.buffer.area, 0, line);
                    self.palette.apply(&mut footer.buffer);
                    frame.buffer_mut().merge(&footer.buffer);
                }
                (None, Some(caret)) => frame.set_cursor_position(caret),
                (None, None) => {}
            }
        });
        drawn.map(drop)
    }

    /// What has been typed since the last Enter, while the worker was busy.
    fn typed_ahead(&self) -> String {
        let mut editor = Editor::default();
        for event in self.unanswered.iter().skip(1) {
            match (prompt_action(event), event.as_key_event().and_then(keys::typed)) {
                (Some(Action::Edit(edit)), _) => editor.apply(edit),
                (Some(Action::Enter | Action::Interrupt), _) => editor.set(""),
                (_, Some(c)) => editor.insert(&c.to_string()),
                _ => {}
            }
        }
        editor.take()
    }
}
