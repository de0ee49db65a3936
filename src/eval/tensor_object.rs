//! A tensor as a Python object: its identity, its base, and changes to its own layout.

use std::sync::Arc;

use super::cycles::Holder;
use super::heap::{Contents, Heap, Shared};
use super::{Array, Rules};
use crate::tensor::{Relation, Step, Tensor};

/// A reference to a tensor object.
///
/// `x.contiguous()` may hand back x itself, and still has a step to explain. So each reference has the
/// tensor as it was reached, and the object has only what a change in place has made of it since.
#[derive(Clone)]
pub struct TensorRef {
    reached: Arc<Array>,
    object: Shared<TensorObject>,
}

#[derive(Clone, Default)]
pub struct TensorObject {
    changed: Option<Arc<Array>>,
    /// The object that it is a view of, which is no view itself.
    base: Option<TensorRef>,
}

impl Holder for TensorObject {}

impl Contents for TensorObject {
    type Edit = Self;

    fn apply(&mut self, edit: Self) -> Self {
        std::mem::replace(self, edit)
    }

    fn visit_edit(edit: &Self, visit: &mut dyn FnMut(&super::Value)) {
        edit.changed.iter().for_each(|array| visit(&Array::clone(array).into()));
    }
}

impl TensorRef {
    pub fn new(array: Array) -> Self {
        Self { reached: Arc::new(array), object: Shared::new(TensorObject::default()) }
    }

    /// The tensor as it is now.
    pub fn get(&self) -> Arc<Array> {
        self.object.with(|object| {
            let is_newer = |changed: &&Arc<Array>| changed.step().id > self.reached.step().id;
            Arc::clone(object.changed.as_ref().filter(is_newer).unwrap_or(&self.reached))
        })
    }

    pub fn rules(&self) -> Rules {
        self.reached.rules
    }

    pub fn id(&self) -> u64 {
        self.object.id()
    }

    pub fn version(&self) -> u64 {
        self.object.version()
    }

    pub fn base(&self) -> Option<Self> {
        self.object.with(|object| object.base.clone())
    }

    /// The same object with another account of how it came to be.
    pub fn retold(mut self, retell: impl FnOnce(&mut Tensor)) -> Self {
        self.reached = self.get();
        retell(&mut Arc::make_mut(&mut self.reached).tensor);
        self
    }

    /// Gives the object another tensor, made by a new step, as `x.t_()` and `x.data = y` do.
    pub fn replace(&self, heap: &Heap, tensor: Tensor) {
        let old = self.get();
        let base = self.base().filter(|_| tensor.shares_storage(&old));
        self.object.edit(heap, TensorObject { changed: Some(Arc::new(Array { tensor, rules: old.rules })), base });
    }

    /// Relates what an operation made since `mark` to the input whose storage it shares, if any does.
    pub fn related_to<'a>(self, inputs: impl IntoIterator<Item = &'a Self>, mark: u64) -> Self {
        let step = self.reached.step();
        let source = step.lineage().map(|step| step.id).find(|&id| id < mark);
        let input = source.and_then(|source| inputs.into_iter().find(|input| input.get().step().id == source));
        let Some(input) = input.filter(|input| input.id() != self.id()) else { return self };
        let relation = Step::relation_of(step.lineage().take_while(|step| step.id >= mark));
        let object = match (relation, input.reached.rules, self.reached.rules) {
            // PyTorch does not count a tensor over NumPy's memory as a view.
            (Relation::Detached, ..) | (_, Rules::NumPy, Rules::Torch) => self.object,
            (Relation::Itself, from, to) if from == to => input.object.clone(),
            _ => Shared::new(TensorObject { changed: None, base: Some(input.base().unwrap_or_else(|| input.clone())) }),
        };
        Self { reached: self.reached, object }
    }
}
