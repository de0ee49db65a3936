//! From the command line to a front end.

mod check;
mod diff;
mod learn;
mod list;

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use signal_hook::consts::SIGINT;

use crate::error::{Error, ErrorKind, error};
use crate::lesson::{Guide, Lecture};
use crate::workspace::{Failure, Workspace, read_script};
use crate::{backend, console, eval, repl, tui};

const EXAMPLES: &str = "\
Examples:
  tx                                        open the explorer
  tx model.safetensors                      explore a checkpoint (piped: list its tensors)
  tx -e 'arange(6).view(2, 3).T.reshape(6)' run a line, and see whether it copied
  tx script.tx data.npy                     run a script, with the file bound to `data`";

/// See the values, strides, memory and device behind a tensor, and whether a step copied and why.
#[derive(Parser)]
#[command(name = "tx", version, after_help = EXAMPLES, disable_help_subcommand = true)]
struct Arguments {
    /// Tensor files, each bound to its stem, and .tx scripts to run
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Run CODE and exit
    #[arg(short = 'e', long = "eval", value_name = "CODE", allow_hyphen_values = true)]
    code: Vec<String>,

    /// Step through SCRIPT in the explorer, with its comments as slides
    #[arg(short, long, value_name = "SCRIPT", conflicts_with_all = ["code", "json"])]
    interactive: Option<PathBuf>,

    /// Bind each entry of FILE to its own name, as Python's show() does
    #[arg(long, value_name = "FILE", conflicts_with = "interactive")]
    unpack: Option<PathBuf>,

    #[command(flatten)]
    options: Options,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Args)]
struct Options {
    /// Print each result as one line of JSON
    #[arg(long, global = true)]
    json: bool,

    /// The most threads that one operation uses [default: one a core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Where new tensors go: cpu, cuda[:N], sim[:N], gpu or meta
    #[arg(long, global = true, value_name = "D", default_value = "cpu")]
    device: String,

    /// When to use colour; `auto` respects NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    /// A line-by-line prompt, with history and completion
    Repl {
        /// Tensor files to bind, and scripts to run first
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Read every tensor, and report those with NaN, infinity or only zeros
    #[command(
        after_help = "Exits with 1 on NaN, infinity or a damaged file, and with 2 if a part that may hold tensors could not be read."
    )]
    Check {
        /// Tensor files, indexes of shards, or folders of checkpoints
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Compare two files or folders, and say why they differ
    Diff(diff::Arguments),
    /// Learn tensor layouts, in lessons beside the live panes
    Learn(learn::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The whole `tx` program.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // A write past `ulimit -f` then fails as on a full disk, instead of ending tx.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default()).ok();
    // Each mapped file stays open, and a folder of dumps can hold thousands.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    let workspace = arguments.options.workspace();
    arguments.run(workspace).unwrap_or_else(|error| {
        let failure = failure_of(error);
        console::report(&failure);
        ExitCode::from(if failure.error.kind() == ErrorKind::Interrupted { 130 } else { 1 })
    })
}

/// tx's own errors keep their evidence and their fix. Any other is its chain of causes.
fn failure_of(error: anyhow::Error) -> Failure {
    let plain = |error: anyhow::Error| error.downcast::<Error>().unwrap_or_else(|other| error!("{other:#}"));
    error.downcast().unwrap_or_else(|error| plain(error).into())
}

/// Ends tx as clap does for a wrong call.
fn wrong_call(message: impl std::fmt::Display) -> ! {
    let message = crate::text::escape_lines(&message.to_string()).into_owned();
    Arguments::command().error(clap::error::ErrorKind::InvalidValue, message).exit()
}

impl Options {
    fn workspace(&self) -> Workspace {
        match self.color {
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
            clap::ColorChoice::Auto => {}
        }
        backend::set_threads(self.threads.unwrap_or(0).into());
        let mut workspace = Workspace::new();
        workspace.json = self.json;
        let context = workspace.context_mut();
        context.state.device = eval::device_named(context, &self.device).unwrap_or_else(|error| wrong_call(error));
        workspace
    }
}

impl Arguments {
    fn run(self, mut workspace: Workspace) -> Result<ExitCode> {
        if let Some(path) = &self.unpack {
            workspace.unpack(path)?;
        }
        match self.command {
            None => match self.interactive {
                Some(_) if !open(&mut workspace, &self.files)?.is_empty() => wrong_call("-i steps through one script"),
                Some(script) => guided(workspace, Lecture::read(&script)?)?,
                None => run_files(workspace, &self.files, &self.code)?,
            },
            Some(_) if !self.files.is_empty() || !self.code.is_empty() || self.interactive.is_some() => {
                wrong_call("a command comes before its files, and takes no -e or -i")
            }
            Some(Command::Repl { files }) => {
                let scripts = open(&mut workspace, &files)?;
                if !run_scripts(&mut workspace, &scripts)? {
                    repl::run(workspace)?;
                }
            }
            Some(Command::Check { files }) => {
                interrupt_on_ctrl_c(&workspace);
                return Ok(check::run(&files, workspace.json, &workspace.task())?);
            }
            Some(Command::Diff(arguments)) => {
                interrupt_on_ctrl_c(&workspace);
                return Ok(arguments.run(workspace));
            }
            Some(Command::Learn(arguments)) => return arguments.run(&workspace),
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tx", &mut script);
                console::print(String::from_utf8_lossy(&script));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What `tx` does without a command, which depends on what it is given and where its output goes.
fn run_files(mut workspace: Workspace, files: &[PathBuf], code: &[String]) -> Result<()> {
    let scripts = open(&mut workspace, files)?;
    let is_given_code = !scripts.is_empty() || !code.is_empty();
    let is_piped_in = !is_given_code && !io::stdin().is_terminal() && (files.is_empty() || has_piped_script());
    let source = if is_piped_in { read_script(None)? } else { code.join("\n") };
    if is_given_code || !source.trim().is_empty() || (is_piped_in && files.is_empty()) {
        interrupt_on_ctrl_c(&workspace);
        if !run_scripts(&mut workspace, &scripts)? {
            console::run(&mut workspace, &source)?;
        }
        // Freeing gigabytes page by page would only delay the exit.
        std::mem::forget(workspace);
        return Ok(());
    }
    match io::stdout().is_terminal() && !workspace.json {
        true => Ok(tui::run(tui::explorer(workspace))?),
        false if files.is_empty() => repl::run(workspace),
        false => {
            list::run(&mut workspace)?;
            std::mem::forget(workspace);
            Ok(())
        }
    }
}

/// With files named and the output piped too, an inherited input that nobody writes to must not
/// hold up the listing, so it counts as a script only if something arrives promptly.
fn has_piped_script() -> bool {
    use std::io::BufRead;

    if io::stdout().is_terminal() {
        return true;
    }
    let (sender, receiver) = std::sync::mpsc::channel();
    let peek = move || sender.send(io::stdin().lock().fill_buf().is_ok_and(|bytes| !bytes.is_empty()));
    std::thread::Builder::new().spawn(peek).ok();
    receiver.recv_timeout(std::time::Duration::from_millis(100)).unwrap_or(false)
}

/// Binds the tensor files, and gives the scripts.
fn open<'a>(workspace: &mut Workspace, files: &'a [PathBuf]) -> Result<Vec<&'a Path>> {
    let (scripts, data): (Vec<_>, Vec<_>) = files.iter().map(PathBuf::as_path).partition(|path| is_script(path));
    console::with_progress(&workspace.task(), || data.into_iter().try_for_each(|path| workspace.open(path).map(drop)))?;
    Ok(scripts)
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 3];
    let read_start = |start: &mut [u8]| std::fs::File::open(path).and_then(|mut file| file.read_exact(start)).is_ok();
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("tx") || extension.eq_ignore_ascii_case("py"))
        || (path.is_file() && read_start(&mut start) && matches!(&start, b"#!/" | b"#! "))
}

/// Says whether one of them asked to quit.
fn run_scripts(workspace: &mut Workspace, scripts: &[&Path]) -> Result<bool> {
    for path in scripts {
        if console::run(workspace, &read_script(Some(path))?).map_err(|failure| failure.within(path))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first Ctrl-C stops the work in good order, and a second ends tx at once.
fn interrupt_on_ctrl_c(workspace: &Workspace) {
    let flag = workspace.task().flag();
    signal_hook::flag::register_conditional_shutdown(SIGINT, 130, flag.clone()).ok();
    signal_hook::flag::register(SIGINT, flag).ok();
}

/// The explorer, led by a lesson or a lecture.
fn guided(workspace: Workspace, guide: impl Guide + 'static) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(error!("lessons and lectures need a terminal")
            .with_fix("run a script without -i, or try tx learn --list")
            .into());
    }
    Ok(tui::run(tui::explorer(workspace).follow(guide))?)
}
