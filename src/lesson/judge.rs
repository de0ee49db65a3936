//! Marking one answer, by running it and the solution side by side.
//!
//! An answer must follow from the given tensors. Its history cannot tell: `0 * x + tensor([…])`
//! descends from x, and a buffer filled by `copy_` does not. So an answer that gives the right
//! values is run once more, on other values, and has to agree with the solution there too.

use itertools::Itertools;

use super::compare::{Attempt, Comparison};
use super::slips::{self, Slip};
use super::{Aspect, Lesson, Question, Task, guess, run_spans, spelling};
use crate::backend::Device;
use crate::dtype::Scalar;
use crate::error::{ErrorKind, Result, error};
use crate::tensor::{Context, Mode, Step, Tensor};
use crate::workspace::{Failure, Workspace};

/// A larger storage keeps its values: nobody spells out that much.
const MOST_VARIED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    /// What is wrong, as a clause.
    Wrong(String),
}

/// The values that the given tensors hold for one run.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    AsWritten,
    /// Each element takes its neighbour's value, plus this.
    Varied(u8),
}

struct Judge<'a> {
    lesson: &'a Lesson,
    page: usize,
    question: &'a Question,
    model: &'a Workspace,
}

impl Lesson {
    /// Marks the code or the guess in `answer`, in fresh copies of `model`. It fails only where the
    /// lesson itself does, or when interrupted.
    pub fn judge(&self, page: usize, answer: &str, model: &Workspace) -> Result<Verdict, Failure> {
        let judge = self.judge_of(page, model)?;
        let (wanted, solved) = judge.solve(Values::AsWritten)?;
        Ok(match judge.question.task {
            Task::Predict => guess::mark(answer, &judge.question.name, &wanted.value, &judge.slips(&wanted, &solved)),
            Task::Exercise => judge.fault(answer, &wanted)?.map_or(Verdict::Right, Verdict::Wrong),
        })
    }

    /// What the solution on `page` gives.
    pub(super) fn solution_value(&self, page: usize, model: &Workspace) -> Result<crate::eval::Value, Failure> {
        Ok(self.judge_of(page, model)?.solve(Values::AsWritten)?.0.value)
    }

    fn judge_of<'a>(&'a self, page: usize, model: &'a Workspace) -> Result<Judge<'a>> {
        let question = self.pages[page].question.as_ref().ok_or_else(|| error!("this page asks no question"))?;
        Ok(Judge { lesson: self, page, question, model })
    }
}

impl Judge<'_> {
    /// The author's own come first.
    fn slips(&self, wanted: &Attempt, solved: &Workspace) -> Vec<Slip> {
        let own = self.question.mistakes.iter().filter_map(|mistake| {
            Some(Slip { answer: spelling::read(&mistake.answer, &wanted.value)?, diagnosis: mistake.diagnosis.clone() })
        });
        let last = self.question.solution.last().map_or("", |span| &self.lesson.source[span.clone()]);
        own.chain(slips::foresee(last, solved)).collect()
    }

    /// What the author says to an answer that gives what `got` does.
    fn diagnosis(&self, got: &Attempt) -> Result<Option<String>, Failure> {
        for mistake in &self.question.mistakes {
            let Ok((wanted, _)) = self.attempt(Values::AsWritten, &mistake.answer)? else { continue };
            let comparison = Comparison { question: self.question, wanted: &wanted, got, task: &self.model.task() };
            if comparison.content()?.is_none() && comparison.placement().is_none() {
                return Ok(Some(mistake.diagnosis.clone()));
            }
        }
        Ok(None)
    }

    fn fault(&self, answer: &str, wanted: &Attempt) -> Result<Option<String>, Failure> {
        let (got, mut workspace) = match self.attempt(Values::AsWritten, answer)? {
            Ok(done) => done,
            Err(fault) => return Ok(Some(fault)),
        };
        let comparison = Comparison { question: self.question, wanted, got: &got, task: &self.model.task() };
        if let Some(fault) = comparison.content()? {
            return Ok(self.diagnosis(&got)?.or(Some(fault)));
        }
        if self.is_spelled_out(answer)? {
            return Ok(Some("right values, but they do not follow from the given tensors: work from those".into()));
        }
        if let Some(fault) = comparison.placement() {
            return Ok(self.diagnosis(&got)?.or(Some(fault)));
        }
        if let Some(fault) = comparison.damage()? {
            return Ok(Some(fault));
        }
        let checked = run_spans(&mut workspace, &self.lesson.source, &self.question.checks, &mut drop);
        Ok(complaint(checked)?.map(|message| message.trim_start_matches("assertion failed: ").to_owned()))
    }

    fn is_spelled_out(&self, answer: &str) -> Result<bool, Failure> {
        if self.question.ignored.contains(&Aspect::Values) {
            return Ok(false);
        }
        // Adding 1 may push a given index out of range, and then moving the values has to do.
        let mut variations = [Values::Varied(1), Values::Varied(0)].into_iter();
        let Some((values, wanted)) = variations.find_map(|values| Some((values, self.solve(values).ok()?.0))) else {
            return Ok(false);
        };
        let Ok((got, _)) = self.attempt(values, answer)? else { return Ok(true) };
        let comparison = Comparison { question: self.question, wanted: &wanted, got: &got, task: &self.model.task() };
        Ok(comparison.content()?.is_some())
    }

    fn solve(&self, values: Values) -> Result<(Attempt, Workspace), Failure> {
        let (mut workspace, mut outcome) = self.start(values)?;
        run_spans(&mut workspace, &self.lesson.source, &self.question.solution, &mut drop)?;
        outcome.value = workspace.get(&self.question.name).cloned().into();
        Ok((outcome, workspace))
    }

    /// What the answer leaves, or else why it leaves nothing.
    fn attempt(&self, values: Values, answer: &str) -> Result<Result<(Attempt, Workspace), String>, Failure> {
        let (mut workspace, outcome) = self.start(values)?;
        if let Some(message) = complaint(workspace.run(answer, &mut drop))? {
            return Ok(Err(format!("it fails: {message}")));
        }
        Ok(match workspace.get(&self.question.name).cloned() {
            Some(value) => Ok((Attempt { value, ..outcome }, workspace)),
            None => Err(format!("nothing is named `{}`", self.question.name)),
        })
    }

    /// The workspace in which the question is asked. What runs in it from there on writes no files.
    fn start(&self, values: Values) -> Result<(Workspace, Attempt), Failure> {
        let mut workspace = self.model.fresh()?;
        run_spans(&mut workspace, &self.lesson.source, self.lesson.statements_up_to(self.page), &mut drop)?;
        workspace.context_mut().mode = Mode::Grade;
        let mut givens = Vec::new();
        for (name, value) in workspace.bindings() {
            value.for_each_array(&mut |array| givens.push((name.to_owned(), array.tensor.clone())));
        }
        if let Values::Varied(added) = values {
            let memories = givens.iter().map(|(_, tensor)| tensor).unique_by(|tensor| tensor.storage().id());
            memories.into_iter().try_for_each(|tensor| vary(tensor, added))?;
        }
        Ok((workspace, Attempt { value: ().into(), givens, mark: Step::mark() }))
    }
}

/// The message of a failure that is the answer's fault.
fn complaint(ran: Result<(), Failure>) -> Result<Option<String>, Failure> {
    match ran {
        Err(failure) if failure.error.kind() == ErrorKind::Interrupted => Err(failure),
        ran => Ok(ran.err().map(|failure| failure.error.message().to_owned())),
    }
}

/// Gives every element in the storage of `tensor` another value.
fn vary(tensor: &Tensor, added: u8) -> Result<()> {
    if !tensor.has_data() || tensor.storage().len() > MOST_VARIED_BYTES {
        return Ok(());
    }
    let mut context = Context::default();
    let memory = tensor.whole_storage(tensor.dtype())?.into_writable();
    let old = memory.values(&context.task)?;
    let new = Tensor::generate(&mut context, Device::Cpu, memory.dtype(), memory.shape(), |_, nth| {
        Ok(match old[(nth + 1) % old.len()] {
            Scalar::Bool(value) => Scalar::Bool(value ^ (added > 0 && nth == 0)),
            Scalar::Int(value) => Scalar::Int(value + i128::from(added)),
            Scalar::Float(value) => Scalar::Float(value + f64::from(added)),
            Scalar::Complex(value) => Scalar::Complex(value + f64::from(added)),
        })
    })?;
    let version = memory.storage().version();
    memory.write(&mut context, &new)?;
    // A mirror must not take this for a write by the lesson.
    memory.storage().restore_version(version);
    Ok(())
}
