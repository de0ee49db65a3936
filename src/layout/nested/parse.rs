//! Layouts as CuTe's C++, its DSL and pycute print them.

use std::str::FromStr;

use unicode_width::UnicodeWidthStr;

use super::{ComposedLayout, MAX_NODES, NestedLayout, Swizzle, Tree};
use crate::error::{Error, Result, bail, error};
use crate::text;

/// How many characters a refusal shows on each side of the fault.
const SHOWN: usize = 40;

impl FromStr for ComposedLayout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut reader = Reader { text, rest: text, nodes: 0 };
        let (swizzle, offset) = reader.prefix()?;
        let shape = reader.tree()?;
        reader.expect(":")?;
        let stride = reader.tree()?;
        if !reader.rest.trim().is_empty() {
            return Err(reader.refusal("the end"));
        }
        Self::new(swizzle, offset, NestedLayout::new(&shape, &stride)?)
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    nodes: usize,
}

impl Reader<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.refusal(&format!("\"{token}\""))) }
    }

    /// C++ puts an underscore before a number that is known when compiling.
    fn number(&mut self) -> Result<isize> {
        self.take("_");
        let rest = self.rest.trim_start();
        let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(rest.len()));
        let number = digits
            .parse()
            .map_err(|_| self.refusal(if digits.len() > 18 { "a smaller number" } else { "a number" }))?;
        self.rest = rest;
        Ok(number)
    }

    fn tree(&mut self) -> Result<Tree<isize>> {
        self.nodes += 1;
        if self.nodes > 2 * MAX_NODES {
            bail!("this layout is past the limit of {MAX_NODES} sizes and tuples");
        }
        if !self.take("(") {
            return self.number().map(Tree::Leaf);
        }
        let mut items = Vec::new();
        while !self.take(")") {
            items.push(self.tree()?);
            if !self.take(",") && !self.rest.trim_start().starts_with(')') {
                return Err(self.refusal("\",\" or \")\""));
            }
        }
        Ok(Tree::Tuple(items))
    }

    /// The swizzle and the offset in front of a layout, if it has them.
    fn prefix(&mut self) -> Result<(Option<Swizzle>, isize)> {
        let separator = match () {
            () if self.take("Sw<") || self.take("S<") => ",",
            () if self.take("SW_") => "_",
            () => return Ok((None, 0)),
        };
        let bits = self.number()?;
        self.expect(separator)?;
        let mut base = self.number()?;
        self.expect(separator)?;
        let shift = self.number()?;
        if separator == "," {
            self.expect(">")?;
        }
        self.expect("o")?;
        let mut offset = 0;
        if self.take("smem_ptr[") {
            // This swizzle acts on byte addresses. On elements, its base is lower by their width.
            let Some(item_size) = self.number()?.checked_div(8).filter(|size| size.count_ones() == 1 && *size > 0)
            else {
                bail!("smem_ptr must name a width of 8 bits, or a power of two above that");
            };
            base = base.saturating_sub(item_size.ilog2() as isize);
            self.expect("b](unset)")?;
            self.expect("o")?;
        } else if self.rest.contains('o') {
            offset = self.number()?;
            self.expect("o")?;
        }
        Ok((Some(Swizzle::new(bits, base, shift)?), offset))
    }

    fn refusal(&self, expected: &str) -> Error {
        let (before, after) = self.text.split_at(self.text.len() - self.rest.trim_start().len());
        let place = before.chars().count();
        let shown = |chars: String| text::escape_controls(&chars).into_owned();
        let before = shown(before.chars().skip(place.saturating_sub(SHOWN)).collect());
        let fix = match after.starts_with('?') {
            true => "CuTe prints ? for a number that is known only when the kernel runs: put the number in",
            false => "write shape:stride, such as (4,8):(8,1) or Sw<3,3,3> o 0 o (8,64):(64,1)",
        };
        error!("this text is no layout: {expected} is expected at character {}", place + 1)
            .with_detail(format!("{before}{}", shown(after.chars().take(SHOWN).collect())))
            .with_detail(format!("{}^", " ".repeat(before.width())))
            .with_fix(fix)
    }
}
