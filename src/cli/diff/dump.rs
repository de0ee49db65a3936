//! A file with no header, read like the tensor that it is compared with.

use std::path::Path;

use itertools::Itertools;

use crate::backend::TaskHandle;
use crate::dtype::{DType, Family};
use crate::error::{Error, Result, bail, error};
use crate::eval::{Array, Rules, dtype_named};
use crate::formats::{self, Element};
use crate::inspect::diff::{Cause, Options, diff};
use crate::layout::{Layout, infer_shape};
use crate::tensor::{Context, Tensor};
use crate::text;

#[derive(clap::Args)]
pub struct Format {
    /// Its dtype, such as float16 or '>f4' [default: the other's]
    #[arg(long, value_name = "DTYPE", value_parser = element)]
    dtype: Option<(DType, bool)>,
    /// Its shape, such as 2,3,-1 [default: the other's]
    #[arg(long, value_name = "SIZES", value_parser = sizes, allow_hyphen_values = true)]
    shape: Option<Box<[isize]>>,
    /// The bytes to skip at its start
    #[arg(long, value_name = "BYTES")]
    offset: Option<usize>,
}

/// A dtype, and whether it is big-endian.
fn element(text: &str) -> Result<(DType, bool), &'static str> {
    match (dtype_named(text), formats::element(text)) {
        (Some(dtype), _) => Ok((dtype, false)),
        (_, Ok(Element { dtype, big_endian })) => Ok((dtype, big_endian)),
        _ => Err("it is no dtype that tx knows"),
    }
}

fn sizes(text: &str) -> Result<Box<[isize]>, &'static str> {
    let sizes = text.split([',', 'x', ' ', '(', ')', '[', ']']).filter(|size| !size.is_empty());
    sizes.map(str::parse).try_collect().map_err(|_| "it must be whole numbers, such as 2,3,4")
}

/// A way to read a dump that accounts for its size.
struct Fit {
    dtype: DType,
    shape: Vec<usize>,
    offset: usize,
}

impl Format {
    pub fn is_given(&self) -> bool {
        self.dtype.is_some() || self.shape.is_some() || self.offset.is_some()
    }

    /// `failure` is why the file did not open as the format that it resembles.
    pub fn read(
        &self,
        context: &mut Context,
        path: &Path,
        model: Option<&Array>,
        failure: Option<&Error>,
    ) -> Result<Array> {
        let offset = self.offset.unwrap_or(0);
        let size = formats::raw::open(path, DType::U8, false, None, offset)?.count();
        let flat = model.map(|model| Fit { dtype: model.dtype(), shape: vec![size / model.dtype().size()], offset });
        if let Some((flat, model)) = flat.zip(model).filter(|(_, model)| !self.is_given() && size > model.nbytes())
            && size.is_multiple_of(flat.dtype.size())
            && let tensor = flat.open(path, false)?
            && is_padded(&tensor, model, &context.task)?
        {
            let needed = text::grouped(model.nbytes());
            let (name, has) = (text::path(path), text::grouped(size));
            context.note(format!(
                "{name} has no header and {has} bytes, not {needed}, and is read as {}",
                tensor.summary()
            ));
            return Ok(Rules::NumPy.array(tensor));
        }
        if let Some(failure) = failure.filter(|_| !self.is_given() && model.is_none_or(|model| model.nbytes() != size))
        {
            return Err(failure.clone());
        }
        let (dtype, big_endian) = self.dtype.unwrap_or((model.map_or(DType::U8, |model| model.dtype()), false));
        let count = size / dtype.size();
        let shape = match (&self.shape, model) {
            (Some(sizes), _) if sizes.iter().any(|&size| size < 0) => infer_shape(&[count], sizes)?,
            (Some(sizes), _) => sizes.iter().map(|&size| size as usize).collect(),
            (None, Some(model)) => model.shape().to_vec(),
            (None, None) => vec![count],
        };
        let asked = Fit { dtype, shape, offset };
        if Layout::contiguous(&asked.shape)?.count() * dtype.size() != size {
            return Err(asked.misfit(path, size, model, &context.task).about(text::path(path)));
        }
        let tensor = asked.open(path, big_endian)?;
        let hint = if self.dtype.is_none() && model.is_none() { "; --dtype and --shape say what it holds" } else { "" };
        context.note(format!("{} has no header, and is read as {}{hint}", text::path(path), tensor.summary()));
        Ok(Rules::NumPy.array(tensor))
    }
}

/// Whether the dump is the model with padding inside. Extra bytes at an end may as well be a header or a second tensor.
fn is_padded(dump: &Tensor, model: &Tensor, task: &TaskHandle) -> Result<bool> {
    let moves = diff(model, dump, Options::default(), task)?.diagnosis.map(|found| found.explanation.moves);
    Ok(moves.is_some_and(|moves| moves.len() > 1 || moves.iter().any(|step| step.causes == [Cause::Pitch])))
}

impl Fit {
    fn open(&self, path: &Path, big_endian: bool) -> Result<Tensor> {
        let layout = Layout::contiguous(&self.shape)?;
        let flat = formats::raw::open(path, self.dtype, big_endian, Some(layout.count()), self.offset)?;
        flat.window(Layout::new(&self.shape, layout.strides(), flat.layout().offset())?)
    }

    /// Lists what would fit `size` bytes. Those that also resemble the model come first, and say so.
    fn misfit(&self, path: &Path, size: usize, model: Option<&Array>, task: &TaskHandle) -> Error {
        let needed = self.shape.iter().product::<usize>() * self.dtype.size();
        let (has, needs) = (text::grouped(size), text::grouped(needed));
        let refusal = error!(
            "it has no header and {has} bytes of data, but {} {} needs {needs}",
            self.dtype,
            text::list(&self.shape)
        );
        let judged =
            self.alternatives(size).into_iter().map(|fit| (fit.resemblance(path, model, task).ok(), fit.flags(self)));
        let fits = judged.sorted_by_key(|(resemblance, _)| resemblance.is_none()).collect_vec();
        let Some(width) = fits.iter().map(|(_, flags)| flags.len()).max() else {
            return refusal.with_detail(match size.checked_sub(needed) {
                Some(extra) => format!("no dtype or shape near that would fit: there are {extra} bytes too many"),
                None => {
                    format!("no dtype or shape near that would fit: it may be cut short by {} bytes", needed - size)
                }
            });
        };
        let line = |(resemblance, flags): &(Option<String>, String)| match resemblance {
            Some(verdict) => format!("  {flags:width$}  ← {verdict}"),
            None => format!("  {flags}"),
        };
        fits.iter().map(line).fold(refusal.with_detail("its size would fit:"), Error::with_detail)
    }

    fn alternatives(&self, size: usize) -> Vec<Self> {
        let Self { dtype, offset, .. } = *self;
        let (count, available) = (self.shape.iter().product::<usize>(), size / dtype.size());
        let fills =
            |other: &DType| count * other.size() == size && !matches!(other.family(), Family::Bool | Family::Complex);
        let dtypes = DType::ALL.into_iter().filter(fills).sorted_by_key(|other| other.family() != dtype.family());
        let retyped = dtypes.map(|dtype| Self { dtype, shape: self.shape.clone(), offset });

        let resized = |axis: usize| {
            let others = count.checked_div(self.shape[axis])?;
            let mut shape = self.shape.clone();
            shape[axis] = available.checked_div(others)?;
            available.is_multiple_of(others).then_some(shape)
        };
        let rows = self.shape.first().filter(|&&rows| rows > 0 && available.is_multiple_of(rows));
        let shapes = (0..self.shape.len()).filter_map(resized).chain(rows.map(|&rows| vec![rows, available / rows]));
        let shapes = shapes.chain([vec![available]]).unique().filter(|_| size.is_multiple_of(dtype.size()));
        let reshaped = shapes.map(|shape| Self { dtype, shape, offset });

        let header = size.checked_sub(count * dtype.size());
        let skipped = header.map(|header| Self { dtype, shape: self.shape.clone(), offset: offset + header });
        retyped.chain(skipped).chain(reshaped).collect()
    }

    fn flags(&self, asked: &Self) -> String {
        let flags = [
            (self.dtype != asked.dtype).then(|| format!("--dtype {}", self.dtype)),
            (self.shape != asked.shape).then(|| format!("--shape {}", self.shape.iter().join(","))),
            (self.offset != asked.offset).then(|| format!("--offset {}", self.offset)),
        ];
        flags.into_iter().flatten().join(" ")
    }

    fn resemblance(&self, path: &Path, model: Option<&Array>, task: &TaskHandle) -> Result<String> {
        let model = model.ok_or_else(|| error!("there is nothing to resemble"))?;
        let found = diff(model, &self.open(path, false)?, Options::default(), task)?;
        let causes = found.diagnosis.as_ref().map(|found| found.explanation.causes()).unwrap_or_default();
        match causes.iter().map(|cause| cause.name()).join(" and ") {
            _ if found.is_equal() => Ok("then the two are equal".to_owned()),
            names if !names.is_empty() && !names.contains("dtype") => Ok(format!("then they differ only by {names}")),
            _ => bail!("they are unrelated"),
        }
    }
}
