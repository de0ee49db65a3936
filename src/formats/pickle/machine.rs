//! The stack machine that turns a pickle's opcodes into a graph. It calls nothing.

use std::collections::HashMap;
use std::mem::take;

use itertools::Itertools;

use super::arrays::Trailer;
use super::escapes;
use super::graph::{Call, Graph, Id, Node};
use crate::error::{Error, Result, bail, error};
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::formats::limits;

/// A longer string of Python 2 is taken for data, and left in the file.
const MAX_BYTE_STRING: usize = 1 << 20;

pub fn read(input: &mut Cursor) -> Result<Graph> {
    let mut machine = Machine::new(input);
    let root = machine.run(input)?;
    Ok(Graph { root, len: input.position - machine.start, ..machine.graph })
}

/// Whether `sample` is a pickle, or starts as picklers do: by remembering their first value.
pub fn runs(sample: &Blob) -> bool {
    let mut input = Cursor::new(sample, 0);
    let mut machine = Machine::new(&input);
    let has_ended = machine.run(&mut input).is_ok();
    (has_ended || [0, 1].iter().any(|slot| machine.memo.contains_key(slot))) && machine.graph.nodes.len() > 1
}

struct Machine {
    graph: Graph,
    stack: Vec<Id>,
    /// Heights of the stack.
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
    pushed: usize,
    start: usize,
    /// Bytes of data, which are passed over and so are no part of the header.
    skipped: usize,
    /// Whether it is reading a pickle that joblib wrote in the middle of another.
    is_nested: bool,
}

fn damaged(how: impl std::fmt::Display) -> Error {
    error!("its pickle is damaged: {how}")
}

impl Machine {
    fn new(input: &Cursor) -> Self {
        let graph = Graph { nodes: Vec::new(), root: 0, source: input.source().clone(), len: 0 };
        let (stack, marks, memo) = Default::default();
        Self { graph, stack, marks, memo, pushed: 0, start: input.position, skipped: 0, is_nested: false }
    }

    /// Runs up to the stop, and gives the result.
    fn run(&mut self, input: &mut Cursor) -> Result<Id> {
        loop {
            match input.take(1)?[0] {
                b'.' => return self.pop(),
                opcode => self.step(opcode, input)?,
            }
            limits::check_header_size(input.position - self.start - self.skipped)?;
            limits::check_values(self.pushed.max(self.marks.len()).max(self.memo.len()))?;
        }
    }

    fn step(&mut self, opcode: u8, input: &mut Cursor) -> Result<()> {
        match opcode {
            0x80 => drop(input.take(1)?), // PROTO
            0x95 => drop(input.take(8)?), // FRAME
            0x98 => {}                    // READONLY_BUFFER
            b'(' => self.marks.push(self.stack.len()),
            b'0' if self.marks.last() == Some(&self.stack.len()) => drop(self.marks.pop()),
            b'0' => drop(self.pop()?),
            b'1' => drop(self.pop_to_mark()?),
            b'2' => self.push(self.top()?),

            b'p' => self.remember(decimal(input)?)?,
            b'q' => self.remember(input.unsigned(1)?)?,
            b'r' => self.remember(input.unsigned(4)?)?,
            0x94 => self.remember(self.memo.len())?,
            b'g' => self.recall(decimal(input)?)?,
            b'h' => self.recall(input.unsigned(1)?)?,
            b'j' => self.recall(input.unsigned(4)?)?,

            b'a' | b's' => {
                let items = self.pop_last(if opcode == b'a' { 1 } else { 2 })?;
                self.extend(items, opcode == b's')?;
            }
            b'e' | b'u' | 0x90 => self.pop_to_mark().and_then(|items| self.extend(items, opcode == b'u'))?,
            b'b' => self.build(input)?,
            _ => {
                let node = self.node(opcode, input)?;
                let id = self.add(node);
                self.push(id);
            }
        }
        Ok(())
    }

    /// What an opcode that makes a new value makes.
    fn node(&mut self, opcode: u8, input: &mut Cursor) -> Result<Node> {
        Ok(match opcode {
            b'N' => Node::None,
            0x88 | 0x89 => Node::Bool(opcode == 0x88),
            b'K' => Node::Int(input.unsigned(1)? as i128),
            b'M' => Node::Int(input.unsigned(2)? as i128),
            b'J' => signed(input.take(4)?),
            0x8a => signed(counted(input, 1)?),
            0x8b => signed(counted(input, 4)?),
            b'I' | b'L' => match &*line(input)? {
                truth @ ("00" | "01") => Node::Bool(truth == "01"),
                digits => digits.trim_end_matches('L').parse().map_or(Node::Huge, Node::Int),
            },
            b'G' => Node::Float(f64::from_bits((input.unsigned(8)? as u64).swap_bytes())),
            b'F' => Node::Float(decimal(input)?),

            0x8c => string(counted(input, 1)?)?,
            b'X' => string(counted(input, 4)?)?,
            0x8d => string(counted(input, 8)?)?,
            b'V' => Node::Str(escapes::unicode(input.until(b'\n')?)),
            b'S' => {
                let bytes = escapes::quoted(input.until(b'\n')?).ok_or_else(|| damaged("a string is badly quoted"))?;
                byte_string(Blob::in_memory(self.graph.source.path(), bytes), true)?
            }
            b'C' | b'U' => self.bytes(input, 1, opcode == b'U')?,
            b'B' | b'T' => self.bytes(input, 4, opcode == b'T')?,
            0x8e | 0x96 => self.bytes(input, 8, false)?,

            b')' => Node::Tuple(Vec::new()),
            0x85..=0x87 => Node::Tuple(self.pop_last(usize::from(opcode - 0x84))?),
            b't' => Node::Tuple(self.pop_to_mark()?),
            b']' | 0x8f => Node::List(Vec::new()),
            b'l' | 0x91 => Node::List(self.pop_to_mark()?),
            b'}' => Node::Dict(Vec::new()),
            b'd' => Node::Dict(self.pop_to_mark()?),

            b'c' => global(input)?,
            0x93 => match self.pop_last(2)?.iter().map(|&id| &self.graph.nodes[id as usize]).collect_tuple() {
                Some((Node::Str(module), Node::Str(name))) => Node::Global(format!("{module:.200}.{name:.200}")),
                _ => return Err(damaged("it names a class by what is no string")),
            },
            b'Q' => Node::Persistent(self.pop()?),
            b'P' => Node::Persistent(self.add(Node::Str(line(input)?))),
            // NEXT_BUFFER: data that was sent apart from the pickle.
            0x97 => Node::Persistent(self.add(Node::None)),
            0x82..=0x84 => Node::Global(format!("copyreg.extension_{}", input.unsigned(1 << (opcode - 0x82))?)),
            // REDUCE and NEWOBJ, and NEWOBJ_EX with its keywords.
            b'R' | 0x81 | 0x92 => {
                let parts = self.pop_last(if opcode == 0x92 { 3 } else { 2 })?;
                call(parts[0], parts[1], parts[2..].into())
            }
            // INST and OBJ, from before protocol 2.
            b'i' | b'o' => {
                let mut arguments = self.pop_to_mark()?;
                let callee = match opcode {
                    b'o' if !arguments.is_empty() => arguments.remove(0),
                    _ => self.add(global(input)?),
                };
                call(callee, self.add(Node::Tuple(arguments)), Vec::new())
            }
            _ => bail!("its pickle is damaged: {opcode:#04x} is no opcode"),
        })
    }

    fn bytes(&mut self, input: &mut Cursor, width: usize, may_be_text: bool) -> Result<Node> {
        let len = input.unsigned(width)?;
        let blob = input.blob(len)?;
        self.skipped += len;
        byte_string(blob, may_be_text)
    }

    /// Gives an object its state. If it is joblib's wrapper, the array that follows is appended to it.
    fn build(&mut self, input: &mut Cursor) -> Result<()> {
        let (state, top) = (self.pop()?, self.top()?);
        let Node::Call(call) = &mut self.graph.nodes[top as usize] else {
            return Err(damaged("it sets the state of what is no object"));
        };
        call.state = Some(state);
        let data = match Trailer::of(&self.graph, top).filter(|_| !self.is_nested) {
            None => return Ok(()),
            Some(Trailer::Data { len, is_padded }) => {
                let padding = input.unsigned(is_padded.into())?;
                input.skip(padding)?;
                let data = byte_string(input.blob(len)?, false)?;
                self.skipped += len;
                self.add(data)
            }
            Some(Trailer::Pickle) => {
                let outer = (take(&mut self.stack), take(&mut self.marks), take(&mut self.memo));
                self.is_nested = true;
                let array = self.run(input)?;
                self.is_nested = false;
                (self.stack, self.marks, self.memo) = outer;
                array
            }
        };
        self.extend(vec![data], false)
    }

    fn add(&mut self, node: Node) -> Id {
        self.graph.nodes.push(node);
        self.graph.nodes.len() as Id - 1
    }

    fn push(&mut self, id: Id) {
        self.pushed += 1;
        self.stack.push(id);
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().ok_or_else(|| damaged("its stack runs out"))
    }

    fn pop(&mut self) -> Result<Id> {
        self.top().inspect(|_| self.stack.truncate(self.stack.len() - 1))
    }

    fn pop_last(&mut self, count: usize) -> Result<Vec<Id>> {
        let start = self.stack.len().checked_sub(count).ok_or_else(|| damaged("its stack runs out"))?;
        Ok(self.stack.drain(start..).collect())
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Id>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_last(count.ok_or_else(|| damaged("a mark is missing"))?)
    }

    fn remember(&mut self, slot: usize) -> Result<()> {
        self.memo.insert(slot, self.top()?);
        Ok(())
    }

    fn recall(&mut self, slot: usize) -> Result<()> {
        let id = *self.memo.get(&slot).ok_or_else(|| damaged(format_args!("it never stored value {slot}")))?;
        self.push(id);
        Ok(())
    }

    fn extend(&mut self, more: Vec<Id>, are_pairs: bool) -> Result<()> {
        let top = self.top()?;
        match &mut self.graph.nodes[top as usize] {
            Node::List(items) | Node::Dict(items) => items.extend(more),
            Node::Call(call) if are_pairs => call.assigned.extend(more),
            Node::Call(call) => call.appended.extend(more),
            _ => return Err(damaged("it adds to what is no container")),
        }
        Ok(())
    }
}

fn call(callee: Id, arguments: Id, appended: Vec<Id>) -> Node {
    Node::Call(Box::new(Call { callee, arguments, state: None, appended, assigned: Vec::new() }))
}

fn byte_string(blob: Blob, may_be_text: bool) -> Result<Node> {
    let text = (may_be_text && blob.len() <= MAX_BYTE_STRING).then(|| blob.read()).transpose()?;
    Ok(Node::Bytes { blob: Box::new(blob), text: text.and_then(|text| Some(String::from_utf8(text).ok()?.into())) })
}

/// Bytes that follow their length, which takes `width` bytes.
fn counted(input: &mut Cursor, width: usize) -> Result<&[u8]> {
    let len = input.unsigned(width)?;
    input.take(len)
}

fn string(bytes: &[u8]) -> Result<Node> {
    Ok(Node::Str(String::from_utf8_lossy(bytes).into_owned()))
}

fn signed(bytes: &[u8]) -> Node {
    let mut word = [if bytes.last() > Some(&0x7f) { 0xff } else { 0 }; 16];
    let Some(low) = word.get_mut(..bytes.len()) else { return Node::Huge };
    low.copy_from_slice(bytes);
    Node::Int(i128::from_le_bytes(word))
}

fn line(input: &mut Cursor) -> Result<String> {
    Ok(String::from_utf8_lossy(input.until(b'\n')?).into_owned())
}

fn decimal<T: std::str::FromStr>(input: &mut Cursor) -> Result<T> {
    line(input)?.parse().map_err(|_| damaged("a number is not one"))
}

fn global(input: &mut Cursor) -> Result<Node> {
    Ok(Node::Global(format!("{:.200}.{:.200}", line(input)?, line(input)?)))
}
