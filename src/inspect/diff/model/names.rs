//! What a name says about an entry's place in a model.

use std::ops::Range;

use itertools::Itertools;

pub const SEPARATORS: [char; 2] = ['.', '/'];

/// Where the runs of digits are.
pub fn numbers(name: &str) -> Vec<Range<usize>> {
    let digits = name.bytes().positions(|byte| byte.is_ascii_digit()).map(|place| place..place + 1);
    digits
        .coalesce(|run, next| if run.end == next.start { Ok(run.start..next.end) } else { Err((run, next)) })
        .collect()
}

/// Whether the number is a whole part of the name, like the 3 and unlike the 1 in `h.3.ln_1`.
pub fn stands_alone(name: &str, number: &Range<usize>) -> bool {
    (number.start == 0 || name[..number.start].ends_with(SEPARATORS))
        && (number.end == name.len() || name[number.end..].starts_with(['.', '/', '#']))
}

/// The numbers that count layers: those that stand alone, or else the first.
fn counters(name: &str) -> Vec<Range<usize>> {
    let (alone, mut others): (Vec<_>, Vec<_>) =
        numbers(name).into_iter().partition(|number| stands_alone(name, number));
    others.truncate(1);
    if alone.is_empty() { others } else { alone }
}

/// What an entry shares with its siblings in other layers: `h.N.ln_1.weight`.
pub fn family(name: &str) -> String {
    let mut family = name.to_owned();
    counters(name).into_iter().rev().for_each(|number| family.replace_range(number, "N"));
    family
}

/// The name up to the number of its layer: `h.3`.
pub fn layer(name: &str) -> Option<&str> {
    counters(name).first().map(|number| &name[..number.end])
}

pub fn last_part(name: &str) -> &str {
    name.rsplit(SEPARATORS).next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_numbers_of_layers_are_taken_out() {
        let names = ["h.11.ln_1.weight", "block_3/fc2", "layer1.0.relu#2", "head"];
        assert_eq!(names.map(family), ["h.N.ln_1.weight", "block_N/fc2", "layer1.N.relu#2", "head"]);
        assert_eq!(names.map(layer), [Some("h.11"), Some("block_3"), Some("layer1.0"), None]);
    }
}
