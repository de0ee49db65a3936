//! The two ways in which protocol 0 spells a string on a line.

/// Python's `raw-unicode-escape`: Latin-1, with `\uXXXX` and `\UXXXXXXXX`.
pub fn unicode(mut line: &[u8]) -> String {
    let mut text = String::with_capacity(line.len());
    while let [first, rest @ ..] = line {
        let escaped = match line {
            [b'\\', b'u', digits @ ..] => number(digits, 4, 16),
            [b'\\', b'U', digits @ ..] => number(digits, 8, 16),
            _ => None,
        };
        let (code, rest) = escaped.unwrap_or(((*first).into(), rest));
        text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        line = rest;
    }
    text
}

/// The `repr` of a Python 2 string, with its quotes.
pub fn quoted(line: &[u8]) -> Option<Vec<u8>> {
    let ([b'\'', inner @ .., b'\''] | [b'"', inner @ .., b'"']) = line else { return None };
    let (mut bytes, mut inner) = (Vec::with_capacity(inner.len()), inner);
    while let [first, rest @ ..] = inner {
        let (byte, rest) = match inner {
            [b'\\', b'x', digits @ ..] => number(digits, 2, 16)?,
            [b'\\', b'0'..=b'7', ..] => (1..=3).rev().find_map(|len| number(rest, len, 8))?,
            [b'\\', b'n', rest @ ..] => (b'\n'.into(), rest),
            [b'\\', b'r', rest @ ..] => (b'\r'.into(), rest),
            [b'\\', b't', rest @ ..] => (b'\t'.into(), rest),
            [b'\\', same @ (b'\\' | b'\'' | b'"'), rest @ ..] => ((*same).into(), rest),
            [b'\\', ..] => return None,
            _ => ((*first).into(), rest),
        };
        bytes.push(byte as u8);
        inner = rest;
    }
    Some(bytes)
}

/// The number in the first `len` bytes, and what follows it.
fn number(bytes: &[u8], len: usize, radix: u32) -> Option<(u32, &[u8])> {
    let (digits, rest) = bytes.split_at_checked(len)?;
    Some((u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?, rest))
}
