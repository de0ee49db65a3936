//! The one table of builtins, which feeds dispatch, help, completion and the reference page.

#[cfg(test)]
pub mod answers;
mod compute;
mod cute;
mod devices;
mod diff;
mod draw;
mod files;
#[cfg(test)]
mod fuzz;
pub mod help;
mod inspection;
pub mod mirrors;
mod nn;
pub mod python;
mod shaping;

use std::sync::LazyLock;

use foldhash::HashMap;

use super::call::Call;
use super::signature::Signature;
use super::{Rules, Value};
use crate::error::Result;

/// The table's sections, in the order of the reference page.
#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Builtin])] = &[
    // Constructors and layout
    ("Constructors", shaping::construct::ROWS),
    ("Ranges and grids", shaping::ranges::ROWS),
    ("NumPy's shorthands", shaping::shorthands::ROWS),
    ("Properties", shaping::properties::ROWS),
    ("Dtypes", shaping::dtypes::ROWS),
    ("Memory", shaping::memory::ROWS),
    ("Bases, and layouts changed in place", shaping::identity::ROWS),
    ("Reordering axes", shaping::axes::ROWS),
    ("Setting strides", shaping::strided::ROWS),
    ("Splitting", shaping::splits::ROWS),
    ("Reshaping", shaping::reshapes::ROWS),
    ("Copies and casts", shaping::casts::ROWS),
    ("Joining", shaping::joins::ROWS),
    ("Repeating and rolling", shaping::repeats::ROWS),
    ("Padding", shaping::padding::ROWS),
    ("Triangles and diagonals", shaping::triangles::ROWS),
    ("Moving pixels", shaping::pictures::ROWS),
    ("Gathering", shaping::gathers::ROWS),
    ("Flat indices", shaping::flat_indices::ROWS),
    ("Scattering", shaping::scatters::ROWS),
    ("Writing in place", shaping::writes::ROWS),

    // Arithmetic
    ("Random tensors", compute::random::ROWS),
    ("Functions of each element", compute::unary::ROWS),
    ("Functions of pairs", compute::binary::ROWS),
    ("Choosing", compute::choice::ROWS),
    ("Arithmetic in place", compute::in_place::ROWS),
    ("Reductions", compute::reductions::ROWS),
    ("Sorting", compute::sorting::ROWS),
    ("Products", compute::products::ROWS),
    ("Order statistics", compute::statistics::ROWS),
    ("Counting and searching", compute::counting::ROWS),
    ("Norms", compute::norms::ROWS),
    ("einops", compute::einops::ROWS),
    ("Equality", compute::closeness::ROWS),

    // Networks
    ("Activations", nn::activations::ROWS),
    ("Network functions", nn::functions::ROWS),
    ("Attention", nn::attention::ROWS),
    ("Convolution", nn::convolution::ROWS),
    ("Pooling", nn::pooling::ROWS),
    ("Interpolation", nn::interpolation::ROWS),
    ("Normalisation", nn::normalisation::ROWS),
    ("Losses", nn::losses::ROWS),
    ("Layers with weights", nn::weighted::ROWS),
    ("Layers without weights", nn::layers::ROWS),
    ("Containers of layers, and a layer's methods", nn::containers::ROWS),

    // Files, comparing, devices and figures
    ("Devices", devices::ROWS),
    ("Mirrors", mirrors::ROWS),
    ("Figures", draw::ROWS),
    ("Files", files::ROWS),
    ("Comparing", diff::ROWS),

    // Kernel layouts
    ("CuTe layouts", cute::construct::ROWS),
    ("CuTe's algebra", cute::algebra::ROWS),
    ("Threads and values", cute::threads::ROWS),
    ("A warp's reads", cute::access::ROWS),

    // Inspection and Python
    ("Inspection", inspection::ROWS),
    ("Python's functions", python::basics::ROWS),
    ("Iteration", python::iteration::ROWS),
    ("Attributes and types", python::objects::ROWS),
    ("Lists and tuples", python::lists::ROWS),
    ("Dicts and sets", python::dicts::ROWS),
    ("Strings", python::strings::ROWS),
    ("Numbers", python::math::ROWS),
    ("Python's library, and `with`", python::library::ROWS),
];

pub struct Builtin {
    /// Every way to write it, between spaces:
    ///
    /// | Spelling | Is |
    /// |---|---|
    /// | `torch.f`, `np.f`, `F.f`, `np.linalg.f`, … | a function of that module |
    /// | `*.f` | both `torch.f` and `np.f` |
    /// | `Tensor.f`, `ndarray.f`, `dict.f`, … | a method of that type; the receiver is the first argument |
    /// | `.f` | both `Tensor.f` and `ndarray.f` |
    /// | `f` | a bare function: Python's or tx's own |
    ///
    /// A spelling that one library lacks is lent to it, and every function can be written bare.
    pub spellings: &'static str,
    /// Only a property's is `self`, and `subscript` stands in square brackets. The defaults are the ones that apply.
    pub signature: &'static Signature,
    pub effect: Effect,
    /// One sentence.
    pub summary: &'static str,
    /// One line that the tests run, with nothing bound beforehand.
    pub example: &'static str,
    pub run: fn(&mut Call) -> Result<Value>,
    /// Whether it exists to take a tensor from the other library, so that mixing them needs no note.
    pub converts: bool,
    /// What the library that lacks it writes instead, where no spelling of this row says so.
    pub counterpart: Option<&'static str>,
}

/// What a builtin does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Creates,
    Views,
    Copies,
    /// The summary says when it does which.
    ViewsOrCopies,
    /// As `ViewsOrCopies`, and a history keeps the steps that it stands for.
    Steps,
    Computes,
    Writes,
    /// Gives a plain value, or returns a tensor that it did not make.
    Answers,
    /// As `Answers`, for Python's own functions, which take containers that hold themselves or nest without limit.
    Handles,
    /// As `Handles`, and it only goes through its arguments, so a `range` among them need not be a list.
    Iterates,
    /// As `Iterates`. It gives an iterator, which becomes a list unless that is only to be gone through too.
    Lists,
    /// Changes something outside the workspace. A preview does not run it.
    Acts,
}

/// A row of the table. `converts` and `counterpart` may be left out.
macro_rules! row {
    (
        spellings: $spellings:expr, signature: $signature:expr, effect: $effect:expr, summary: $summary:expr,
        example: $example:expr, run: $run:expr $(, converts: $converts:expr)? $(, counterpart: $counterpart:expr)? $(,)?
    ) => {
        $crate::eval::builtins::Builtin {
            spellings: $spellings,
            signature: {
                static SIGNATURE: $crate::eval::signature::Signature = $crate::eval::signature::Signature::new($signature);
                &SIGNATURE
            },
            effect: $effect,
            summary: $summary,
            example: $example,
            run: $run,
            converts: false $(|| $converts)?,
            counterpart: [$(Some($counterpart),)? None][0],
        }
    };
}
use row;

impl Effect {
    pub fn is_pythons(self) -> bool {
        matches!(self, Self::Handles | Self::Iterates | Self::Lists)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Creates => "allocates",
            Self::Views => "view",
            Self::Copies => "copy",
            Self::ViewsOrCopies | Self::Steps => "view or copy",
            Self::Computes => "computes a new tensor",
            Self::Writes => "writes in place",
            Self::Answers | Self::Handles | Self::Iterates | Self::Lists => "copies nothing",
            Self::Acts => "acts outside tx",
        }
    }
}

impl Builtin {
    /// Read without brackets. Its function finds the receiver as the argument `self`.
    pub fn is_property(&self) -> bool {
        self.signature.as_str() == "self"
    }

    /// Written with square brackets, as `np.mgrid[…]` is.
    pub fn is_subscripted(&self) -> bool {
        self.signature.as_str() == "subscript"
    }

    /// How the library of `rules` writes what this row does.
    pub fn counterpart_in(&self, rules: Rules) -> Option<String> {
        let native = |(owner, name)| match owner {
            _ if owner == rules.module() => Some(format!("{owner}.{name}")),
            _ => (owner == rules.tensor_type()).then(|| format!(".{name}")),
        };
        self.counterpart.map(str::to_owned).or_else(|| self.names().find_map(native))
    }

    /// Each spelling as its owner (empty if bare) and its name.
    pub fn names(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        self.spellings.split_whitespace().flat_map(|spelling| {
            let (owners, name) = match spelling.rsplit_once('.') {
                Some(("*", name)) => ([Some("torch"), Some("np")], name),
                Some(("", name)) => ([Some("Tensor"), Some("ndarray")], name),
                Some((owner, name)) => ([Some(owner), None], name),
                None => ([Some(""), None], spelling),
            };
            owners.into_iter().flatten().map(move |owner| (owner, name))
        })
    }
}

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    SECTIONS.iter().flat_map(|(_, rows)| *rows)
}

/// Each owner that has a row of this name, with that row. The owner of a bare function is empty.
pub fn named(name: &str) -> Option<(&'static str, &'static [(&'static str, &'static Builtin)])> {
    type Owners = Vec<(&'static str, &'static Builtin)>;
    static BY_NAME: LazyLock<HashMap<&str, Owners>> = LazyLock::new(|| {
        let mut index = HashMap::<_, Owners>::with_capacity_and_hasher(1024, Default::default());
        for builtin in all() {
            builtin.names().for_each(|(owner, name)| index.entry(name).or_default().push((owner, builtin)));
        }
        index
    });
    BY_NAME.get_key_value(name).map(|(name, owners)| (*name, &owners[..]))
}

/// The row spelled `owner.name`.
pub fn find(owner: &str, name: &str) -> Option<&'static Builtin> {
    named(name)?.1.iter().find(|(known, _)| *known == owner).map(|&(_, builtin)| builtin)
}
