//! Which thread holds which element in a tensor-core instruction.
//!
//! The PTX manual gives a formula for each shape and type, and all are one pattern. Four neighbouring
//! threads share a row, each with one register's worth of neighbouring columns. A thread's further
//! registers lie 8 rows down, and then to the right. In `wgmma`, each of four warps has 16 rows.

use itertools::Itertools;

use super::{Leaf, NestedLayout, Tree};
use crate::error::{Error, Result, bail, error};
use crate::text;

/// Input types that share their fragments.
struct Inputs {
    types: &'static [&'static str],
    per_register: usize,
    /// The m and k of each instruction. An m of 64 is `wgmma`.
    shapes: &'static [[usize; 2]],
}

/// A name without a type means the first of these that has its shape.
const INPUTS: [Inputs; 6] = [
    Inputs { types: &["f16", "bf16"], per_register: 2, shapes: &[[16, 8], [16, 16], [64, 16]] },
    Inputs { types: &["tf32"], per_register: 1, shapes: &[[16, 4], [16, 8], [64, 8]] },
    Inputs { types: &["s8", "u8", "e4m3", "e5m2"], per_register: 4, shapes: &[[8, 16], [16, 16], [16, 32], [64, 32]] },
    Inputs { types: &["s4", "u4"], per_register: 8, shapes: &[[8, 32], [16, 32], [16, 64]] },
    Inputs { types: &["b1"], per_register: 32, shapes: &[[8, 128], [16, 128], [16, 256]] },
    Inputs { types: &["f64"], per_register: 1, shapes: &[[8, 4], [16, 4], [16, 8], [16, 16]] },
];

/// The parts of a full name that leave the fragments as they are.
const QUALIFIERS: [&str; 13] =
    ["mma", "wgmma", "mma_async", "sync", "aligned", "row", "col", "satfinite", "f32", "s32", "xor", "and", "popc"];

const WARPGROUP_ROWS: usize = 64;

/// Its layouts send (thread, value) to a column-major index: in A as m×k, in B as n×k, and in C as m×n.
#[derive(Clone, Copy, Debug)]
pub struct Mma {
    pub shape: [usize; 3],
    pub input: &'static str,
    per_register: usize,
}

impl Mma {
    /// `m16n8k16`, `m16n8k8.tf32`, or a whole instruction.
    pub fn named(name: &str) -> Result<Self> {
        let (mut shape, mut types) = (None, Vec::new());
        for part in name.trim().split('.').filter(|part| !QUALIFIERS.contains(part)) {
            match (parse_shape(part), INPUTS.iter().flat_map(|inputs| inputs.types).find(|known| **known == part)) {
                (Some(found), _) => shape = Some(found),
                (_, Some(&known)) => types.push(known),
                _ => return Err(unknown(name)),
            }
        }
        let Some([m, n, k]) = shape else { return Err(unknown(name)) };
        // In a whole instruction the result's type comes first, and only f16 is also an input's.
        let input = types.iter().find(|&&input| input != "f16").or(types.first()).copied();
        if [m, n, k] == [8, 8, 4] && input == Some("f16") {
            bail!("m8n8k4.f16 computes four products in one warp, which no single thread-value layout describes");
        }
        let has_n = if m == WARPGROUP_ROWS { n % 8 == 0 && (8..=256).contains(&n) } else { n == 8 };
        let fits = |inputs: &&Inputs| {
            has_n && inputs.shapes.contains(&[m, k]) && input.is_none_or(|input| inputs.types.contains(&input))
        };
        let inputs = INPUTS.iter().find(fits).ok_or_else(|| unknown(name))?;
        Ok(Self { shape: [m, n, k], input: input.unwrap_or(inputs.types[0]), per_register: inputs.per_register })
    }

    /// The layouts of A, B and C, each with the rows and columns of its tile.
    pub fn operands(self) -> [(NestedLayout, [usize; 2]); 3] {
        let [m, n, k] = self.shape;
        // `wgmma` reads B from shared memory, where every thread sees all of it.
        let shared = || NestedLayout(Tree::Tuple(vec![mode(&[(128, 0)]), mode(&[(n, 1), (k, n)])]));
        let b = if m == WARPGROUP_ROWS { shared() } else { fragment(n, k, self.per_register) };
        [(fragment(m, k, self.per_register), [m, k]), (b, [n, k]), (fragment(m, n, 2), [m, n])]
    }
}

fn fragment(rows: usize, columns: usize, run: usize) -> NestedLayout {
    let threads = mode(&[(4, run * rows), (8, 1), (rows / 16, 16)]);
    let values = mode(&[(run, rows), (rows.min(16) / 8, 8), (columns / (4 * run), 4 * run * rows)]);
    NestedLayout(Tree::Tuple(vec![threads, values]))
}

fn mode(leaves: &[(usize, usize)]) -> Tree<Leaf> {
    let leaves = leaves.iter().filter(|(size, _)| *size > 1);
    let leaves = leaves.map(|&(size, stride)| Leaf { size, stride: stride as isize });
    super::algebra::as_mode(leaves.pad_using(1, |_| Leaf::UNIT).collect())
}

fn parse_shape(text: &str) -> Option<[usize; 3]> {
    let (m, rest) = text.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}

fn unknown(name: &str) -> Error {
    let known = INPUTS.iter().map(|Inputs { types, shapes, .. }| {
        let shapes = shapes.iter().map(|&[m, k]| format!("m{m}n{}k{k}", if m == WARPGROUP_ROWS { "N" } else { "8" }));
        format!("{}: {}", types.join(", "), shapes.format(", "))
    });
    known
        .fold(error!("tx knows no tensor-core instruction {:?}", text::one_line(name, 80)), Error::with_detail)
        .with_fix("name a shape, and if need be its input type: \"m16n8k16\", \"m16n8k8.tf32\"")
}
