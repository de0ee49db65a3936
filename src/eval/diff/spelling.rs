//! An explanation as two expressions that the user's own library would run.

use std::ops::Range;

use itertools::Itertools;

use super::Worded;
use crate::backend::{Binary, Device};
use crate::dtype::DType;
use crate::eval::{Rules, show};
use crate::inspect::diff::{Explanation, Motion, Move, Operation, Progression, Reading, Rounding, progressions};
use crate::text;

impl Worded<'_> {
    pub fn fix(self, explanation: &Explanation) -> String {
        let Explanation { reading, moves, scale, .. } = explanation;
        let mut b = Expression { text: "b".into(), shape: self.diff.b.shape().to_vec(), rules: self.b_rules };
        b.read(*reading, self.diff.b.layout().is_contiguous());
        moves.iter().for_each(|step| b.rearrange(step));
        if let Some(last) = moves.last() {
            b.reshape(&last.to);
        }
        let Some(scale) = scale else { return b.text };
        if scale.dtype != reading.dtype {
            b.cast(scale.dtype);
        }
        let trailing = scale.axis.map_or(0, |axis| b.shape.len() - axis - 1);
        let by_channel = |list: String| {
            let dtype = b.dtype(scale.dtype.real());
            let tensor = match (self.b_rules, scale.dtype.real(), self.diff.b.device()) {
                (Rules::NumPy, ..) => format!("np.array({list}, {dtype})"),
                (_, DType::F32, Device::Cpu) => format!("torch.tensor({list})"),
                _ => format!("torch.tensor({list}, dtype={dtype}, device=b.device)"),
            };
            if trailing == 0 { tensor } else { format!("{tensor}[:{}]", ", None".repeat(trailing)) }
        };
        arithmetic(b.text.clone(), scale.steps.iter().cloned(), by_channel)
    }

    pub fn matches(self, explanation: &Explanation) -> String {
        let shape = self.diff.a.shape();
        let mut a = Expression { text: "a".into(), shape: shape.to_vec(), rules: self.a_rules };
        if let Some([rows, row @ ..]) = explanation.moves.last().map(|last| &last.to[..]).filter(|&kept| kept != shape)
        {
            if row != &shape[1..] {
                a.then(format!(".reshape(-1, {})", row.iter().join(", ")));
            }
            a.then(format!("[:{rows}]"));
        }
        match explanation.rounding {
            Some(Rounding::To(dtype)) => a.cast(dtype),
            Some(Rounding::Truncated) => {
                a.view(DType::I32);
                a.text = format!("({} & {})", a.text, Rounding::UPPER_HALF);
                a.view(DType::F32);
            }
            None => {}
        }
        a.text
    }
}

/// `operand` after each operation, in turn. `by_channel` makes an operand of a list of constants.
pub fn arithmetic(
    operand: String,
    steps: impl Iterator<Item = Operation>,
    by_channel: impl Fn(String) -> String,
) -> String {
    let then = |(so_far, is_sum): (String, bool), (op, constants): Operation| {
        let mut numbers =
            constants.iter().map(|&constant| show::float(constant + 0.0).trim_end_matches(".0").to_owned());
        let number = if constants.len() > 1 { by_channel(text::list(numbers)) } else { numbers.join("") };
        let factor = if is_sum { format!("({so_far})") } else { so_far.clone() };
        match op {
            Binary::Add => (format!("{so_far} + {number}"), true),
            Binary::Sub => (format!("{so_far} - {number}"), true),
            _ if constants == [-1.0] => (format!("-{factor}"), false),
            Binary::Mul => (format!("{factor} * {number}"), false),
            _ => (format!("{factor} / {number}"), false),
        }
    };
    steps.fold((operand, false), then).0
}

/// The two axes that an order exchanges, if it does no more.
pub fn swapped_axes(order: &[usize]) -> Option<(usize, usize)> {
    order.iter().enumerate().positions(|(place, &axis)| place != axis).collect_tuple()
}

struct Expression {
    text: String,
    shape: Vec<usize>,
    rules: Rules,
}

impl Expression {
    fn then(&mut self, suffix: impl AsRef<str>) {
        self.text.push_str(suffix.as_ref());
    }

    /// A method in PyTorch, and a function in NumPy.
    fn call(&mut self, name: &str, arguments: &str) {
        self.text = match self.rules {
            Rules::Torch => format!("{}.{name}({arguments})", self.text),
            Rules::NumPy => format!("np.{name}({}, {arguments})", self.text),
        };
    }

    fn dtype(&self, dtype: DType) -> String {
        match self.rules {
            Rules::Torch => format!("torch.{dtype}"),
            Rules::NumPy if dtype.typestr().contains('V') => format!("\"{dtype}\""),
            Rules::NumPy => format!("np.{dtype}"),
        }
    }

    fn cast(&mut self, dtype: DType) {
        self.then(match (self.rules, dtype) {
            (Rules::NumPy, _) => format!(".astype({})", self.dtype(dtype)),
            (_, DType::F16) => ".half()".into(),
            (_, DType::BF16) => ".bfloat16()".into(),
            (_, DType::F32) => ".float()".into(),
            (_, DType::F64) => ".double()".into(),
            _ => format!(".to({})", self.dtype(dtype)),
        });
    }

    fn view(&mut self, dtype: DType) {
        self.then(format!(".view({})", self.dtype(dtype)));
    }

    fn reshape(&mut self, shape: &[usize]) {
        match shape {
            _ if shape == self.shape => {}
            [] => self.then(".reshape(())"),
            [_] => self.then(".reshape(-1)"),
            _ => self.then(format!(".reshape({})", shape.iter().join(", "))),
        }
        self.shape = shape.to_vec();
    }

    fn read(&mut self, reading: Reading, is_contiguous: bool) {
        let shape = reading.shape(&self.shape);
        if reading.mistaken != reading.stored {
            self.cast(reading.mistaken);
        }
        if reading.dtype.size() != reading.mistaken.size() && !is_contiguous {
            self.then(self.rules.either(".contiguous()", ".copy()"));
        }
        if reading.flattens(&self.shape) {
            self.then(".reshape(-1)");
        }
        if reading.dtype != reading.mistaken {
            self.view(reading.dtype);
        }
        if reading.swapped {
            self.then(".byteswap()");
        }
        self.shape = shape;
    }

    fn rearrange(&mut self, step: &Move) {
        let several = |items: Vec<String>| if items.len() == 1 { items.concat() } else { text::tuple(&items) };
        if !matches!(step.motion, Motion::Unpad { .. }) {
            self.reshape(&step.on);
        }
        match &step.motion {
            Motion::Permute(order) => self.permute(order),
            Motion::Flip(axes) => self.call("flip", &several(axes.iter().map(usize::to_string).collect())),
            Motion::Roll(shifts) => {
                let (axes, shifts) = shifts.iter().map(|(axis, shift)| (axis.to_string(), shift.to_string())).unzip();
                self.call("roll", &format!("{}, {}", several(shifts), several(axes)));
            }
            Motion::Crop(ranges) => self.crop(ranges),
            Motion::Take(axis, indices) => self.take(*axis, indices),
            &Motion::Unpad { row, pitch } => self.unpad(row, pitch, &step.to),
        }
    }

    fn crop(&mut self, ranges: &[Range<usize>]) {
        let bound = |at: usize, end: usize| if at == end { String::new() } else { at.to_string() };
        let slice =
            |(kept, &size): (&Range<usize>, &usize)| format!("{}:{}", bound(kept.start, 0), bound(kept.end, size));
        let slices = ranges.iter().zip(&self.shape).map(slice).join(", ");
        self.then(format!("[{}]", slices.trim_end_matches(", :")));
        self.shape = ranges.iter().map(Range::len).collect();
    }

    fn take(&mut self, axis: usize, indices: &[usize]) {
        let term = |Progression { start, step, count }| match (count, step) {
            (1, _) => start.to_string(),
            (_, 1) => format!("*range({start}, {})", start + count),
            _ => format!("*range({start}, {}, {step})", start + (count - 1) * step + 1),
        };
        self.then(format!("[{}{}]", ":, ".repeat(axis), text::list(progressions(indices).into_iter().map(term))));
        self.shape[axis] = indices.len();
    }

    fn permute(&mut self, order: &[usize]) {
        match swapped_axes(order) {
            Some((one, other)) => self.then(format!(".swapaxes({one}, {other})")),
            None if order.is_sorted() => {}
            None => self.then(format!(".{}({})", self.rules.either("permute", "transpose"), order.iter().join(", "))),
        }
        self.shape = order.iter().map(|&axis| self.shape[axis]).collect();
    }

    fn unpad(&mut self, row: usize, pitch: usize, to: &[usize]) {
        let (available, rows) = (self.shape.iter().product::<usize>(), to.iter().product::<usize>() / row);
        let longer = self.shape.iter().zip(to).positions(|(own, wanted)| own != wanted).exactly_one().ok();
        let is_cropped =
            |&axis: &usize| self.shape.len() == to.len() && self.shape[axis..].iter().product::<usize>() == pitch;
        if let Some(axis) = longer.filter(is_cropped).filter(|_| available == rows * pitch) {
            self.then(format!("[{}:{}]", ":, ".repeat(axis), to[axis]));
            self.shape = to.to_vec();
            return;
        }
        if available != rows * pitch {
            self.reshape(&[available]);
        }
        if available < rows * pitch {
            self.text = match self.rules {
                Rules::Torch => format!("{}.unfold(0, {row}, {pitch})", self.text),
                Rules::NumPy => format!("np.lib.stride_tricks.sliding_window_view({}, {row})[::{pitch}]", self.text),
            };
        } else {
            if available > rows * pitch {
                self.then(format!("[:{}]", rows * pitch));
            }
            self.reshape(&[rows, pitch]);
            self.then(format!("[:, :{row}]"));
        }
        self.shape = vec![rows, row];
    }
}
