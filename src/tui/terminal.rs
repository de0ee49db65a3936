//! Taking the terminal over, and giving it back on every way out.

use std::io::{self, BufWriter, Stdout, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event,
};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, style};
use ratatui::backend::CrosstermBackend;
use ratatui_image::picker::{Picker, ProtocolType};

/// The exit status of a Rust program that panics.
const PANICKED: i32 = 101;

/// Input wakes its thread at once. This only bounds how late a wish for graphics is noticed.
const GRAPHICS_CHECK: Duration = Duration::from_millis(250);

pub type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// Gives the terminal back when it is dropped, and on a panic in any thread.
pub struct Takeover;

impl Takeover {
    pub fn new() -> Self {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let _no_more_frames = stdout().lock();
            leave();
            report(panic);
            std::process::exit(PANICKED);
        }));
        Self
    }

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

impl Drop for Takeover {
    fn drop(&mut self) {
        leave();
    }
}

/// Errors are ignored: the terminal may be gone.
fn leave() {
    execute!(stdout(), DisableBracketedPaste).ok();
    execute!(stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show).ok();
    terminal::disable_raw_mode().ok();
}

pub enum Input {
    Event(Event),
    Graphics(Picker),
    Failed(io::Error),
    #[cfg(unix)]
    Signal(i32),
}

/// Passes on what the terminal sends. The terminal is asked about graphics here, where its answer
/// arrives, and only once `wants_graphics` is set.
pub fn listen(wants_graphics: Arc<AtomicBool>, send: impl Fn(Input) + Clone + Send + 'static) -> io::Result<()> {
    #[cfg(unix)]
    signals::listen(send.clone())?;
    let mut asked = false;
    let mut next = move || loop {
        if event::poll(GRAPHICS_CHECK)? {
            return event::read().map(Input::Event);
        }
        if wants_graphics.load(Relaxed)
            && !std::mem::replace(&mut asked, true)
            && let Some(picker) = graphics()
        {
            return Ok(Input::Graphics(picker));
        }
    };
    let forward = move || loop {
        match next() {
            Ok(input) => send(input),
            Err(error) => return send(Input::Failed(error)),
        }
    };
    std::thread::Builder::new().name("input".into()).spawn(forward).map(drop)
}

fn graphics() -> Option<Picker> {
    // A terminal that knows nothing of pixels may not answer at all, and the wait would swallow keys.
    terminal::window_size().ok().filter(|size| size.width > 0)?;
    Picker::from_query_stdio().ok().filter(|picker| picker.protocol_type() != ProtocolType::Halfblocks)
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
    pub fn obey(signal: i32) -> io::Result<()> {
        leave();
        signal_hook::low_level::emulate_default_handler(signal)
    }
}
