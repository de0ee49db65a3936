//! An error keeps the tensors that its operation was given, so that the explorer can show them.

use super::{Array, Value};
use crate::error::Error;

/// The most tensors that an error keeps alive.
const MAX_OPERANDS: usize = 64;

impl Error {
    /// Keeps the tensors among `given`, and those in its lists and tuples.
    pub(super) fn refusing<'a>(self, given: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut operands: Vec<Array> = Vec::new();
        for parts in given.into_iter().map(Value::parts) {
            let arrays = parts.iter().filter_map(Value::as_array).take(MAX_OPERANDS - operands.len());
            operands.extend(arrays.map(|array| (*array).clone()));
        }
        self.with_operands(operands)
    }
}
