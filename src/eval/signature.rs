//! A builtin's parameter list: parsed once, and then matched to the arguments of each call.

use std::fmt;
use std::sync::OnceLock;

use super::call::Arguments;
use super::{Value, modules};
use crate::error::{Result, bail, error};
use crate::text;

/// Parameters between `, `, much as Python writes them.
///
/// | Item | Is |
/// |---|---|
/// | `x\|input` | one parameter with two keywords; the builtin reads it by the first |
/// | `dim=0` | optional; the default is a literal without spaces, or a constant of `torch` |
/// | `*shape`, `**sizes` | a tuple of the other positional arguments, and a dict of the other keywords |
/// | `*` | only keywords follow |
pub struct Signature {
    text: &'static str,
    parameters: OnceLock<Vec<Parameter>>,
}

pub struct Parameter {
    pub name: &'static str,
    /// Between bars.
    keywords: &'static str,
    pub kind: ParameterKind,
    /// Absent if the argument is required. A gathering parameter's is `None`.
    pub default: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    Positional,
    KeywordOnly,
    VarPositional,
    VarKeyword,
}

impl Signature {
    pub const fn new(text: &'static str) -> Self {
        Self { text, parameters: OnceLock::new() }
    }

    pub fn as_str(&self) -> &'static str {
        self.text
    }

    pub fn parameters(&self) -> &[Parameter] {
        self.parameters.get_or_init(|| parse(self.text))
    }

    /// The argument for each parameter, if one was given.
    pub fn bind(&self, callee: &str, arguments: Arguments) -> Result<Vec<Option<Value>>> {
        let (parameters, given) = (self.parameters(), arguments.positional.len());
        let mut positional = arguments.positional.into_iter();
        let take = |parameter: &Parameter| match parameter.kind {
            ParameterKind::Positional => positional.next(),
            ParameterKind::VarPositional if positional.len() > 0 => Some(Value::tuple(positional.by_ref())),
            _ => None,
        };
        let mut bound: Vec<_> = parameters.iter().map(take).collect();
        if positional.len() > 0 {
            let most = text::counted(given - positional.len(), "argument", "arguments");
            bail!("{callee} takes at most {most}, and got {given}");
        }
        let gatherer = parameters.iter().position(|parameter| parameter.kind == ParameterKind::VarKeyword);
        let mut gathered = Vec::new();
        for (keyword, value) in &arguments.keywords {
            let takes = |parameter: &Parameter| {
                (gatherer.is_none() || parameter.kind != ParameterKind::VarPositional)
                    && parameter.keywords().any(|known| known == keyword)
            };
            match parameters.iter().position(takes) {
                Some(place) if bound[place].is_none() => bound[place] = Some(value.clone()),
                _ if gatherer.is_some() => gathered.push((keyword.as_str(), value.clone())),
                Some(_) => bail!("{callee} got {keyword} twice"),
                // There are no gradients here.
                None if keyword == "requires_grad" => {}
                None => {
                    let known = parameters.iter().flat_map(Parameter::keywords);
                    return Err(error!("{callee} has no argument named {keyword}").suggesting(keyword, known));
                }
            }
        }
        if let Some(place) = gatherer {
            bound[place] = Some(Value::record(gathered));
        }
        match parameters.iter().zip(&bound).find(|(parameter, value)| parameter.default.is_none() && value.is_none()) {
            Some((missing, _)) => bail!("{callee} needs its argument {}", missing.name),
            None => Ok(bound),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

impl Parameter {
    fn keywords(&self) -> impl Iterator<Item = &'static str> {
        self.keywords.split('|').filter(|_| self.kind != ParameterKind::VarKeyword)
    }
}

fn parse(text: &'static str) -> Vec<Parameter> {
    let (mut parameters, mut plain) = (Vec::new(), ParameterKind::Positional);
    for item in text.split(", ").filter(|item| !item.is_empty()) {
        let (declared, default) = item.split_once('=').map_or((item, None), |(declared, text)| (declared, Some(text)));
        let keywords = declared.trim_start_matches('*');
        let (kind, default) = match declared.len() - keywords.len() {
            0 => (plain, default.map(|text| literal(text).unwrap_or_else(|| panic!("{item} has no literal default")))),
            1 => (ParameterKind::VarPositional, Some(Value::None)),
            _ => (ParameterKind::VarKeyword, Some(Value::None)),
        };
        if kind == ParameterKind::VarPositional {
            plain = ParameterKind::KeywordOnly;
        }
        if let Some(name) = keywords.split('|').next().filter(|name| !name.is_empty()) {
            parameters.push(Parameter { name, keywords, kind, default });
        }
    }
    parameters
}

fn literal(text: &str) -> Option<Value> {
    let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    if let Some(string) = between('"', '"').or(between('\'', '\'')) {
        return Some(string.replace("\\n", "\n").into());
    }
    if let Some(items) = between('(', ')') {
        return items.split_terminator(',').map(literal).collect::<Option<Vec<_>>>().map(Value::tuple);
    }
    match text {
        "None" => Some(Value::None),
        "True" | "False" => Some((text == "True").into()),
        _ => text
            .parse()
            .map(Value::Int)
            .or(text.parse().map(Value::Float))
            .ok()
            .or_else(|| modules::constant("torch", text)),
    }
}

#[cfg(test)]
mod tests {
    use crate::eval::builtins;
    use crate::eval::testing::{assert_refused, assert_shown};

    #[test]
    fn every_default_in_the_table_is_a_literal() {
        let defaults = builtins::all().flat_map(|row| row.signature.parameters()).filter(|it| it.default.is_some());
        assert!(defaults.count() > 500);
    }

    #[test]
    fn arguments_bind_as_in_python() {
        assert_shown(&[
            ("torch.flatten(input=ones(2, 3, 4), end_dim=1).shape", "(6, 4)"),
            ("zeros(size=(2, 3), requires_grad=True).shape", "(2, 3)"),
        ]);
        assert_refused(&[
            ("ones(2).unsqueeze()", "unsqueeze needs its argument dim"),
            ("ones(2).unsqueeze(0, 1)", "takes at most 2 arguments, and got 3"),
            ("ones(2).unsqueeze(0, axis=1)", "got axis twice"),
            ("ones(2).sum(dimm=0)", "no argument named dimm"),
            ("torch.add(ones(2), 1, 2)", "takes at most 2 arguments"),
        ]);
    }
}
