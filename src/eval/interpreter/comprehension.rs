//! Comprehensions and generator expressions.

use std::sync::Arc;

use super::Interpreter;
use super::frame::Frame;
use crate::error::Result;
use crate::eval::call::Site;
use crate::eval::heap::Shared;
use crate::eval::iterate::Iter;
use crate::eval::{Dict, Items, Key, Value, sequence};
use crate::syntax::ast::{Collects, Comprehension};

/// A comprehension between two of its elements.
#[derive(Clone)]
pub struct Generator {
    code: Arc<Comprehension>,
    source: Arc<str>,
    pub frame: Frame,
    /// The `for` clauses that are in progress, outermost first.
    pub loops: Vec<Iter>,
}

impl Interpreter<'_> {
    pub(super) fn comprehension(&mut self, code: &Arc<Comprehension>) -> Result<Value> {
        // As in Python, the first sequence is found at once, and outside the comprehension's own scope.
        let loops = vec![self.iterate(&code.clauses[0].items)?];
        let frame = Frame::of(&code.variables, Vec::new(), self.frame.as_ref());
        let mut generator = Generator { code: Arc::clone(code), source: Arc::clone(self.source), frame, loops };
        let (list, dict) = match code.collects {
            Collects::Lazily => return Ok(Iter::Generator(Box::new(generator)).into_value()),
            _ => (Shared::new(Items::default()), Shared::new(Dict::default())),
        };
        let (site, mut length) = (&mut self.site(), 0);
        while let Some(element) = generator.advance(site)? {
            let added = match (code.collects, &element) {
                (Collects::Set, member) => {
                    Key::new(member).and_then(|key| sequence::insert(site, &dict, key, Value::None))
                }
                (Collects::Dict, Value::Tuple(pair)) => {
                    Key::new(&pair[0]).and_then(|key| sequence::insert(site, &dict, key, pair[1].clone()))
                }
                _ => sequence::splice(site, &list, length..length, vec![element]).map(|()| length += 1),
            };
            added.map_err(|error| error.at(code.element.span.clone()))?;
        }
        Ok(match code.collects {
            Collects::Set => Value::Set(dict),
            Collects::Dict => Value::Dict(dict),
            _ => Value::List(list),
        })
    }
}

impl Generator {
    /// The next element, for code that may have another source.
    pub fn next(&mut self, site: &mut Site) -> Result<Option<Value>> {
        self.advance(site).map_err(|error| error.leaving("a generator expression", &self.source))
    }

    fn advance(&mut self, site: &mut Site) -> Result<Option<Value>> {
        let frame = Some(self.frame.clone());
        let mut interpreter = Interpreter { context: site.context, runtime: site.runtime, source: &self.source, frame };
        'items: while let depth @ 1.. = self.loops.len() {
            let clause = &self.code.clauses[depth - 1];
            let Some(item) = interpreter.next_item(&mut self.loops[depth - 1], &clause.items)? else {
                self.loops.pop();
                continue;
            };
            interpreter.assign(&clause.target, item)?;
            for condition in &clause.conditions {
                if !interpreter.holds(condition)? {
                    continue 'items;
                }
            }
            match self.code.clauses.get(depth) {
                Some(inner) => self.loops.push(interpreter.iterate(&inner.items)?),
                None => return interpreter.evaluate(&self.code.element).map(Some),
            }
        }
        Ok(None)
    }
}
