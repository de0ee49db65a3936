//! The full-screen explorer.
//!
//! The calling thread owns the workspace: it turns events into finished frames ([`worker`]). Another
//! puts them on the terminal ([`display`]), and so stays alive while a statement runs.

mod arrange;
mod background;
mod branch;
mod colouring;
mod display;
mod editor;
mod explorer;
mod fetching;
mod graphics;
mod grouping;
mod keys;
mod lens;
mod lineage;
mod nudge;
mod pairs;
mod panes;
mod panics;
mod play;
mod reference;
mod scene;
mod screen;
mod seek;
mod stepper;
mod story;
mod subject;
mod terminal;
mod theme;
mod tree;
mod worker;

use std::io;
use std::sync::mpsc;

pub use explorer::Explorer;

use crate::error::{Result, error};
use crate::workspace::{History, Workspace};
use display::{Display, Message};
use theme::Palette;

/// An explorer that suits the terminal, and remembers the lines of earlier runs.
pub fn explorer(workspace: Workspace) -> Explorer {
    Explorer::new(workspace, History::load(), Palette::of_terminal())
}

/// Takes over the terminal until the user quits.
pub fn run(mut explorer: Explorer) -> Result<()> {
    panics::defer_reports();
    explorer.use_graphics(graphics::Graphics::of_terminal());
    let ran = serve(&mut explorer);
    panics::resume_reports();
    // Freeing gigabytes page by page would only delay the exit.
    std::mem::forget(explorer);
    ran.map_err(|cause| error!("the terminal cannot be used: {cause}"))
}

fn serve(explorer: &mut Explorer) -> io::Result<()> {
    let ((to_worker, events), (to_display, messages)) = (mpsc::channel(), mpsc::channel());
    let display = Display::new(explorer.palette(), to_worker, explorer.task())?;
    let (size, inputs) = (display.terminal.size()?, to_display.clone());
    terminal::listen(move |input| drop(inputs.send(Message::Input(input))))?;
    let drawing =
        std::thread::Builder::new().name(terminal::DISPLAY_THREAD.into()).spawn(move || display.run(&messages))?;
    worker::serve(explorer, size, &events, |frame, handled| drop(to_display.send(Message::Frame(frame, handled))));
    to_display.send(Message::Quit).ok();
    drawing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
