//! Taking the terminal over, and giving it back on every way out.

use std::io::{self, BufWriter, IsTerminal, Stdout, stdout};
use std::time::Duration;

use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event,
};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, style};
use ratatui::backend::CrosstermBackend;

/// Input wakes its thread at once. This only bounds how late a terminal that has closed is noticed.
const HANGUP_CHECK: Duration = Duration::from_millis(500);

/// The threads that the explorer cannot outlive.
pub const DISPLAY_THREAD: &str = "display";
pub const INPUT_THREAD: &str = "input";

pub type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// Gives the terminal back when it is dropped.
pub struct TerminalGuard;

impl TerminalGuard {
    /// A blank screen in raw mode, whatever state the terminal was in.
    pub fn enter(&self) -> io::Result<Terminal> {
        // Under NO_COLOR crossterm would turn each colour into a reset, and the palette has seen to that.
        style::force_color_output(true);
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableMouseCapture)?;
        // A Windows console may lack it, and then a paste arrives as keys.
        execute!(stdout(), EnableBracketedPaste).ok();
        Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, stdout())))
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        leave();
    }
}

/// Errors are ignored: the terminal may be gone.
pub fn leave() {
    execute!(stdout(), DisableBracketedPaste).ok();
    execute!(stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show).ok();
    terminal::disable_raw_mode().ok();
}

pub enum Input {
    Event(Event),
    Failed(io::Error),
    #[cfg(unix)]
    Signal(i32),
}

/// Passes on what the terminal sends.
pub fn listen(send: impl Fn(Input) + Clone + Send + 'static) -> io::Result<()> {
    #[cfg(unix)]
    signals::listen(send.clone())?;
    let next = || loop {
        if event::poll(HANGUP_CHECK)? {
            return event::read();
        }
        if !stdout().is_terminal() {
            return Err(io::Error::other("it has closed"));
        }
    };
    let forward = move || loop {
        match next() {
            Ok(event) => send(Input::Event(event)),
            Err(error) => return send(Input::Failed(error)),
        }
    };
    std::thread::Builder::new().name(INPUT_THREAD.into()).spawn(forward).map(drop)
}

#[cfg(unix)]
pub mod signals {
    pub use signal_hook::consts::{SIGCONT, SIGINT, SIGTSTP};
    use signal_hook::consts::{SIGHUP, SIGQUIT, SIGTERM};
    use signal_hook::iterator::Signals;

    use super::{Input, io, leave};

    pub(super) fn listen(send: impl Fn(Input) + Send + 'static) -> io::Result<()> {
        let mut signals = Signals::new([SIGCONT, SIGINT, SIGTSTP, SIGHUP, SIGQUIT, SIGTERM])?;
        let forward = move || signals.forever().map(Input::Signal).for_each(send);
        std::thread::Builder::new().name("signals".into()).spawn(forward).map(drop)
    }

    /// Gives the terminal back, then ends or stops the process as the signal would have.
    pub fn default_action(signal: i32) -> io::Result<()> {
        leave();
        signal_hook::low_level::emulate_default_handler(signal)
    }
}
