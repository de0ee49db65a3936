//! Loading and saving.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::Effect::{Acts, Answers, Steps};
use super::{Builtin, row};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::{Key, Rules, Value, loading, quantised};
use crate::formats::table::{self, Decimal, Dialect};
use crate::formats::{self, Element, Format, raw};
use crate::tensor::Tensor;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "load *.load load_file",
        signature: "path|file|f|filename, map_location|device|mmap_mode=None, *, weights_only=None, mmap=None, allow_pickle=None, palette=True, delimiter=None, decimal=None, skiprows=0",
        effect: Steps,
        summary: "Maps a file of any known format: a tensor, or a dict for a container. Nothing in the file is ever run.",
        example: "save(arange(6), \"x.npy\"); load(\"x.npy\")", run: load },
    row! { spellings: "np.loadtxt np.genfromtxt",
        signature: "path|fname, dtype=float64, *, delimiter=None, decimal=None, skiprows=0", effect: Steps,
        summary: "A table of numbers as float64, without its axes of length 1. The separator and a header are found by looking.",
        example: "save(eye(2), \"x.csv\"); np.loadtxt(\"x.csv\", delimiter=\",\")", run: load_text },
    row! { spellings: "np.fromfile", signature: "path|file, dtype=float64, count=-1, sep=\"\", offset=0",
        effect: Steps,
        summary: "Maps a raw dump as one axis of `count` elements, from byte `offset`.",
        example: "arange(6).float().tofile(\"x.raw\"); np.fromfile(\"x.raw\", np.float32).reshape(2, 3)",
        run: from_file },
    row! { spellings: "metadata", signature: "container", effect: Answers,
        summary: "The metadata of the file that a container was loaded from, as a dict.",
        example: "save({\"w\": eye(2)}, \"w.safetensors\", {\"step\": 3}); metadata(load(\"w.safetensors\"))",
        run: metadata },
    row! { spellings: "dequantize", signature: "container", effect: Steps,
        summary: "A quantised checkpoint's weights as float32, under the names of the unquantised model. They are decoded where they are looked at.",
        example: "dequantize({\"weight\": eye(2).to(float8_e4m3fn), \"weight_scale\": tensor(0.5)})", run: dequantize },
    row! { spellings: "save torch.save save_file", signature: "x|obj|tensors, path|f|filename, metadata=None",
        effect: Acts,
        summary: "Writes a tensor or a dict as .npy, .npz, .safetensors, .png or .csv, whole or not at all.",
        example: "save({\"w\": eye(2), \"b\": zeros(2)}, \"layer.safetensors\")", run: save },
    row! { spellings: "np.save", signature: "path|file, x|arr, allow_pickle=None", effect: Acts,
        summary: "As `save`, with the path first. It gets .npy added unless it names a format.",
        example: "np.save(\"x\", np.arange(6))", run: numpy_save },
    row! { spellings: "np.savez np.savez_compressed", signature: "path|file, *arrays, **named", effect: Acts,
        summary: "Writes arrays to one .npz, under their keywords or as arr_0, arr_1…. Members are stored, so that they can be mapped.",
        example: "np.savez(\"xy\", x=np.arange(6), y=np.eye(2))", run: numpy_save_archive },
    row! { spellings: ".tofile", signature: "x, path|fid|file, sep=\"\"", effect: Acts,
        summary: "Writes the elements in row-major order, with no header.",
        example: "np.arange(6).tofile(\"x.raw\")", run: to_file },
];

fn load(call: &mut Call) -> Result<Value> {
    let path: PathBuf = call.get("path")?;
    let stays_here = match call.given("map_location") {
        Some(Value::Str(place)) => matches!(&*place, "cpu" | "r" | "c"),
        Some(Value::Device(device)) => device == crate::Device::Cpu,
        place => place.is_none(),
    };
    if !stays_here {
        call.context.note("a file is mapped on the cpu, and writes never reach it; .to(device) moves a tensor");
    }
    match (dialect(call)?, call.get("palette")?) {
        (dialect, _) if dialect != Dialect::default() => load_table(call, &path, dialect),
        (_, true) => loading::load(call.context, &path),
        (_, false) => loading::load_with(call.context, &path, formats::open_indices),
    }
}

fn load_table(call: &mut Call, path: &Path, dialect: Dialect) -> Result<Value> {
    loading::load_with(call.context, path, |path, task| table::open_as(path, dialect, task))
}

fn load_text(call: &mut Call) -> Result<Value> {
    let (path, dialect, dtype) = (call.get::<PathBuf>("path")?, dialect(call)?, call.get("dtype")?);
    let table = load_table(call, &path, dialect)?;
    let table = call.convert::<Tensor>(&table)?.squeeze(&[0, 1])?.converted(call.context, dtype)?;
    Ok(Rules::NumPy.value(table))
}

fn dialect(call: &mut Call) -> Result<Dialect> {
    let separator = match call.optional::<String>("delimiter")? {
        Some(text) if text.len() == 1 => text.bytes().next(),
        Some(text) => bail!("a delimiter is one ASCII character, not {text:?}"),
        None => None,
    };
    let decimal = match call.optional::<String>("decimal")?.as_deref() {
        Some(".") => Some(Decimal::Point),
        Some(",") => Some(Decimal::Comma),
        Some(text) => bail!("the decimal mark is \".\" or \",\", not {text:?}"),
        None => None,
    };
    Ok(Dialect { separator, decimal, skipped_lines: call.get("skiprows")? })
}

fn refuse_text_mode(call: &mut Call) -> Result<()> {
    match call.get::<String>("sep")?.is_empty() {
        true => Ok(()),
        false => Err(error!("{} handles binary dumps only, so sep must be empty", call.name)
            .with_fix("load and save read and write text as .csv")),
    }
}

fn from_file(call: &mut Call) -> Result<Value> {
    let path: PathBuf = call.get("path")?;
    refuse_text_mode(call)?;
    call.rules = Rules::NumPy;
    let Element { dtype, big_endian } = match call.given("dtype") {
        Some(Value::Str(code)) if code.starts_with('>') => {
            formats::element(&code).map_err(|_| error!("{code:?} is no dtype"))?
        }
        _ => Element { dtype: call.get("dtype")?, big_endian: false },
    };
    let (count, offset) = (usize::try_from(call.get::<isize>("count")?).ok(), call.get("offset")?);
    let opened = raw::open_dump(&path, Element { dtype, big_endian }, count, offset)?;
    Ok(loading::adopt(call.context, &path, opened))
}

fn metadata(call: &mut Call) -> Result<Value> {
    let container: Value = call.get("container")?;
    let origin = container.origin().ok_or_else(|| {
        error!("this {} has no metadata: only a container that was loaded from a file does", container.type_name())
    })?;
    Ok(Value::record(origin.metadata.iter().map(|(key, value)| (key.as_str(), value.clone()))))
}

fn dequantize(call: &mut Call) -> Result<Value> {
    let container: Value = call.get("container")?;
    if !matches!(container, Value::Dict(_) | Value::List(_) | Value::Tuple(_) | Value::Array(_)) {
        let error = error!("dequantize takes what was loaded from a checkpoint, not {}", container.type_name());
        return Err(error.with_fix("dequantize(load(path))"));
    }
    Ok(quantised::dequantize(call.context, &container)?.value)
}

fn save(call: &mut Call) -> Result<Value> {
    if let Some(Value::Str(_)) = call.given("x") {
        return Err(error!("{} takes the tensor first, and then the path", call.name)
            .with_fix("swap them, or write np.save(path, x)"));
    }
    let (path, value) = (call.get::<PathBuf>("path")?, call.get("x")?);
    write(call, &path, Format::of(&path)?, &value, false)
}

fn numpy_save(call: &mut Call) -> Result<Value> {
    let (mut path, value) = (call.get::<PathBuf>("path")?, call.get("x")?);
    if Format::of(&path).is_err() {
        path.as_mut_os_string().push(".npy");
    }
    write(call, &path, Format::of(&path)?, &value, false)
}

fn numpy_save_archive(call: &mut Call) -> Result<Value> {
    let mut path: PathBuf = call.get("path")?;
    if Format::of(&path).ok() != Some(Format::Npz) {
        path.as_mut_os_string().push(".npz");
    }
    let mut arrays = match call.given("named") {
        Some(Value::Dict(named)) => IndexMap::clone(&named.get()),
        _ => IndexMap::new(),
    };
    for (index, array) in
        call.given("arrays").and_then(|arrays| arrays.as_sequence()).unwrap_or_default().iter().enumerate()
    {
        if arrays.insert(Key::Str(format!("arr_{index}")), array.clone()).is_some() {
            bail!("the name arr_{index} is used twice");
        }
    }
    write(call, &path, Format::Npz, &Value::dict(arrays), true)
}

/// With `holds_arrays`, a list within the value is one array, as it is wherever the format is no container.
fn write(call: &mut Call, path: &Path, format: Format, value: &Value, holds_arrays: bool) -> Result<Value> {
    let stack = !format.is_container() || holds_arrays;
    // Python's floats have 64 bits, and a file should not round them.
    let root = loading::to_entry(call.context, value, Rules::NumPy, stack)?;
    let metadata = metadata_to_save(call)?;
    formats::save(path, format, &root, &metadata, &call.context.task)?;
    call.context.state.files.forget(path);
    Ok(Value::None)
}

fn metadata_to_save(call: &Call) -> Result<Vec<(String, String)>> {
    let text = |(key, value): (&Key, &Value)| match value {
        Value::Str(text) => Ok((key.to_string(), text.to_string())),
        Value::Int(number) => Ok((key.to_string(), number.to_string())),
        _ => Err(error!("metadata holds strings, and {:?} is {}", key.to_string(), value.type_name())),
    };
    match call.given("metadata") {
        Some(Value::Dict(fields)) => fields.get().iter().map(text).collect(),
        Some(other) => bail!("metadata is a dict of strings, not {}", other.type_name()),
        None => Ok(Vec::new()),
    }
}

fn to_file(call: &mut Call) -> Result<Value> {
    refuse_text_mode(call)?;
    let (path, x) = (call.get::<PathBuf>("path")?, call.x()?);
    raw::save(&path, &x, &call.context.task)?;
    call.context.state.files.forget(&path);
    Ok(Value::None)
}
