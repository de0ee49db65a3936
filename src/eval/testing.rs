//! Runs tx code in a unit test.

use std::cell::RefCell;

use super::{Heap, Interpreter, Runtime, Scope, Value, show};
use crate::error::{Error, Result};
use crate::syntax;
use crate::tensor::Context;

/// The value of the last statement, and the lines that were printed.
pub fn run_in(context: &mut Context, code: &str) -> Result<(Value, Vec<String>)> {
    let (scope, heap, printed) = (Scope::default(), Heap::default(), RefCell::new(Vec::new()));
    let print = |line: &str| printed.borrow_mut().push(line.strip_suffix('\n').unwrap_or(line).to_owned());
    let runtime = Runtime::new(&scope, &heap, &print);
    let source = code.into();
    let mut interpreter = Interpreter::new(context, &runtime, &source);
    let last = syntax::statements(code)
        .try_fold(None, |_, statement| interpreter.execute(&statement?).map(|done| done.value))?;
    Ok((last.into(), printed.take()))
}

/// The value of the last statement, and the context that it leaves.
pub fn try_run(code: &str) -> Result<(Value, Context)> {
    let mut context = Context::default();
    Ok((run_in(&mut context, code)?.0, context))
}

#[track_caller]
fn succeed(code: &str) -> (Value, Context) {
    match try_run(code) {
        Ok(done) => done,
        Err(error) => panic!("{code}\nfailed: {error}"),
    }
}

#[track_caller]
pub fn run(code: &str) -> Value {
    succeed(code).0
}

/// The last statement's value as Python prints it: `shown("arange(2).tolist()")` is `[0, 1]`.
#[track_caller]
pub fn shown(code: &str) -> String {
    let (value, mut context) = succeed(code);
    show::repr(&mut context, &value).unwrap()
}

#[track_caller]
pub fn notes(code: &str) -> Vec<String> {
    succeed(code).1.take_notes()
}

#[track_caller]
pub fn refusal(code: &str) -> Error {
    match try_run(code) {
        Ok((value, _)) => panic!("{code}\ngave {}, and was to be refused", show::brief(&value)),
        Err(error) => error,
    }
}

/// Checks that each piece of code prints as given.
#[track_caller]
pub fn assert_shown(cases: &[(&str, &str)]) {
    for (code, expected) in cases {
        assert_eq!(shown(code), *expected, "{code}");
    }
}

/// Checks that each piece of code is refused with a message that holds the given words.
#[track_caller]
pub fn assert_refused(cases: &[(&str, &str)]) {
    for (code, words) in cases {
        let message = refusal(code).to_string();
        assert!(message.contains(words), "{code}\nwas refused with: {message}\nwhich lacks: {words}");
    }
}
