//! The methods of strings that names of weights and messages need.

use itertools::Itertools;

use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Handles, Iterates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Value, sequence, show};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "str.join", signature: "x, items", effect: Iterates,
        summary: "Some strings, with this one between them.", example: "\" \".join([\"b\", \"h\"])", run: join },
    row! { spellings: "str.split", signature: "x, sep=None, maxsplit=-1", effect: Handles,
        summary: "The parts of a string between separators.", example: "\"h.0.attn\".split(\".\")", run: split },
    row! { spellings: "str.rsplit", signature: "x, sep, maxsplit=-1", effect: Handles,
        summary: "As split, counting from the end.", example: "\"h.0.attn\".rsplit(\".\", 1)", run: split_from_the_end },
    row! { spellings: "str.partition", signature: "x, part", effect: Handles,
        summary: "What comes before a part, the part, and what comes after it.", example: "\"cuda:0\".partition(\":\")",
        run: |call| with_part(call, |text, part| Value::tuple(text.split_once(part).map_or([text, "", ""], |(a, b)| [a, part, b]))) },
    row! { spellings: "str.startswith", signature: "x, part", effect: Handles,
        summary: "Whether a string starts or ends with another.", example: "\"cuda:0\".startswith(\"cuda\")",
        run: |call| has_end(call, |text, part| text.starts_with(part)) },
    row! { spellings: "str.endswith", signature: "x, part", effect: Handles,
        summary: "Whether a string starts or ends with another.", example: "\"ln.bias\".endswith((\"bias\", \"scale\"))",
        run: |call| has_end(call, |text, part| text.ends_with(part)) },
    row! { spellings: "str.removeprefix", signature: "x, part", effect: Handles,
        summary: "The string without that start or end.", example: "\"model.wte\".removeprefix(\"model.\")",
        run: |call| with_part(call, |text, part| text.strip_prefix(part).unwrap_or(text).into()) },
    row! { spellings: "str.removesuffix", signature: "x, part", effect: Handles,
        summary: "The string without that start or end.", example: "\"ln.bias\".removesuffix(\".bias\")",
        run: |call| with_part(call, |text, part| text.strip_suffix(part).unwrap_or(text).into()) },
    row! { spellings: "str.find", signature: "x, part", effect: Handles,
        summary: "Where a part first stands, or -1.", example: "\"NCHW\".find(\"H\")",
        run: |call| with_part(call, |text, part| position(text, part).map_or(Value::Int(-1), Value::from)) },
    row! { spellings: "str.index", signature: "x, part", effect: Handles,
        summary: "Where a part first stands.", example: "\"NCHW\".index(\"H\")", run: |call| {
            let (text, part): (String, String) = (call.get("x")?, call.get("part")?);
            position(&text, &part).map(Value::from).ok_or_else(|| error!("{} is not in the string", show::quoted(&part)))
        } },
    row! { spellings: "str.count", signature: "x, part", effect: Handles,
        summary: "How often a part occurs.", example: "\"h.0.attn\".count(\".\")",
        run: |call| with_part(call, |text, part| text.matches(part).count().into()) },
    row! { spellings: "str.replace", signature: "x, old, new, count=-1", effect: Handles,
        summary: "The string with one part in place of another.", example: "\"h.0\".replace(\"h\", \"blk\")", run: replace },
    row! { spellings: "str.strip", signature: "x, chars=None", effect: Handles,
        summary: "The string without spaces, or some letters, at its ends.", example: "\" a \".strip()",
        run: |call| strip(call, |text, is_cut| text.trim_matches(is_cut)) },
    row! { spellings: "str.lstrip", signature: "x, chars=None", effect: Handles,
        summary: "The string without spaces, or some letters, at its ends.", example: "\"007\".lstrip(\"0\")",
        run: |call| strip(call, |text, is_cut| text.trim_start_matches(is_cut)) },
    row! { spellings: "str.rstrip", signature: "x, chars=None", effect: Handles,
        summary: "The string without spaces, or some letters, at its ends.", example: "\"t_\".rstrip(\"_\")",
        run: |call| strip(call, |text, is_cut| text.trim_end_matches(is_cut)) },
    row! { spellings: "str.lower", signature: "x", effect: Handles,
        summary: "The string in small or capital letters.", example: "\"GELU\".lower()",
        run: |call| Ok(call.get::<String>("x")?.to_lowercase().into()) },
    row! { spellings: "str.upper", signature: "x", effect: Handles,
        summary: "The string in small or capital letters.", example: "\"nchw\".upper()",
        run: |call| Ok(call.get::<String>("x")?.to_uppercase().into()) },
    row! { spellings: "str.isdigit", signature: "x", effect: Handles,
        summary: "Whether the string is only the digits 0 to 9.", example: "\"12\".isdigit()",
        run: |call| call.get("x").map(|text: String| (!text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())).into()) },
    row! { spellings: "str.format", signature: "*values, **named", effect: Handles,
        summary: "The string with values in its fields: `{}`, `{0}`, `{name:spec}`.",
        example: "\"{} by {w:.1f}\".format(2, w=3)", run: format },
];

fn position(text: &str, part: &str) -> Option<usize> {
    text.find(part).map(|at| text[..at].chars().count())
}

fn with_part(call: &mut Call, answer: fn(&str, &str) -> Value) -> Result<Value> {
    Ok(answer(&call.get::<String>("x")?, &call.get::<String>("part")?))
}

fn has_end(call: &mut Call, fits: fn(&str, &str) -> bool) -> Result<Value> {
    let (text, parts): (String, Vec<String>) = (call.get("x")?, call.get("part")?);
    Ok(parts.iter().any(|part| fits(&text, part)).into())
}

fn strip(call: &mut Call, trim: for<'a> fn(&'a str, &dyn Fn(char) -> bool) -> &'a str) -> Result<Value> {
    let (text, letters) = (call.get::<String>("x")?, call.optional::<String>("chars")?);
    Ok(trim(&text, &|letter| letters.as_ref().map_or(letter.is_whitespace(), |cut| cut.contains(letter))).into())
}

fn join(call: &mut Call) -> Result<Value> {
    let (separator, mut text) = (call.get::<String>("x")?, String::new());
    for (nth, item) in call.items("items")?.iter().enumerate() {
        text.extend([if nth > 0 { &separator } else { "" }, &call.convert::<String>(item)?]);
        show::check_length(&text)?;
    }
    Ok(text.into())
}

/// A limit on a count, of which a negative one is none.
fn limit(call: &mut Call, parameter: &str) -> Result<usize> {
    Ok(usize::try_from(call.get::<isize>(parameter)?).unwrap_or(isize::MAX as usize))
}

/// The text to split, its separator, and the most parts.
fn to_split(call: &mut Call) -> Result<(String, Option<String>, usize)> {
    let (text, separator) = (call.get::<String>("x")?, call.optional::<String>("sep")?);
    if separator.as_deref() == Some("") {
        bail!("the separator is empty");
    }
    sequence::afford(call.context, text.len() / 2)?;
    Ok((text, separator, limit(call, "maxsplit")? + 1))
}

fn split(call: &mut Call) -> Result<Value> {
    let (text, separator, most) = to_split(call)?;
    if let Some(separator) = separator {
        return Ok(Value::list(text.splitn(most, &separator)));
    }
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while let Some((word, after)) = rest.split_once(char::is_whitespace).filter(|_| words.len() + 1 < most) {
        words.push(word);
        rest = after.trim_start();
    }
    Ok(Value::list(words.into_iter().chain(Some(rest).filter(|rest| !rest.is_empty()))))
}

fn split_from_the_end(call: &mut Call) -> Result<Value> {
    let (text, Some(separator), most) = to_split(call)? else { bail!("rsplit needs a separator") };
    Ok(Value::list(text.rsplitn(most, &separator).collect_vec().into_iter().rev()))
}

fn replace(call: &mut Call) -> Result<Value> {
    let (text, old, new): (String, String, String) = (call.get("x")?, call.get("old")?, call.get("new")?);
    let count = text.matches(&old).count().min(limit(call, "count")?);
    sequence::afford(call.context, count.saturating_mul(new.len()) / size_of::<Value>())?;
    Ok(text.replacen(&old, &new, count).into())
}

fn format(call: &mut Call) -> Result<Value> {
    let [Value::Str(template), values @ ..] = &call.items("values")?[..] else { bail!("format needs a string") };
    let (named, mut unnumbered) = (call.value("named").as_dict().unwrap_or_default(), values.iter());
    let (mut text, mut rest) = (String::new(), &**template);
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = rest[at..].split_at(1);
        text.push_str(&rest[..at]);
        if let Some(after) = after.strip_prefix(brace) {
            text.push_str(brace);
            rest = after;
            continue;
        }
        let Some((field, after)) = after.split_once('}').filter(|_| brace == "{") else {
            bail!("this `{brace}` has no partner; a brace itself is written twice")
        };
        let (name, spec) = field.split_once(':').unwrap_or((field, ""));
        let value = match name.parse::<usize>() {
            Ok(nth) => values.get(nth),
            Err(_) if name.is_empty() => unnumbered.next(),
            Err(_) => named.field(name),
        };
        let value = value
            .ok_or_else(|| error!("no argument fills {{{field}}}").with_fix("an f-string takes any expression"))?;
        text.push_str(&show::format(call.context, value, spec)?);
        show::check_length(&text)?;
        rest = after;
    }
    Ok((text + rest).into())
}
