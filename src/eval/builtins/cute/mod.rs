//! The module `cute`: nested layouts and swizzles as values, spelled as in NVIDIA's CuTe DSL.

pub mod access;
pub mod algebra;
pub mod construct;
pub mod threads;

use itertools::Itertools;

use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::eval::call::{Arguments, Call, Site};
use crate::eval::convert::FromValue;
use crate::eval::{Array, Object, Rules, Value};
use crate::layout::nested::{ComposedLayout, MAX_NODES, NestedLayout, Role, Swizzle, Tree};
use crate::tensor::{Context, Record, StepKind, Tensor};

/// What a layout's elements count as, where their size matters and none is given.
const DEFAULT_DTYPE: DType = DType::F32;

pub struct LayoutValue {
    pub layout: ComposedLayout,
    /// The same without data, which carries the layout's history and is what gets drawn.
    pub tensor: Tensor,
}

struct SwizzleValue(Swizzle);

impl LayoutValue {
    /// The result of a step, whose source is `input` if that is a layout or a tensor.
    fn made(layout: ComposedLayout, role: Role, record: Record, input: &Value) -> Result<Value> {
        let source = input.shown_as();
        let sources = Vec::from_iter(source.as_ref().map(|source| &source.tensor));
        Ok(Value::object(Self {
            tensor: Tensor::of_layout(layout.clone(), role, DEFAULT_DTYPE, record, &sources)?,
            layout,
        }))
    }

    /// A layout that `op` has no more to say about than what it is.
    fn described(layout: impl Into<ComposedLayout>, op: &str) -> Result<Value> {
        Self::described_from(layout.into(), op, &Value::None)
    }

    fn described_from(layout: ComposedLayout, op: &str, input: &Value) -> Result<Value> {
        let record = Record::new(StepKind::Compute, op, summary(&layout)?);
        Self::made(layout, Role::Layout, record, input)
    }

    /// The modes that a coordinate's `None`s keep. As in CuTe, only a swizzled layout remembers where they start.
    fn sliced(&self, coordinate: &Tree<Option<usize>>) -> Result<Value> {
        let (offset, kept) = self.layout.layout.slice(coordinate)?;
        let offset = if self.layout.as_plain().is_some() { 0 } else { self.layout.offset + offset };
        let layout =
            if matches!(coordinate, Tree::Leaf(_)) { self.layout.layout.clone() } else { NestedLayout::tuple(kept)? };
        Self::described(ComposedLayout::new(self.layout.swizzle, offset, layout)?, "slice")
    }
}

impl Object for LayoutValue {
    fn type_name(&self) -> &'static str {
        "Layout"
    }

    fn describe(&self) -> String {
        self.layout.to_string()
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let ComposedLayout { swizzle, offset, layout } = &self.layout;
        let mut fields = vec![("shape", layout.shape().into()), ("stride", layout.stride().into())];
        if let Some(swizzle) = swizzle {
            fields.extend([("inner", Value::object(SwizzleValue(*swizzle))), ("offset", (*offset).into())]);
            fields.extend(Self::described(layout.clone(), "outer").ok().map(|outer| ("outer", outer)));
        }
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn items(&self) -> Option<Vec<Value>> {
        let mode = |mode| Self::described(self.layout.over(mode)?, "mode");
        self.layout.layout.modes().into_iter().map(mode).try_collect().ok()
    }

    fn equals(&self, other: &Value) -> bool {
        other.as_object::<Self>().is_some_and(|other| other.layout == self.layout)
    }

    fn shown_as(&self) -> Option<Array> {
        Some(Rules::Torch.array(self.tensor.clone()))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, site: &mut Site, arguments: Arguments) -> Result<Value> {
        if arguments.positional.is_empty() || !arguments.keywords.is_empty() {
            bail!("a layout is called with an index or a coordinate: L(5), L((1, 2))");
        }
        let given = arguments.positional.into_iter().exactly_one().unwrap_or_else(Value::tuple);
        let coordinate = Tree::from_value(&given, site.context, Rules::Torch)?;
        if coordinate.leaves().contains(&&None) {
            return self.sliced(&coordinate);
        }
        for (mode, index) in self.layout.layout.addressed_by(&coordinate)? {
            if index >= Some(mode.size()) {
                site.context.note(format!("an index lies past the end of {mode}, which goes on along its last size"));
            }
        }
        Ok(self.layout.at(&coordinate)?.into())
    }
}

impl Object for SwizzleValue {
    fn type_name(&self) -> &'static str {
        "Swizzle"
    }

    fn describe(&self) -> String {
        self.0.to_string()
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let names = ["num_bits", "num_base", "num_shift"].map(str::to_owned);
        names.into_iter().zip(self.0.parameters().map(Value::from)).collect()
    }

    fn equals(&self, other: &Value) -> bool {
        other.as_object::<Self>().is_some_and(|other| other.0 == self.0)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, site: &mut Site, arguments: Arguments) -> Result<Value> {
        let ([offset], []) = (&arguments.positional[..], &arguments.keywords[..]) else {
            bail!("a swizzle is called with one offset")
        };
        Ok(self.0.apply(isize::from_value(offset, site.context, Rules::Torch)?).into())
    }
}

/// `32 elements at offsets 0 to 31, without gaps`.
fn summary(layout: &ComposedLayout) -> Result<String> {
    let (extent, size) = (layout.extent()?, layout.layout.size());
    let character = match layout.unswizzled().overlaps_itself() {
        Some(true) => ", some of them at the same",
        Some(false) if size == extent.len() => ", without gaps",
        Some(false) => ", with gaps",
        None => "",
    };
    let bits = |places: std::ops::Range<u32>| format!("{}:{}", places.end - 1, places.start);
    let swizzle = layout.swizzle.filter(|swizzle| !swizzle.target().is_empty());
    let swizzle =
        swizzle.map(|it| format!("; bits {} of each are XORed with bits {}", bits(it.target()), bits(it.source())));
    let elements = crate::text::counted(size, "element", "elements");
    Ok(format!(
        "{elements} at offsets {} to {}{character}{}",
        extent.start,
        extent.end - 1,
        swizzle.unwrap_or_default()
    ))
}

impl<T: Into<Value>> From<Tree<T>> for Value {
    fn from(tree: Tree<T>) -> Self {
        match tree {
            Tree::Leaf(leaf) => leaf.into(),
            Tree::Tuple(items) => Self::tuple(items),
        }
    }
}

/// Tuples and lists, nested in any way.
impl<T: FromValue> FromValue for Tree<T> {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        fn read<T>(value: &Value, room: &mut usize, leaf: &mut impl FnMut(&Value) -> Result<T>) -> Result<Tree<T>> {
            *room =
                room.checked_sub(1).ok_or_else(|| error!("this is past the limit of {MAX_NODES} sizes and tuples"))?;
            match value.as_sequence() {
                Some(items) => items.iter().map(|item| read(item, room, leaf)).try_collect().map(Tree::Tuple),
                None => leaf(value).map(Tree::Leaf),
            }
        }
        read(value, &mut { MAX_NODES }, &mut |leaf| T::from_value(leaf, context, rules))
    }
}

/// A layout, its printed form, the layout of a tensor, or the column-major layout of a shape.
impl FromValue for ComposedLayout {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        match value {
            _ if let Some(given) = value.as_object::<LayoutValue>() => Ok(given.layout.clone()),
            _ if let Some(tensor) = value.as_array() => Ok(tensor.nested()?.layout),
            Value::Str(text) => text.parse(),
            Value::Int(_) | Value::Tuple(_) | Value::List(_) => {
                Ok(NestedLayout::column_major(&Tree::from_value(value, context, rules)?)?.into())
            }
            _ => bail!("expected a layout, not {}", value.type_name()),
        }
    }
}

impl FromValue for NestedLayout {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        let given = ComposedLayout::from_value(value, context, rules)?;
        given.as_plain().cloned().ok_or_else(|| {
            error!("expected a layout without a swizzle, not {given}")
                .with_fix("its .outer is the layout under the swizzle")
        })
    }
}

/// The `dtype` argument applies to a layout alone. A tensor is itself.
pub fn as_tensor(call: &mut Call, value: &Value) -> Result<Array> {
    match (value.as_object::<LayoutValue>(), call.optional::<DType>("dtype")?) {
        (Some(given), None) => Ok(Rules::Torch.array(given.tensor.clone())),
        (Some(LayoutValue { layout, tensor }), Some(dtype)) => {
            let retyped = Tensor::of_layout(layout.clone(), Role::Layout, dtype, tensor.step().record.clone(), &[])?;
            retyped.step().code.get_or_init(|| tensor.step().name.get().map_or(layout.to_string(), String::clone));
            Ok(Rules::Torch.array(retyped))
        }
        (None, None) => call.convert(value),
        (None, Some(_)) => bail!("dtype= says what a layout's elements are; a tensor has its own"),
    }
}

#[cfg(test)]
mod tests;
