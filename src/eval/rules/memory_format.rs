//! The layout of a copy: PyTorch's `memory_format=` and NumPy's `order=`.

use itertools::Itertools;

use super::Rules;
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::convert::FromValue;
use crate::layout::{Layout, channels_last, column_major, row_major};
use crate::tensor::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryFormat {
    /// `contiguous_format`, or `"C"`.
    RowMajor,
    /// `"F"`.
    ColumnMajor,
    /// `channels_last` for rank 4, and `channels_last_3d` for rank 5.
    ChannelsLast { rank: usize },
    /// `preserve_format`, or `"K"`: as close to the input as a layout without gaps can be.
    Preserve,
    /// `"A"`: column-major if only that describes the input, or else row-major.
    Any,
}

impl FromValue for MemoryFormat {
    fn from_value(value: &Value, _: &mut Context, _: Rules) -> Result<Self> {
        let name = match value {
            Value::Symbol(name) => name,
            Value::Str(name) => &**name,
            _ => value.type_name(),
        };
        Ok(match name {
            "contiguous_format" | "C" | "c" => Self::RowMajor,
            "F" | "f" => Self::ColumnMajor,
            "channels_last" => Self::ChannelsLast { rank: 4 },
            "channels_last_3d" => Self::ChannelsLast { rank: 5 },
            "preserve_format" | "K" | "k" => Self::Preserve,
            "A" | "a" => Self::Any,
            _ => {
                return Err(error!("expected a memory format, not {name}").with_fix(
                    "PyTorch has contiguous_format, channels_last and preserve_format; NumPy has \"C\", \"F\", \"A\" and \"K\"",
                ));
            }
        })
    }
}

impl MemoryFormat {
    /// The order of the axes, outermost first, where there is no input to follow.
    pub fn order(self, rank: usize) -> Result<Vec<usize>> {
        match self {
            Self::RowMajor => Ok(row_major(rank)),
            Self::ColumnMajor => Ok(column_major(rank)),
            Self::ChannelsLast { rank: needed } if needed == rank => Ok(channels_last(rank)),
            Self::ChannelsLast { rank: needed } => {
                let axes = if needed == 4 { "NCHW" } else { "NCDHW" };
                bail!("this memory format is for {needed} axes ({axes}), not {rank}")
            }
            Self::Preserve | Self::Any => bail!("this order follows an input, and is no choice here"),
        }
    }

    /// The format that PyTorch takes a layout to have: channels last if its strides rise that
    /// way, with or without gaps, and row-major whatever else they do.
    pub fn suggested_by(layout: &Layout) -> Self {
        let (rank, shape, strides) = (layout.rank(), layout.shape(), layout.strides());
        if !matches!(rank, 4 | 5) || strides[1] == 0 || layout.count() == 0 {
            return Self::RowMajor;
        }
        let mut least = 0;
        for axis in channels_last(rank).into_iter().rev() {
            if strides[axis] < least || (axis == 0 && least == strides[1]) {
                return Self::RowMajor;
            }
            least = strides[axis] * shape[axis] as isize;
        }
        Self::ChannelsLast { rank }
    }

    /// What `Any` means for this input.
    pub fn settled_for(self, input: &Layout) -> Self {
        match self {
            Self::Any if !input.is_contiguous() && input.is_column_major() => Self::ColumnMajor,
            Self::Any => Self::RowMajor,
            settled => settled,
        }
    }
}

impl Rules {
    /// The layout of a copy of `input`.
    pub fn copy_layout(self, input: &Layout, format: MemoryFormat) -> Result<Layout> {
        let order = match (format.settled_for(input), self) {
            (MemoryFormat::Preserve, Self::Torch) if input.is_dense() => {
                return Layout::new(input.shape(), input.strides(), 0);
            }
            (MemoryFormat::Preserve, Self::Torch) => self.result_order(std::slice::from_ref(input)),
            (MemoryFormat::Preserve, _) if input.is_contiguous() => row_major(input.rank()),
            (MemoryFormat::Preserve, _) if input.is_column_major() => column_major(input.rank()),
            (MemoryFormat::Preserve, _) => input.memory_order(),
            (format, _) => format.order(input.rank())?,
        };
        Layout::dense(input.shape(), &order)
    }

    /// The order of a concatenation of `rank` axes. PyTorch keeps a format that all inputs have.
    /// NumPy moves an axis outward where every input in which both axes are longer than 1 has it there.
    pub fn joined_order(self, inputs: &[&Layout], rank: usize) -> Result<Vec<usize>> {
        if self == Self::Torch {
            let shared = inputs.iter().map(|input| MemoryFormat::suggested_by(input)).all_equal_value();
            return shared.unwrap_or(MemoryFormat::RowMajor).order(rank);
        }
        let belongs_outside = |axis: usize, other: usize| {
            let voters = inputs.iter().filter(|input| input.shape()[axis] != 1 && input.shape()[other] != 1);
            voters
                .map(|input| input.strides()[axis].abs() > input.strides()[other].abs())
                .reduce(|all, vote| all && vote)
        };
        let mut order = row_major(rank);
        for start in 1..rank {
            let votes =
                (0..start).rev().filter_map(|place| Some((place, belongs_outside(order[start], order[place])?)));
            let place = votes.take_while(|&(_, moves)| moves).last().map_or(start, |(place, _)| place);
            order[place..=start].rotate_right(1);
        }
        Ok(order)
    }
}
