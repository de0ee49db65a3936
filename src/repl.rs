//! The line REPL.

use std::borrow::Cow;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use anyhow::Context as _;
use parking_lot::Mutex;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::MemHistory;
use rustyline::validate::Validator;
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Context, Editor, Event, EventContext,
    EventHandler, Helper, KeyCode, KeyEvent, Modifiers, Movement, RepeatCount,
};

use crate::eval::show;
use crate::syntax::{self, INDENT, Indenter, Token};
use crate::workspace::{History, Workspace};
use crate::{console, text};

const PROMPT: &str = "tx> ";
const MAX_HINT: usize = 120;

/// The workspace, in the role of the editor's adviser.
struct Adviser(Workspace);

/// Handles the keys that keep a block's indentation.
struct IndentKeys(Arc<Mutex<Indenter>>);

/// The preview of the line, which is shown after it and never becomes part of it.
struct PreviewHint(String);

pub fn run(workspace: Workspace) -> anyhow::Result<()> {
    converse(workspace).context("the terminal cannot be read")
}

fn converse(mut workspace: Workspace) -> rustyline::Result<()> {
    let has_colour = anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .indent_size(INDENT.len() as u8)
        .max_history_size(usize::MAX)?;
    let config = config.color_mode(if has_colour { ColorMode::Enabled } else { ColorMode::Disabled }).build();
    let mut editor = Editor::with_history(config, MemHistory::new())?;
    let indenter = Arc::new(Mutex::default());
    for key in [KeyCode::Enter, KeyCode::Tab, KeyCode::Char(' '), KeyCode::Backspace] {
        editor.bind_sequence(
            KeyEvent(key, Modifiers::NONE),
            EventHandler::Conditional(Box::new(IndentKeys(Arc::clone(&indenter)))),
        );
    }
    let mut history = History::load();
    for entry in history.entries() {
        editor.add_history_entry(text::escape_lines(entry))?;
    }
    workspace.interactive = true;
    let interrupt = workspace.task().flag();
    editor.set_helper(Some(Adviser(workspace)));
    let (mut rest, mut has_handler) = (String::new(), false);
    loop {
        *indenter.lock() = Indenter::default();
        let line = match editor.readline(PROMPT) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => return Err(cause),
        };
        if !std::mem::replace(&mut has_handler, true) {
            signal_hook::flag::register(signal_hook::consts::SIGINT, interrupt.clone()).ok();
        }
        editor.add_history_entry(&line)?;
        history.add(&line);
        let source = if line.trim().is_empty() { std::mem::take(&mut rest) } else { line };
        let Some(Adviser(workspace)) = editor.helper_mut() else { return Ok(()) };
        match console::run(workspace, &source) {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(failure) => {
                console::report(&failure);
                if syntax::statements(&source).nth(1).is_some() {
                    rest = failure.rest.clone();
                    editor.add_history_entry(&rest)?;
                    console::note("the rest is kept: Enter on an empty line retries it, and ↑ edits it");
                }
            }
        }
    }
}

impl Helper for Adviser {}

impl Completer for Adviser {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.complete(line, cursor))
    }
}

impl Hint for PreviewHint {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Adviser {
    type Hint = PreviewHint;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<PreviewHint> {
        let outcome = (cursor == line.len()).then(|| self.0.preview(line).result.ok())???;
        let value = show::brief(outcome.value.as_ref()?);
        let preview = outcome.verdict().map_or_else(|| value.clone(), |verdict| format!("{value}  {verdict}"));
        (preview != line.trim()).then(|| PreviewHint(format!("   → {}", text::one_line(&preview, MAX_HINT))))
    }
}

impl Validator for Adviser {}

impl ConditionalEventHandler for IndentKeys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (mut indenter, before) = (self.0.lock(), &context.line()[..context.pos()]);
        let typed = match event.get(0)?.0 {
            KeyCode::Enter => indenter.enter(context.line(), context.pos())?,
            KeyCode::Backspace => return indenter.backspace(before).then_some(Cmd::Dedent(Movement::WholeLine)),
            KeyCode::Tab => indenter.blank(before, INDENT)?.to_owned(),
            _ => indenter.blank(before, " ")?.to_owned(),
        };
        Some(if typed.is_empty() { Cmd::Noop } else { Cmd::Insert(1, typed) })
    }
}

impl Highlighter for Adviser {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (mut painted, mut done) = (String::new(), 0);
        for (span, token) in syntax::tokens(line) {
            let style = match token {
                Token::Keyword | Token::Command => AnsiColor::Magenta.on_default(),
                Token::Number => AnsiColor::Cyan.on_default(),
                Token::Str => AnsiColor::Green.on_default(),
                Token::Comment => Style::new().dimmed(),
                Token::Name | Token::Punctuation => continue,
            };
            painted.push_str(&format!("{}{style}{}{style:#}", &line[done..span.start], &line[span.clone()]));
            done = span.end;
        }
        (painted + &line[done..]).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        let faint = Style::new().dimmed();
        format!("{faint}{hint}{faint:#}").into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
