//! A container as one side of a comparison.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::error::{Result, bail};
use crate::eval::listing::Listing;
use crate::eval::{Rules, Value, dequantize, show};
use crate::formats::dequantize::normal_error;
use crate::formats::{Opaque, Stored, Unread};
use crate::inspect::diff::model::{Item, Model, Order, Quantisation};
use crate::inspect::diff::{Options, diff};
use crate::tensor::Context;
use crate::text::counting_order;

/// The leaves of a container under their dotted names.
pub type Leaves = IndexMap<String, Value>;

pub struct Side {
    pub leaves: Leaves,
    pub order: Order,
    pub metadata: Vec<(String, Value)>,
    /// What belongs to a quantisation and to no weight. It is compared only if both sides have it.
    pub spare: Leaves,
}

impl Side {
    /// With quantised weights as what they stand for.
    pub fn of(context: &mut Context, container: &Value) -> Result<Self> {
        let real = dequantize(context, container)?;
        Ok(Self { spare: real.spare.into_iter().collect(), ..Self::as_stored(&real.value)? })
    }

    pub fn as_stored(container: &Value) -> Result<Self> {
        let origin = container.origin();
        let rows = Listing::of(container).rows.into_iter().map(|row| (row.name, row.value));
        let unread = origin.iter().flat_map(|origin| &origin.unread);
        let mut leaves = Leaves::new();
        for (name, value) in rows.chain(unread.map(|(name, part)| (name.clone(), Value::object(part.clone())))) {
            if let (place, Some(_)) = leaves.insert_full(name, value) {
                bail!("two entries have the dotted name {:?}", leaves.keys()[place]);
            }
        }
        let order = match &origin {
            Some(origin) if origin.format == "recording" => Order::Recorded,
            Some(origin) if !origin.is_ordered => Order::Sorted,
            _ => Order::Stored,
        };
        let metadata = origin.map(|origin| origin.metadata.clone()).unwrap_or_default();
        Ok(Self { leaves, order, metadata, spare: Leaves::new() })
    }

    pub(super) fn model(&self, other: &Self, context: &mut Context, options: Options) -> Result<Model> {
        let leaves = self.leaves.iter().chain(self.spare.iter().filter(|(name, _)| other.spare.contains_key(*name)));
        let entries = leaves
            .map(|(name, value)| Ok((name.clone(), item(context, value, options).map_err(|error| error.about(name))?)));
        let mut entries = entries.collect::<Result<IndexMap<_, _>>>()?;
        if self.order == Order::Sorted {
            entries.sort_by_cached_key(|name, _| counting_order(name));
        }
        Ok(Model { entries, order: self.order })
    }

    pub(super) fn rules(&self, name: &str) -> Rules {
        self.leaves.get(name).and_then(Value::as_array).map_or(Rules::Torch, |array| array.rules)
    }

    /// The keys that both have with different values, and those values.
    pub(super) fn differing_metadata(&self, other: &Self, context: &mut Context) -> Result<Vec<(String, [Value; 2])>> {
        let others: IndexMap<_, _> = other.metadata.iter().map(|(key, value)| (key, value)).collect();
        let mut differing = Vec::new();
        for (key, own) in &self.metadata {
            if let Some(other) = others.get(key)
                && let Some((place, values)) = first_difference(context, own, other)?
            {
                differing.push((format!("{key}{place}"), values));
            }
        }
        Ok(differing)
    }
}

fn item(context: &mut Context, value: &Value, options: Options) -> Result<Item> {
    let undecoded = |reason: &str, may_hold_tensors, stored: &Option<Stored>| {
        let stored = stored.clone().map(|Stored { form, bytes }| (form, bytes));
        Item::Undecoded { reason: reason.to_owned(), may_hold_tensors, stored }
    };
    Ok(match (value, value.as_object::<Unread>(), value.as_object::<Opaque>()) {
        (Value::Array(array), ..) => {
            let tensor = array.get().tensor.clone();
            let error = if options.shapes_only { None } else { normal_error(&tensor, &context.task)? };
            let scheme = tensor
                .storage()
                .packing()
                .zip(error)
                .map(|(packing, error)| Quantisation { name: packing.name, error });
            Item::Tensor(tensor, scheme)
        }
        (_, Some(unread), _) => undecoded(&unread.reason, true, &unread.stored),
        (_, _, Some(opaque)) => undecoded(&opaque.reason, false, &opaque.stored),
        (Value::Object(object), ..) => undecoded(&object.describe(), true, &None),
        _ => Item::Plain(show::repr(context, value)?),
    })
}

/// The subscripts down to the first values that differ, and those.
fn first_difference(context: &mut Context, a: &Value, b: &Value) -> Result<Option<(String, [Value; 2])>> {
    let is_equal = match (a.as_sequence().zip(b.as_sequence()), a.as_array().zip(b.as_array())) {
        (Some((a, b)), _) if a.len() == b.len() => {
            for (index, (a, b)) in a.iter().zip_eq(b.iter()).enumerate() {
                if let Some((place, values)) = first_difference(context, a, b)? {
                    return Ok(Some((format!("[{index}]{place}"), values)));
                }
            }
            true
        }
        (Some(_), _) => false,
        (_, Some((a, b))) => diff(&a, &b, Options::default(), &context.task)?.is_equal(),
        _ => show::repr(context, a)? == show::repr(context, b)?,
    };
    Ok((!is_equal).then(|| (String::new(), [a.clone(), b.clone()])))
}
