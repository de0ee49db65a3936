//! The header of a `.npy` file: a Python dict literal, padded to a multiple of 64 bytes.

use nom::branch::alt;
use nom::bytes::complete::{escaped, is_not, tag};
use nom::character::complete::{anychar, char, i128, multispace0, one_of};
use nom::combinator::{all_consuming, fail, opt, value};
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded, separated_pair, terminated};
use nom::{IResult, Parser};

use super::blob::cut_short;
use super::limits;
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::text;

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub const BYTE_ORDERS: [char; 4] = ['<', '>', '|', '='];

/// The most that the magic, the version and the header's length can take.
pub const PREAMBLE: usize = 12;

/// Only records within records nest at all, and each level takes much stack.
const MAX_DEPTH: usize = 32;

pub struct Header {
    /// The dtype string, or for records the list of their fields.
    pub descr: String,
    pub fortran: bool,
    pub shape: Vec<usize>,
    pub data_start: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub dtype: DType,
    pub big_endian: bool,
}

/// Where the dict lies in a file that starts with `head`.
pub fn extent(head: &[u8]) -> Result<std::ops::Range<usize>> {
    let (start, len) = match *head.get(MAGIC.len()..).unwrap_or_default() {
        [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]).into()),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        [major @ (0 | 4..), minor, ..] => bail!("its .npy version is {major}.{minor}; NumPy has only 1.0 to 3.0"),
        _ => return Err(cut_short("the header", PREAMBLE, head.len())),
    };
    limits::check_header_size(len)?;
    Ok(start..start + len)
}

pub fn parse(head: &[u8]) -> Result<Header> {
    let extent = extent(head)?;
    let dict = head.get(extent.clone()).ok_or_else(|| cut_short("the header", extent.end, head.len()))?;
    limits::check_text(dict)?;
    let dict = String::from_utf8_lossy(dict);
    let damaged = |how: &str| {
        error!("the .npy header is damaged: {how}")
            .with_detail(format!("it reads {:.100}", text::escape_controls(dict.trim())))
    };
    let field = separated_pair(spaced(string), char(':'), |input| literal(input, 0));
    let (_, fields) = all_consuming(spaced(items('{', field, '}')))
        .parse(dict.trim_end_matches('\0'))
        .map_err(|_| damaged("it is not a dict"))?;
    let get = |name| fields.iter().rfind(|(key, _)| *key == name).map(|(_, value)| value);

    let Some(&Literal::Bool(fortran)) = get("fortran_order") else { return Err(damaged("it has no fortran_order")) };
    let Some(Literal::Sequence(sizes)) = get("shape") else { return Err(damaged("it has no shape")) };
    let size = |size: &Literal| if let Literal::Int(size) = *size { usize::try_from(size).ok() } else { None };
    let shape = sizes.iter().map(size).collect::<Option<_>>().ok_or_else(|| damaged("its shape is impossible"))?;
    let descr = match get("descr") {
        Some(&Literal::Str(descr)) => descr.into(),
        Some(Literal::Sequence(fields)) => format!("{fields:?}"),
        _ => return Err(damaged("it has no descr")),
    };
    Ok(Header { descr, fortran, shape, data_start: extent.end })
}

/// Reads a NumPy dtype string, such as `<f4`.
pub fn element(descr: &str) -> Result<Element> {
    let code = descr.trim_start_matches(BYTE_ORDERS);
    let sized = match code {
        "?" => "b1",
        "b" => "i1",
        "B" => "u1",
        "h" => "i2",
        "H" => "u2",
        "i" => "i4",
        "I" => "u4",
        "l" | "q" | "int" => "i8",
        "L" | "Q" => "u8",
        "e" => "f2",
        "f" => "f4",
        "d" | "float" | "double" => "f8",
        "F" => "c8",
        "D" | "complex" => "c16",
        // How `ml_dtypes` saves these two. Its other floats all become `V1`.
        "f1" => "float8_e5m2",
        "V2" => "bfloat16",
        sized => sized,
    };
    let dtype = DType::from_type_code(sized).or_else(|| DType::ALL.into_iter().find(|dtype| dtype.name() == sized));
    let dtype = dtype.ok_or_else(|| error!("{descr:?} is no dtype"))?;
    Ok(Element { dtype, big_endian: descr.starts_with('>') && dtype.size() > 1 })
}

/// Everything in a file before the data.
pub fn encode(dtype: DType, fortran: bool, shape: &[usize]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let dict =
        format!("{{'descr': '{}', 'fortran_order': {order}, 'shape': {}, }}", dtype.typestr(), text::tuple(shape));
    let len = (10 + dict.len() + 1).next_multiple_of(64) - 10;
    [MAGIC, &[1, 0], &(len as u16).to_le_bytes(), format!("{dict:0$}\n", len - 1).as_bytes()].concat()
}

#[derive(Clone, Debug)]
enum Literal<'a> {
    Bool(bool),
    Int(i128),
    Str(&'a str),
    Sequence(Vec<Literal<'a>>),
}

type Failure<'a> = nom::error::Error<&'a str>;

fn literal(input: &str, depth: usize) -> IResult<&str, Literal<'_>> {
    if depth > MAX_DEPTH {
        return fail().parse(input);
    }
    let inner = |input| literal(input, depth + 1);
    spaced(alt((
        value(Literal::Bool(true), tag("True")),
        value(Literal::Bool(false), tag("False")),
        // Python 2 wrote `3L`.
        terminated(i128, opt(char('L'))).map(Literal::Int),
        string.map(Literal::Str),
        alt((items('(', inner, ')'), items('[', inner, ']'))).map(Literal::Sequence),
    )))
    .parse(input)
}

fn string(input: &str) -> IResult<&str, &str> {
    let quoted = |quote, stops| delimited(char(quote), opt(escaped(is_not(stops), '\\', anychar)), char(quote));
    preceded(opt(one_of("ub")), alt((quoted('\'', "'\\"), quoted('"', "\"\\"))))
        .map(Option::unwrap_or_default)
        .parse(input)
}

fn items<'a, T>(
    open: char,
    item: impl Parser<&'a str, Output = T, Error = Failure<'a>>,
    close: char,
) -> impl Parser<&'a str, Output = Vec<T>, Error = Failure<'a>> {
    delimited(char(open), separated_list0(char(','), item), (spaced(opt(char(','))), char(close)))
}

fn spaced<'a, T>(
    inner: impl Parser<&'a str, Output = T, Error = Failure<'a>>,
) -> impl Parser<&'a str, Output = T, Error = Failure<'a>> {
    delimited(multispace0, inner, multispace0)
}
