//! `:time`: an expression, again and again, beside a plain copy of as many bytes.

use std::time::{Duration, Instant};

use super::attempt::{Attempt, attempt};
use super::{Event, Failure, Listener, Workspace};
use crate::backend::{self, Device};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::eval::{Interpreter, Runtime, Value, show};
use crate::layout::Layout;
use crate::syntax;
use crate::syntax::ast::Statement;
use crate::tensor::{Context, Tensor, Transaction};
use crate::text;

const BUDGET: Duration = Duration::from_millis(500);
const RUNS: std::ops::RangeInclusive<usize> = 3..=10_000;

/// Seconds, in order.
struct Times(Vec<f64>);

/// What one evaluation moves.
struct Work {
    read: usize,
    written: usize,
    device: Device,
    is_simulated: bool,
}

impl Times {
    /// Each result is dropped off the clock, as it would be later in a real program.
    fn of<T>(context: &mut Context, budget: Duration, mut work: impl FnMut(&mut Context) -> Result<T>) -> Result<Self> {
        let (started, mut seconds) = (Instant::now(), Vec::new());
        while seconds.len() < *RUNS.start() || (seconds.len() < *RUNS.end() && started.elapsed() < budget) {
            context.task.check()?;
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
        let statements = syntax::parse(code).map_err(|error| Failure::new(error, code, 0))?;
        let Attempt { result: timed, record, .. } =
            attempt(&self.scope, &self.heap, &mut self.context, &|_| {}, |context, runtime| {
                measure(context, runtime, code, &statements, listener)
            });
        record.roll_back(&mut self.context)?;
        self.context.transaction = Transaction::default();
        let (work, times) = timed.map_err(|error| Failure::new(error, code, 0))?;
        let copy = times.as_ref().and_then(|_| plain_copy(&mut self.context.unaccounted(), &work));
        let text = match self.json {
            true => show::json(&mut self.context, &as_record(&work, times.as_ref(), copy.as_ref()))?,
            false => report(&work, times.as_ref(), copy.as_ref()),
        };
        (listener.on_event)(Event::Text(text));
        Ok(())
    }
}

fn measure(
    context: &mut Context,
    runtime: &Runtime,
    code: &str,
    statements: &[Statement],
    listener: &mut Listener,
) -> Result<(Work, Option<Times>)> {
    let source = code.into();
    let evaluate = |context: &mut Context| {
        let mut interpreter = Interpreter::new(context, runtime, &source);
        let last =
            statements.iter().try_fold(None, |_, statement| interpreter.execute(statement).map(|done| done.value))?;
        let mut changes = runtime.take_changes();
        Ok(last.or_else(|| changes.pop()?.1))
    };
    let transfers = context.state.transfers.len();
    context.transaction.journal.room = usize::MAX;
    let work = evaluate(context).map(|value| Work::of(context, value.as_ref(), transfers))?;
    context.take_notes().into_iter().for_each(|note| listener.note(note));
    if work.is_simulated {
        return Ok((work, None));
    }
    // The timed runs should pay for no backup and no screen, and keep no result alive.
    context.back_up_written_storages()?;
    let has_screen = std::mem::take(&mut context.state.has_screen);
    let times = Times::of(context, BUDGET, |context| {
        context.transaction.count_afresh();
        evaluate(context)
    });
    context.state.has_screen = has_screen;
    Ok((work, Some(times?)))
}

impl Work {
    fn of(context: &Context, value: Option<&Value>, transfers: usize) -> Self {
        let Transaction { journal, mark, .. } = &context.transaction;
        let mut devices: Vec<_> = journal.writes.iter().map(|write| write.base.device()).collect();
        let (mut created, mut read) = (0, journal.bytes_read);
        value.unwrap_or(&Value::None).for_each_array(&mut |array| {
            devices.push(array.device());
            for step in array.step().history_since(*mark) {
                created = step.bytes().saturating_add(created);
                read = step.bytes_read().saturating_add(read);
            }
        });
        let moved = context.state.transfers[transfers..].iter().flat_map(|transfer| [transfer.from, transfer.to]);
        let device = devices.first().copied().unwrap_or_default();
        let written = created.max(context.transaction.bytes_copied).saturating_add(journal.bytes_written);
        let is_simulated = devices.into_iter().chain(moved).any(Device::is_simulated);
        let (read, written) = if device == Device::Meta { (0, 0) } else { (read, written) };
        Self { read, written, device, is_simulated }
    }

    /// The bytes that a speed is reckoned in: each byte of a copy counts once, and so does each of a sum.
    fn size(&self) -> usize {
        self.read.max(self.written)
    }
}

/// Absent if nothing moves, or if there is no room for one.
fn plain_copy(context: &mut Context, work: &Work) -> Option<Times> {
    let layout = Layout::contiguous(&[work.size()]).ok().filter(|_| work.size() > 0)?;
    let source = Tensor::full(context, work.device, DType::U8, layout, Scalar::Int(1)).ok()?;
    Times::of(context, BUDGET / 5, |context| source.duplicate(context, DType::U8)).ok()
}

fn as_record(work: &Work, times: Option<&Times>, copy: Option<&Times>) -> Value {
    Value::record([
        ("best_seconds", times.map(Times::best).into()),
        ("median_seconds", times.map(Times::median).into()),
        ("runs", times.map_or(1, |times| times.0.len()).into()),
        ("bytes", work.written.into()),
        ("bytes_read", work.read.into()),
        ("copy_seconds", copy.map(Times::best).into()),
        ("simulated", work.is_simulated.into()),
    ])
}

fn report(work: &Work, times: Option<&Times>, copy: Option<&Times>) -> String {
    let moved = format!("{} read, {} written", text::bytes(work.read), text::bytes(work.written));
    let Some(times) = times else { return format!("{moved}; a simulated device reports no times") };
    let duration = |seconds| format!("{:.2?}", Duration::from_secs_f64(seconds));
    let speed = |times: &Times| format!("{:.2} GB/s", work.size() as f64 / times.best() / 1e9);
    let timing =
        format!("best {}, median {}, {} runs", duration(times.best()), duration(times.median()), times.0.len());
    match copy {
        _ if work.size() == 0 => format!("{timing}\nno bytes written"),
        None => format!("{timing}\n{moved}: {}", speed(times)),
        Some(copy) => format!(
            "{timing}\n{moved}: {}\n{:.1}× the time of a plain copy of {} ({}, {})",
            speed(times),
            times.best() / copy.best(),
            text::bytes(work.size()),
            duration(copy.best()),
            speed(copy),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_read_count_each_element_once_and_only_if_it_is_used() {
        let mut context = Context::default();
        let x = Tensor::zeros(&mut context, Device::Cpu, DType::F32, &Layout::contiguous(&[4, 6]).unwrap()).unwrap();
        let repeated = x.broadcast_to(&[5, 4, 6]).unwrap();
        assert_eq!((x.step().bytes_read(), repeated.step().bytes_read()), (0, 0));
        assert_eq!(repeated.contiguous().unwrap().step().bytes_read(), 96);
        assert_eq!(x.narrow(1, 0, 2).unwrap().duplicate(&mut context, DType::U8).unwrap().step().bytes_read(), 32);
    }

    #[test]
    fn the_speed_of_a_reduction_is_that_of_its_reading() {
        let work = Work { read: 4_000_000, written: 4, device: Device::Cpu, is_simulated: false };
        let report = report(&work, Some(&Times(vec![0.001])), Some(&Times(vec![0.002])));
        assert!(report.contains("4 B written: 4.00 GB/s\n0.5× the time of a plain copy"), "{report}");
    }
}
