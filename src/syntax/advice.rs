//! What to tell someone whose text is not in the language.

use super::MAX_NESTING;
use super::input::Input;
use super::lexer::{Lexeme, TokenKind};
use super::statement::Enclosing;
use crate::error::{Error, error};
use crate::text::escape_controls;

/// Python that tx leaves out on purpose. `what` is a plural.
pub fn outside(what: &str, instead: &str) -> Error {
    error!("{what} are outside tx's subset of Python").with_fix(instead)
}

pub fn too_deep(what: &str) -> Error {
    error!("{what} nest deeper than the limit of {MAX_NESTING}").with_fix("give the inner parts names")
}

/// The start of `text`, fit to be quoted in a message.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 24;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}…", escape_controls(&text[..cut])),
        None => escape_controls(text).to_string(),
    }
}

/// Refuses a statement by its first word, before an open bracket in it can ask for more lines.
pub fn unsupported_statement(first: &Lexeme) -> Option<Error> {
    let error = match first.text {
        "async" => outside("coroutines", "drop `async` and `await`"),
        "class" => outside(
            "class definitions",
            "paste `forward` as a function and pass it a SimpleNamespace as `self`; for a whole model, call tx from Python",
        ),
        "try" | "except" | "finally" => {
            outside("`try` blocks", "run the body alone; a failed statement changes nothing")
        }
        "!" => outside("shell commands", "run it in a shell; `load(path)` opens a file"),
        _ => return None,
    };
    Some(error.at(first.span()))
}

/// Refuses a statement that cannot stand where it does.
pub fn misplaced(lexemes: &[Lexeme], enclosing: Enclosing) -> Option<Error> {
    let word = lexemes[0].text;
    let error = match (word, lexemes) {
        ("match", [_, .., Lexeme { text: ":", .. }, _]) => {
            outside("`match` statements", "write `if` and `elif` branches")
        }
        ("break" | "continue", _) if !enclosing.is_loop => {
            error!("this `{word}` is in no loop").with_fix("paste the loop with it")
        }
        ("elif" | "else", _) => {
            error!("this `{word}` continues nothing").with_fix("indent it as far as its `if`, and enter both together")
        }
        ("if" | "for" | "while" | "with" | "def", _) => {
            error!("this `{word}` must start its line").with_fix("put it on a line of its own")
        }
        _ => return None,
    };
    Some(error.at(lexemes[0].span()))
}

pub fn misaligned(first: &Lexeme) -> Error {
    error!("this line is indented like no block above it")
        .with_fix("line it up; if a paste lost the indentation of its first line, restore that")
        .at(first.span())
}

pub fn stray(lexeme: &Lexeme) -> Error {
    let found = lexeme.text;
    let lookalike = |plain: &str| error!("`{found}` only looks like `{plain}`").with_fix(format!("type `{plain}`"));
    let error = match found {
        "“" | "”" | "„" | "‘" | "’" => {
            error!("`{found}` is a typographic quote").with_fix("type a straight one: \" or '")
        }
        "−" | "–" | "—" => lookalike("-"),
        "×" | "·" => lookalike("*"),
        "…" => lookalike("..."),
        "，" => lookalike(","),
        "（" => lookalike("("),
        "）" => lookalike(")"),
        "：" => lookalike(":"),
        "?" => error!("`?` has no meaning here").with_fix("`:help NAME` describes a function"),
        "`" => error!("a backtick has no meaning here").with_fix("paste the code without its Markdown fence"),
        "\\" => {
            error!("a backslash outside a string must end its line").with_fix("remove it, or put the path in quotes")
        }
        _ => error!("`{}` has no meaning here", excerpt(found)).with_fix("remove it, or put it in a string"),
    };
    error.at(lexeme.span())
}

/// `expected` had to come at `input`, and did not.
pub fn unexpected(input: Input, expected: &str) -> Error {
    let found = input.peek();
    let previous = input.previous().filter(|_| input.is_at_end());
    if let Some(last) = previous {
        let error = error!("expected {expected} after `{}`", excerpt(last.text));
        return error.with_fix("finish the statement; only open brackets continue it on the next line").at(last.span());
    }
    let error = known_mistake(input).unwrap_or_else(|| match found.text {
        "" => error!("expected {expected}"),
        text => error!("expected {expected}, found `{}`", excerpt(text)),
    });
    error.at(found.span())
}

fn known_mistake(input: Input) -> Option<Error> {
    let found = input.peek();
    let previous = input.previous().map_or("", |last| last.text);
    let follows_value = input.previous().is_some_and(|last| is_value(last) || last.is_closer());
    Some(match (previous, found.text) {
        (_, "yield") => {
            outside("generator functions", "append to a list and return it, or write a generator expression")
        }
        (_, "async" | "await") => outside("coroutines", "drop `async` and `await`"),
        ("&", "&") => error!("`&&` is not Python").with_fix("write `and`, or `&` for tensors"),
        ("|", "|") => error!("`||` is not Python").with_fix("write `or`, or `|` for tensors"),
        (_, "!") => error!("`!` is not Python").with_fix("write `not`, or `~` for tensors"),
        (_, "<") if input.skip().peek().kind == TokenKind::Name => {
            error!("`<…>` is how Python prints an object, and cannot be evaluated")
                .with_fix("remove it; to bring a tensor over, `torch.save` it and `load` the file")
        }
        (_, "=") if follows_value => {
            error!("`=` cannot stand here").with_fix("`==` compares; a keyword argument needs a plain name")
        }
        (_, ":") if !follows_value => {
            error!("`:` cannot stand here").with_fix("a slice goes in a subscript; a `:command` on a line of its own")
        }
        ("print", _) if is_value(found) => error!("`print` is a function").with_fix("write `print(…)`"),
        _ if follows_value && is_value(found) => {
            error!("nothing joins `{}` and `{}`", excerpt(previous), excerpt(found.text))
                .with_fix("put a comma or an operator between them")
        }
        (_, word) if found.kind == TokenKind::Keyword && !follows_value => {
            error!("`{word}` is a keyword and cannot stand here").with_fix(format!("as a name, write `{word}_`"))
        }
        _ => return None,
    })
}

fn is_value(lexeme: &Lexeme) -> bool {
    matches!(lexeme.kind, TokenKind::Name | TokenKind::Number | TokenKind::Str)
}
