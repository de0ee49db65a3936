//! PyTorch's `qint8` and its kin, which load as a dict of the integers, the scale and the zero point.

use indexmap::IndexMap;

use super::by_axis::along_axis;
use super::field::Field;
use super::op::Op;
use super::{Changes, Fate};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::formats::{Entry, Key};
use crate::tensor::Tensor;

/// The tensor that `dict` stands for, if it is such a dict.
pub fn quantised_tensor(dict: &IndexMap<Key, Entry>) -> Option<Result<Tensor>> {
    let get = |name: &str| dict.get(&Key::Str(name.into())).filter(|_| dict.len() <= 4);
    let field = |name| Some(Field::new(name, get(name)?.as_tensor()?));
    let (codes, scales, zeros) = (field("int_repr")?, field("q_scale")?, field("q_zero_point")?);
    let axis = match get("q_axis") {
        Some(&Entry::Scalar(Scalar::Int(axis))) => axis.try_into().ok()?,
        _ => 0,
    };
    let scheme = match codes.word {
        DType::I8 => "qint8",
        DType::U8 => "quint8",
        _ => "qint32",
    };
    Some(along_axis(scheme, codes, axis, 0, [(Op::Subtract, Some(zeros)), (Op::Multiply, Some(scales))]))
}

/// Gives the weight and the bias of each quantised module the names that they have in a plain one.
pub fn unpack_layers(dict: &IndexMap<Key, Entry>, changes: &mut Changes) {
    for (place, (key, entry)) in dict.iter().enumerate() {
        let Key::Str(name) = key else { continue };
        let (layer, unpacked) = match (name.rsplit_once("_packed_params."), entry) {
            (Some((layer, "_packed_params")), Entry::Tuple(pair) | Entry::List(pair)) if pair.len() == 2 => {
                (layer, &pair[..])
            }
            (Some((layer, "_packed_weight")), Entry::Tensor(_)) => (layer, std::slice::from_ref(entry)),
            (_, Entry::Tensor(weight)) if name.ends_with("weight") && is_quantised(weight) => {
                (&name[..name.len() - "weight".len()], &[][..])
            }
            _ => continue,
        };
        let find = |ending| dict.get_index_of(&Key::Str(format!("{layer}{ending}")));
        if !unpacked.is_empty() {
            if find("weight").or(find("bias")).is_some() {
                continue;
            }
            let named = ["weight", "bias"].iter().zip(unpacked).filter(|(_, entry)| !matches!(entry, Entry::None));
            changes.added.insert(place, named.map(|(part, entry)| (format!("{layer}{part}"), entry.clone())).collect());
            changes.removed.insert(place, Fate::Used);
        }
        let spare = ["scale", "zero_point", "_packed_params.dtype"].into_iter().filter_map(find);
        changes.removed.extend(spare.map(|place| (place, Fate::Spare)));
    }
}

fn is_quantised(tensor: &Tensor) -> bool {
    tensor.storage().packing().is_some_and(|packing| matches!(packing.name, "qint8" | "quint8"))
}
