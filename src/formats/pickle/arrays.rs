//! NumPy's arrays and scalars within a pickle, as NumPy and joblib write them.

use itertools::Itertools;

use super::entries::Reader;
use super::graph::{Call, Graph, Id};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::formats::narrow::StoredType;
use crate::formats::{Entry, blob, element, npy};
use crate::layout::{self, Layout};
use crate::text;

/// Joblib pickles this in place of an array, and writes the data right after it.
const JOBLIB_WRAPPER: &str = "NumpyArrayWrapper";

/// Whether the class or function makes an array or a scalar.
pub fn is_maker(class: &str) -> bool {
    let (module, name) = class.rsplit_once('.').unwrap_or_default();
    match name {
        "_reconstruct" | "_frombuffer" | "scalar" => module.starts_with("numpy."),
        _ => module.ends_with("joblib.numpy_pickle") && name.ends_with("ArrayWrapper"),
    }
}

/// What follows a joblib wrapper in the file.
pub enum Trailer {
    /// So many bytes, after a padding whose length the first byte gives if `is_padded`.
    Data {
        len: usize,
        is_padded: bool,
    },
    Pickle,
}

impl Trailer {
    pub fn of(graph: &Graph, id: Id) -> Option<Self> {
        graph.class(id).filter(|class| is_maker(class) && class.ends_with(JOBLIB_WRAPPER))?;
        let dtype = graph.attribute(id, "dtype")?;
        let (code, state) = (type_string(graph, dtype)?, graph.items(graph.state(dtype)?)?);
        // The lowest flag says that there are objects among the elements.
        if state.get(7).and_then(|&flags| graph.int(flags)).is_some_and(|flags| flags & 1 == 1) {
            return Some(Self::Pickle);
        }
        let item_size = state.get(5).and_then(|&size| graph.size(size)).or_else(|| code.get(2..)?.parse().ok())?;
        let len = graph.numbers(graph.attribute(id, "shape")?)?.into_iter().fold(item_size, usize::saturating_mul);
        let is_padded = graph.attribute(id, "numpy_array_alignment_bytes").and_then(|bytes| graph.int(bytes)).is_some();
        Some(Self::Data { len, is_padded })
    }
}

/// A pickled dtype as a string such as `<f4`, or `<bfloat16` for one of `ml_dtypes`.
fn type_string(graph: &Graph, id: Id) -> Option<String> {
    let ("numpy.dtype", &[code, ..], call) = graph.call(id)? else { return None };
    let order = graph.text(*graph.items(call.state?)?.get(1)?)?;
    let code = graph.text(code).or_else(|| graph.global(code)?.rsplit('.').next())?;
    Some(format!("{order:.1}{code:.32}"))
}

/// An array as a pickle states it.
struct Parts {
    data: Id,
    code: String,
    shape: Vec<usize>,
    fortran: bool,
    /// The order in which the axes are then put.
    axes: Option<Vec<usize>>,
}

impl Parts {
    fn of(graph: &Graph, name: &str, arguments: &[Id], call: &Call) -> Option<Self> {
        let is_fortran = |order| graph.text(order) == Some("F") || graph.int(order) == Some(1);
        let (data, dtype, shape, fortran, axes) = match (name, arguments) {
            ("scalar", &[dtype, data]) => (data, dtype, None, false, None),
            ("_reconstruct", _) => {
                let &[.., shape, dtype, order, data] = graph.items(call.state?)? else { return None };
                (data, dtype, Some(shape), is_fortran(order), None)
            }
            ("_frombuffer", &[data, dtype, shape, order, ref axes @ ..]) => {
                (data, dtype, Some(shape), is_fortran(order), axes.first().and_then(|&axes| graph.numbers(axes)))
            }
            (JOBLIB_WRAPPER, _) => {
                let field = |name| graph.field(call.state?, name);
                (*call.appended.first()?, field("dtype")?, Some(field("shape")?), is_fortran(field("order")?), None)
            }
            _ => return None,
        };
        let shape = shape.map_or(Some(Vec::new()), |shape| graph.numbers(shape))?;
        Some(Self { data, code: type_string(graph, dtype)?, shape, fortran, axes })
    }
}

impl Reader<'_> {
    /// What the maker `name` makes.
    pub(super) fn array(&mut self, name: &str, arguments: &[Id], call: &Call) -> Result<Option<Entry>> {
        let Some(Parts { data, code, shape, fortran, axes }) = Parts::of(self.graph, name, arguments, call) else {
            return Ok(Some(Entry::unread(format!("an array that is pickled in an unknown way ({name})"), None)));
        };
        let Some(bytes) = self.bytes(data)? else {
            return Ok(Some(match self.graph.items(data) {
                Some(items) => self.objects(items, &shape)?,
                None if name == JOBLIB_WRAPPER => self.entry(data)?,
                None => Entry::unread("an array whose data is outside the pickle", None),
            }));
        };
        let (stored_type, big_endian) = match (element(&code), code.get(1..).and_then(StoredType::named)) {
            (Ok(element), _) if code != "|V2" => (StoredType::Plain(element.dtype), element.big_endian),
            (Err(_), Some(narrow)) if narrow.bits() == 8 => (narrow, false),
            _ => return npy::undecoded(&code, &shape, fortran, Some(bytes)).map(Some),
        };
        let (dtype, count) = (stored_type.dtype(), Layout::contiguous(&shape)?.count());
        let (needed, found) = (stored_type.bytes(count), bytes.len());
        if found != needed {
            bail!("its pickle is damaged: {dtype} {} takes {needed} bytes, and has {found}", text::list(&shape));
        }
        let bytes = stored_type.decode(bytes, count).native(dtype, big_endian);
        if name == "scalar" {
            return Ok(Some(Entry::Scalar(Scalar::read(dtype, &bytes.read()?))));
        }
        let order = if fortran { layout::column_major(shape.len()) } else { layout::row_major(shape.len()) };
        let mut layout = Layout::dense(&shape, &order)?;
        if let Some(axes) = axes {
            if !axes.iter().copied().sorted().eq(0..shape.len()) {
                bail!("its pickle is damaged: {} is no order of {} axes", text::list(&axes), shape.len());
            }
            layout = layout.permute(&axes);
        }
        self.bind(bytes, dtype, layout).map(Some)
    }

    /// An array of objects as nested lists. One with no axes, which `np.save` makes of a dict, is its object.
    fn objects(&mut self, items: &[Id], shape: &[usize]) -> Result<Entry> {
        match (shape, items) {
            ([], &[item]) => self.entry(item),
            (&[rows, ref inner @ ..], [_, ..]) if !inner.is_empty() && items.len().is_multiple_of(rows) => {
                items.chunks(items.len() / rows).map(|row| self.objects(row, inner)).try_collect().map(Entry::List)
            }
            _ => self.sequence(items).map(Entry::List),
        }
    }

    /// A number as a tensor with no axes.
    pub(super) fn scalar_tensor(&self, number: Scalar, dtype: DType) -> Result<Entry> {
        let mut bytes = vec![0; dtype.size()];
        number.write(dtype, &mut bytes);
        self.in_memory(bytes).into_tensor(dtype, &[]).map(Entry::Tensor)
    }

    fn bind(&self, bytes: blob::Blob, dtype: DType, layout: Layout) -> Result<Entry> {
        blob::loaded(bytes.into_storage(), dtype, layout, self.graph.source.path()).map(Entry::Tensor)
    }
}
