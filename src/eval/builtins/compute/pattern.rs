//! One side of an einops pattern, such as `b (h w) ... 1`.

use std::fmt;

use itertools::Itertools;

use crate::error::{Result, bail, error};
use crate::layout::{MAX_RANK, rank_limit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis<'a> {
    Named(&'a str),
    /// A number other than 1. `place` distinguishes it from others of its length.
    Anonymous {
        length: usize,
        place: usize,
    },
    Ellipsis,
    /// The nth of the axes that `...` stands for.
    Elided(usize),
}

impl fmt::Display for Axis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Anonymous { length, .. } => length.fmt(f),
            Self::Ellipsis | Self::Elided(_) => f.write_str("..."),
        }
    }
}

/// The elementary axes that make up one axis of a tensor; none for `1` and `()`.
#[derive(Clone)]
pub struct Group<'a> {
    pub axes: Vec<Axis<'a>>,
    pub is_bracketed: bool,
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.axes[..] {
            [] => f.write_str("1"),
            [axis] => axis.fmt(f),
            axes => write!(f, "({})", axes.iter().join(" ")),
        }
    }
}

pub struct Side<'a>(pub Vec<Group<'a>>);

impl<'a> Side<'a> {
    /// Both sides of `left -> right`.
    pub fn pair(pattern: &'a str) -> Result<[Self; 2]> {
        let Some((left, right)) = pattern.split_once("->") else {
            return Err(error!("the pattern has no ->").with_fix("write both sides, as in \"b h w c -> b c (h w)\""));
        };
        Ok([Self::parse(left, 0)?, Self::parse(right, pattern.len())?])
    }

    /// `first_place` keeps this side's anonymous axes apart from another's. `_` and, in einsum, any name may repeat.
    pub fn parse(text: &'a str, first_place: usize) -> Result<Self> {
        let (mut groups, mut open) = (Vec::new(), None);
        for (place, word) in words(text).enumerate() {
            if place > 4 * MAX_RANK {
                return Err(rank_limit(place));
            }
            match (word, &mut open) {
                ("(", None) => open = Some(Vec::new()),
                ("(", Some(_)) => bail!("brackets in a pattern cannot nest"),
                (")", _) => {
                    let axes = open.take().ok_or_else(|| error!("the pattern closes a bracket that is not open"))?;
                    groups.push(Group { axes, is_bracketed: true });
                }
                (_, Some(axes)) => axes.extend(axis(word, first_place + place)?),
                (_, None) => {
                    groups.push(Group { axes: Vec::from_iter(axis(word, first_place + place)?), is_bracketed: false });
                }
            }
        }
        if open.is_some() {
            bail!("the pattern leaves a bracket open");
        }
        Ok(Self(groups))
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis<'a>> + Clone {
        self.0.iter().flat_map(|group| group.axes.iter().copied())
    }

    pub fn check_distinct(&self) -> Result<()> {
        match self.axes().filter(|&axis| axis != Axis::Named("_")).duplicates().next() {
            Some(axis) => bail!("{axis} stands twice on one side of the pattern"),
            None => Ok(()),
        }
    }

    pub fn has_ellipsis(&self) -> bool {
        self.axes().contains(&Axis::Ellipsis)
    }

    /// How many axes `...` stands for in a tensor of `rank`.
    pub fn elided_in(&self, rank: usize) -> Result<usize> {
        let named = self.0.len() - usize::from(self.has_ellipsis());
        if self.0.iter().any(|group| group.is_bracketed && group.axes.contains(&Axis::Ellipsis)) {
            bail!("... cannot stand in brackets on the left");
        }
        match rank.checked_sub(named) {
            Some(elided) if elided == 0 || self.has_ellipsis() => Ok(elided),
            _ => bail!("\"{}\" describes {named} axes, and the tensor has {rank}", self.0.iter().join(" ")),
        }
    }

    /// Spells `...` out as `count` axes.
    pub fn expanded(&self, count: usize) -> Self {
        let spelled = |&axis: &Axis<'a>| match axis {
            Axis::Ellipsis => (0..count).map(Axis::Elided).collect(),
            _ => vec![axis],
        };
        let groups = self.0.iter().flat_map(|group| {
            let axes = group.axes.iter().flat_map(spelled);
            match group.axes[..] {
                [Axis::Ellipsis] if !group.is_bracketed => {
                    axes.map(|axis| Group { axes: vec![axis], ..*group }).collect()
                }
                _ => vec![Group { axes: axes.collect(), ..*group }],
            }
        });
        Self(groups.collect())
    }
}

/// Brackets, and what stands between them and spaces.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split_whitespace().flat_map(|word| word.split_inclusive(['(', ')']));
    let parted = pieces.flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(['(', ')']).len())));
    parted.filter(|word| !word.is_empty())
}

fn axis(word: &str, place: usize) -> Result<Option<Axis<'_>>> {
    let is_name = word.chars().all(|c| c.is_alphanumeric() || c == '_') && !word.starts_with(char::is_numeric);
    Ok(match word.parse() {
        Ok(1) => None,
        Ok(length) if length > 0 => Some(Axis::Anonymous { length, place }),
        _ if word == "..." || word == "…" => Some(Axis::Ellipsis),
        _ if is_name => Some(Axis::Named(word)),
        _ => return Err(error!("{word:?} is no axis name").with_fix("put spaces between names, and no commas")),
    })
}
