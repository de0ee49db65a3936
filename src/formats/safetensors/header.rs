//! The JSON header of a safetensors file. It is read straight into rows: with 100,000 tensors, a tree of
//! JSON values would take longer than all the rest.

use std::borrow::Cow;
use std::fmt;

use serde_core::de::{Deserialize, Deserializer, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

pub const METADATA: &str = "__metadata__";

#[derive(Default)]
pub struct Header<'a> {
    pub rows: Vec<(String, Row<'a>)>,
    pub metadata: Value,
}

pub struct Row<'a> {
    pub dtype: Cow<'a, str>,
    pub shape: Vec<usize>,
    pub offsets: [usize; 2],
}

const INVALID_ROW: &str = "it lacks a valid dtype, shape or pair of data_offsets";

impl<'a> Deserialize<'a> for Header<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(HeaderVisitor)
    }
}

struct HeaderVisitor;

impl<'a> Visitor<'a> for HeaderVisitor {
    type Value = Header<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut fields: M) -> Result<Header<'a>, M::Error> {
        let mut header = Header::default();
        while let Some(name) = fields.next_key::<String>()? {
            if name == METADATA {
                header.metadata = fields.next_value()?;
            } else {
                let row = fields.next_value().map_err(|cause| M::Error::custom(format_args!("{name:?}: {cause}")))?;
                header.rows.push((name, row));
            }
        }
        Ok(header)
    }
}

impl<'a> Deserialize<'a> for Row<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(RowVisitor)
    }
}

struct RowVisitor;

impl<'a> Visitor<'a> for RowVisitor {
    type Value = Row<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a dtype, a shape and data_offsets")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut fields: M) -> Result<Row<'a>, M::Error> {
        let (mut dtype, mut shape, mut offsets) = (None, None, None);
        let invalid = |_| M::Error::custom(INVALID_ROW);
        while let Some(Text(key)) = fields.next_key()? {
            match &*key {
                "dtype" => dtype = Some(fields.next_value::<Text>().map_err(invalid)?.0),
                "shape" => shape = Some(fields.next_value().map_err(invalid)?),
                "data_offsets" => offsets = Some(fields.next_value().map_err(invalid)?),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        let ((dtype, shape), offsets) = dtype.zip(shape).zip(offsets).ok_or_else(|| M::Error::custom(INVALID_ROW))?;
        Ok(Row { dtype, shape, offsets })
    }
}

/// A string that is borrowed from the header, unless it has escapes.
struct Text<'a>(Cow<'a, str>);

impl<'a> Deserialize<'a> for Text<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_str(TextVisitor)
    }
}

struct TextVisitor;

impl<'a> Visitor<'a> for TextVisitor {
    type Value = Text<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Text<'a>, E> {
        Ok(Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Text<'a>, E> {
        Ok(Text(text.to_owned().into()))
    }
}
