//! `:time`: an expression, again and again, beside a plain copy of as many bytes.

use std::mem::take;
use std::time::{Duration, Instant};

use super::undo::Reversal;
use super::{Event, Failure, Listener, Workspace};
use crate::backend::{self, Device};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::eval::{Interpreter, Value, show};
use crate::layout::Layout;
use crate::syntax;
use crate::syntax::ast::Statement;
use crate::tensor::{Context, Step, Tensor};
use crate::text;

const BUDGET: Duration = Duration::from_millis(500);
const RUNS: std::ops::RangeInclusive<usize> = 3..=10_000;

/// Seconds, in order.
struct Times(Vec<f64>);

/// What one evaluation moves.
struct Work {
    bytes: usize,
    device: Device,
    is_simulated: bool,
}

impl Times {
    /// Each result is dropped off the clock, as it would be later in a real program.
    fn of<T>(context: &mut Context, budget: Duration, mut work: impl FnMut(&mut Context) -> Result<T>) -> Result<Self> {
        let (started, mut seconds) = (Instant::now(), Vec::new());
        while seconds.len() < *RUNS.start() || (seconds.len() < *RUNS.end() && started.elapsed() < budget) {
            context.watch.check()?;
            let before = Instant::now();
            let _result = work(context)?;
            backend::synchronize(None)?;
            seconds.push(before.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        Ok(Self(seconds))
    }

    fn best(&self) -> f64 {
        self.0[0]
    }

    fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }
}

impl Workspace {
    /// Leaves the workspace as it was: bindings are dropped, and writes are taken back.
    pub(super) fn time(&mut self, code: &str, listener: &mut Listener) -> Result<(), Failure> {
        let (rng, transfers) = (self.context.rng.clone(), self.context.transfers.len());
        let timed = syntax::parse(code).and_then(|statements| self.measure(code, &statements, listener));
        self.context.notes.clear();
        self.context.transfers.truncate(transfers);
        Reversal::new(take(&mut self.context.journal), rng).restore(&mut self.scope, &mut self.context)?;
        let (work, times) = timed.map_err(|error| Failure::new(error, code, 0))?;
        let copy = times.as_ref().and_then(|_| plain_copy(&mut self.context.unaccounted(), &work));
        let text = match self.json {
            true => show::json(&mut self.context, &record(&work, times.as_ref(), copy.as_ref()))?,
            false => report(&work, times.as_ref(), copy.as_ref()),
        };
        (listener.hear)(Event::Text(text));
        Ok(())
    }

    fn measure(
        &mut self,
        code: &str,
        statements: &[Statement],
        listener: &mut Listener,
    ) -> Result<(Work, Option<Times>)> {
        let evaluate = |context: &mut Context| {
            let mut interpreter = Interpreter::new(&self.scope, context, code);
            let last = statements.iter().try_fold(None, |_, statement| interpreter.execute(statement))?;
            Ok(last.or_else(|| interpreter.changes.pop()?.1))
        };
        let context = &mut self.context;
        let (mark, transfers) = (Step::mark(), context.transfers.len());
        context.bytes_copied = 0;
        let work = evaluate(context).map(|value| Work::of(context, value.as_ref(), mark, transfers))?;
        take(&mut context.notes).into_iter().for_each(|note| listener.note(note));
        if work.is_simulated {
            return Ok((work, None));
        }
        // The first run has journalled what is overwritten, and the timed ones should not pay for that.
        let times = context.unjournalled(|context| Times::of(context, BUDGET, evaluate))?;
        Ok((work, Some(times)))
    }
}

impl Work {
    fn of(context: &Context, value: Option<&Value>, mark: u64, transfers: usize) -> Self {
        let written = context.journal.iter().map(|write| &write.place.base);
        let mut devices: Vec<_> = written.clone().map(Tensor::device).collect();
        let mut created = 0;
        value.unwrap_or(&Value::None).for_each_array(&mut |array| {
            devices.push(array.device());
            created += array.step().history_since(mark).iter().map(|step| step.bytes()).sum::<usize>();
        });
        let moved = context.transfers[transfers..].iter().flat_map(|transfer| [transfer.from, transfer.to]);
        let device = devices.first().copied().unwrap_or_default();
        let bytes = created.max(context.bytes_copied) + written.map(Tensor::nbytes).sum::<usize>();
        let is_simulated = devices.into_iter().chain(moved).any(Device::is_simulated);
        Self { bytes: if device == Device::Meta { 0 } else { bytes }, device, is_simulated }
    }
}

/// Absent if nothing moves, or if there is no room for one.
fn plain_copy(context: &mut Context, work: &Work) -> Option<Times> {
    let layout = Layout::contiguous(&[work.bytes]).ok().filter(|_| work.bytes > 0)?;
    let source = Tensor::full(context, work.device, DType::U8, layout, Scalar::Int(1)).ok()?;
    Times::of(context, BUDGET / 5, |context| source.duplicate(context, DType::U8)).ok()
}

fn record(work: &Work, times: Option<&Times>, copy: Option<&Times>) -> Value {
    Value::record([
        ("best_seconds", times.map(Times::best).into()),
        ("median_seconds", times.map(Times::median).into()),
        ("runs", times.map_or(1, |times| times.0.len()).into()),
        ("bytes", work.bytes.into()),
        ("copy_seconds", copy.map(Times::best).into()),
        ("simulated", work.is_simulated.into()),
    ])
}

fn report(work: &Work, times: Option<&Times>, copy: Option<&Times>) -> String {
    let bytes = text::bytes(work.bytes);
    let Some(times) = times else { return format!("{bytes} written; a simulated device reports no times") };
    let duration = |seconds| format!("{:.2?}", Duration::from_secs_f64(seconds));
    let speed = |times: &Times| format!("{:.2} GB/s", work.bytes as f64 / times.best() / 1e9);
    let timing =
        format!("best {}, median {}, {} runs", duration(times.best()), duration(times.median()), times.0.len());
    match copy {
        _ if work.bytes == 0 => format!("{timing}\nno bytes written"),
        None => format!("{timing}\n{bytes} written at {}", speed(times)),
        Some(copy) => format!(
            "{timing}\n{bytes} written at {}: {:.1}× the time of a plain copy ({}, {})",
            speed(times),
            times.best() / copy.best(),
            duration(copy.best()),
            speed(copy),
        ),
    }
}
