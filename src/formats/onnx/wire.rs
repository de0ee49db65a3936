//! Protobuf's wire format. A message is split into fields without reading them, so that data stays in the file.

use std::ops::Range;

use crate::error::{Error, Result, error};
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::formats::limits;

#[derive(Clone)]
pub enum Field {
    Varint(i64),
    /// Where a string, a message, a packed array or a float lies in the file.
    Bytes(Range<usize>),
}

/// The fields of a message with their numbers, in order.
pub struct Message(pub Vec<(u32, Field)>);

impl Message {
    pub fn all(&self, number: u32) -> impl Iterator<Item = &Field> {
        self.0.iter().filter(move |(own, _)| *own == number).map(|(_, field)| field)
    }

    pub fn ranges(&self, number: u32) -> impl Iterator<Item = Range<usize>> {
        self.all(number).filter_map(|field| if let Field::Bytes(range) = field { Some(range.clone()) } else { None })
    }

    pub fn int(&self, number: u32) -> Option<i64> {
        self.all(number).filter_map(|field| if let Field::Varint(value) = field { Some(*value) } else { None }).last()
    }
}

pub struct Wire {
    cursor: Cursor,
    /// The fields so far.
    count: usize,
}

pub fn damaged() -> Error {
    error!("the ONNX file is cut short or damaged")
}

/// The next varint, if the bytes hold a whole one.
pub fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<i64> {
    let mut value = 0;
    for (shift, byte) in (0..64).step_by(7).zip(bytes) {
        value |= i64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

impl Wire {
    pub fn new(file: &Blob) -> Self {
        Self { cursor: Cursor::new(file, 0), count: 0 }
    }

    pub fn file(&self) -> &Blob {
        self.cursor.source()
    }

    pub fn blob(&self, range: Range<usize>) -> Result<Blob> {
        self.file().part(range.start, range.len(), "a field")
    }

    pub fn message(&mut self, range: Range<usize>) -> Result<Message> {
        let mut fields = Vec::new();
        self.cursor.position = range.start;
        while self.cursor.position < range.end {
            let key = self.varint()?;
            let field = match key & 7 {
                0 => Field::Varint(self.varint()?),
                1 => self.skip(8)?,
                2 => self.varint().and_then(|len| self.skip(len as usize))?,
                5 => self.skip(4)?,
                _ => return Err(damaged().with_detail("a field has no known type")),
            };
            let number = u32::try_from(key >> 3).ok().filter(|&number| number > 0).ok_or_else(damaged)?;
            fields.push((number, field));
            self.count += 1;
            limits::check_values(self.count)?;
        }
        if self.cursor.position > range.end {
            return Err(damaged().with_detail("a field reaches past the end of its message"));
        }
        Ok(Message(fields))
    }

    fn skip(&mut self, len: usize) -> Result<Field> {
        self.cursor.skip(len).map(|()| Field::Bytes(self.cursor.position - len..self.cursor.position))
    }

    fn varint(&mut self) -> Result<i64> {
        let mut failure = None;
        let mut bytes =
            std::iter::from_fn(|| self.cursor.take(1).map_err(|error| failure = Some(error)).ok().map(|byte| byte[0]));
        varint(&mut bytes).ok_or_else(|| failure.unwrap_or_else(damaged))
    }

    pub fn bytes(&mut self, range: Range<usize>) -> Result<&[u8]> {
        self.cursor.position = range.start;
        self.cursor.take(range.len())
    }

    pub fn texts(&mut self, message: &Message, number: u32) -> Result<Vec<String>> {
        message.ranges(number).map(|range| Ok(String::from_utf8_lossy(self.bytes(range)?).into_owned())).collect()
    }

    pub fn text(&mut self, message: &Message, number: u32) -> Result<String> {
        Ok(self.texts(message, number)?.pop().unwrap_or_default())
    }

    /// Pairs of a key and a value.
    pub fn properties(&mut self, message: &Message, number: u32) -> Result<Vec<(String, String)>> {
        let property = |range| {
            let property = self.message(range)?;
            Ok((self.text(&property, 1)?, self.text(&property, 2)?))
        };
        message.ranges(number).map(property).collect()
    }

    /// Visits a repeated integer field, packed or not.
    pub fn each_int(&mut self, message: &Message, number: u32, mut visit: impl FnMut(i64)) -> Result<()> {
        for field in message.all(number) {
            match field {
                Field::Varint(value) => visit(*value),
                Field::Bytes(range) => {
                    let mut bytes = self.blob(range.clone())?.read()?.into_iter();
                    while bytes.len() > 0 {
                        visit(varint(&mut bytes).ok_or_else(damaged)?);
                    }
                }
            }
        }
        Ok(())
    }

    /// The bytes of a repeated field of floats. They stay in the file if they are packed into one run.
    pub fn joined(&mut self, message: &Message, number: u32) -> Result<Blob> {
        let ranges: Vec<_> = message.ranges(number).collect();
        if let [range] = &ranges[..] {
            return self.blob(range.clone());
        }
        let mut bytes = Vec::new();
        for range in ranges {
            bytes.extend(self.bytes(range)?);
        }
        Ok(Blob::in_memory(self.file().path(), bytes))
    }
}
