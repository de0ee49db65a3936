//! Seeded property tests: layouts against models that list every element.

use std::collections::HashSet;

use itertools::Itertools;
use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;

impl Layout {
    /// A small layout with arbitrary strides, whose lowest position is 0 or a little above.
    pub(crate) fn random(rng: &mut Pcg64) -> Self {
        let rank = rng.random_range(0..=4);
        let shape = (0..rank).map(|_| rng.random_range(1..=5)).collect_vec();
        let strides = (0..rank).map(|_| rng.random_range(-12..=30i32) as isize).collect_vec();
        let lowest = Self::new(&shape, &strides, 0).unwrap().extent().start;
        Self::new(&shape, &strides, rng.random_range(0..20i32) as isize - lowest).unwrap()
    }
}

fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().map(|&size| 0..size).multi_cartesian_product().collect()
}

/// A tensor as the plain list of its elements' positions, in row-major order.
#[derive(Debug, PartialEq)]
struct Model {
    shape: Vec<usize>,
    positions: Vec<isize>,
}

impl Model {
    fn of(layout: &Layout) -> Self {
        Self { shape: layout.shape.to_vec(), positions: layout.positions().collect() }
    }

    /// The tensor of `shape` whose element at each index is this one's at `source(index)`.
    fn remap(&self, shape: Vec<usize>, source: impl Fn(Vec<usize>) -> Vec<usize>) -> Self {
        let flat = |index: Vec<usize>| index.iter().zip(&self.shape).fold(0, |flat, (at, size)| flat * size + at);
        let positions = indices(&shape).into_iter().map(|index| self.positions[flat(source(index))]).collect();
        Self { shape, positions }
    }

    /// Whether any strides describe these positions.
    fn is_strided(&self) -> bool {
        let all = indices(&self.shape);
        let stride = |axis: usize| {
            let flat: usize = self.shape[axis + 1..].iter().product();
            self.positions.get(flat).map_or(0, |position| position - self.positions[0])
        };
        let predicted =
            |index: &Vec<usize>| (0..index.len()).map(|axis| index[axis] as isize * stride(axis)).sum::<isize>();
        all.iter().zip(&self.positions).all(|(index, position)| predicted(index) == position - self.positions[0])
    }
}

fn with(mut items: Vec<usize>, change: impl FnOnce(&mut Vec<usize>)) -> Vec<usize> {
    change(&mut items);
    items
}

fn random_factors(mut count: usize, rng: &mut Pcg64) -> Vec<usize> {
    let mut shape = Vec::new();
    while shape.len() < 3 && rng.random_bool(0.7) {
        shape.push((1..=count).filter(|&size| count.is_multiple_of(size)).choose(rng).unwrap());
        count /= shape[shape.len() - 1];
    }
    with(shape, |shape| shape.push(count))
}

fn random_view(layout: &Layout, model: &Model, rng: &mut Pcg64) -> Option<(Layout, Model)> {
    let (shape, rank) = (model.shape.clone(), model.shape.len());
    let axis = (0..rank).choose(rng)?;
    let (size, at) = (shape[axis], rng.random_range(0..shape[axis]));
    Some(match rng.random_range(0..9) {
        0 => {
            let order = with(row_major(rank), |order| order.shuffle(rng));
            let source = |index: Vec<usize>| inverse(&order).iter().map(|&axis| index[axis]).collect();
            (layout.permute(&order), model.remap(order.iter().map(|&axis| shape[axis]).collect(), source))
        }
        1 => {
            let step = rng.random_range(1..=3);
            let length = (size - at).div_ceil(step);
            let source = |index| with(index, |index| index[axis] = at + index[axis] * step);
            (
                layout.slice(axis, at, length, step as isize).unwrap(),
                model.remap(with(shape, |shape| shape[axis] = length), source),
            )
        }
        2 => (layout.flip(axis), model.remap(shape, |index| with(index, |index| index[axis] = size - 1 - index[axis]))),
        3 => {
            let shape = with(shape, |shape| _ = shape.remove(axis));
            (layout.select(axis, at), model.remap(shape, |index| with(index, |index| index.insert(axis, at))))
        }
        4 => {
            let shape = with(shape, |shape| shape.insert(0, 2));
            (layout.broadcast_to(&shape).unwrap(), model.remap(shape, |index| index[1..].to_vec()))
        }
        5 => {
            let shape = with([shape, vec![at + 1]].concat(), |shape| shape[axis] = size - at);
            let source = |index: Vec<usize>| with(index[..rank].to_vec(), |source| source[axis] += index[rank]);
            (layout.windows(axis, at + 1, 1).unwrap(), model.remap(shape, source))
        }
        6 if rank > 1 && shape[1] > 1 => {
            let shape = [&shape[2..], &[shape[0].min(shape[1] - 1)]].concat();
            let source = |index: Vec<usize>| [&[index[rank - 2], index[rank - 2] + 1], &index[..rank - 2]].concat();
            (layout.diagonal(1, 0, 1).unwrap(), model.remap(shape, source))
        }
        _ => {
            let reshaped = Model { shape: random_factors(layout.count(), rng), positions: model.positions.clone() };
            let view = layout.reshape(&Layout::contiguous(&reshaped.shape).unwrap(), ReshapeRule::LastStride);
            assert_eq!(view.is_ok(), reshaped.is_strided(), "{layout:?} to {:?}", reshaped.shape);
            (view.ok()?, reshaped)
        }
    })
}

#[test]
fn view_chains_agree_with_an_index_by_index_model() {
    let mut rng = Pcg64::seed_from_u64(1);
    for _ in 0..1500 {
        let shape = random_factors(*[12, 24, 30, 36].choose(&mut rng).unwrap(), &mut rng);
        let mut layout = Layout::contiguous(&shape).unwrap();
        let mut model = Model { shape, positions: (0..layout.count() as isize).collect() };
        for _ in 0..6 {
            if let Some(next) = random_view(&layout, &model, &mut rng) {
                (layout, model) = next;
                assert_eq!(Model::of(&layout), model);
                let (lowest, highest) = model.positions.iter().minmax().into_option().unwrap();
                assert_eq!(layout.extent(), *lowest..highest + 1);
            }
        }
    }
}

#[test]
fn overlap_agrees_with_brute_force() {
    let mut rng = Pcg64::seed_from_u64(2);
    let bytes = |layout: &Layout, size: isize| -> HashSet<isize> {
        layout.positions().flat_map(|position| position * size..(position + 1) * size).collect()
    };
    for _ in 0..3000 {
        let (a, b) = (Layout::random(&mut rng), Layout::random(&mut rng));
        let (a_size, b_size) = (1 << rng.random_range(0..3), 1 << rng.random_range(0..3));
        let shared = !bytes(&a, a_size).is_disjoint(&bytes(&b, b_size));
        assert_eq!(a.overlaps(a_size as usize, &b, b_size as usize), Some(shared), "{a:?} {b:?}");
        assert_eq!(a.overlaps_itself(), Some(!a.positions().all_unique()), "{a:?}");
        let found = a.indices_at(b.offset, 9);
        assert_eq!(!found.is_empty(), a.positions().contains(&b.offset), "{a:?} at {}", b.offset);
        assert!(found.iter().all(|index| a.position(index) == b.offset));
    }
}

#[test]
fn overlap_is_decided_for_a_trillion_elements() {
    let whole = Layout::contiguous(&[1_000_000, 1_000_000]).unwrap();
    let columns = |start, step| whole.slice(1, start, 300_000, step).unwrap();
    assert_eq!(columns(0, 2).overlaps(4, &columns(1, 2), 4), Some(false));
    assert_eq!(columns(0, 2).overlaps(4, &columns(1, 3), 4), Some(true));
    assert_eq!(columns(0, 1).overlaps(4, &columns(300_000, 1), 4), Some(false));
}

#[test]
fn a_refused_reshape_names_the_first_axes_that_cannot_merge() {
    let layout = Layout::new(&[2, 4, 1, 2], &[12, 1, 7, 8], 0).unwrap();
    let merge = |shape: &[usize]| layout.reshape(&Layout::contiguous(shape).unwrap(), ReshapeRule::LastStride);
    assert_eq!(merge(&[2, 8]), Err(Unmergeable { outer: 1, inner: 3 }));
    assert_eq!(merge(&[16]), Err(Unmergeable { outer: 0, inner: 1 }));
}

#[test]
fn a_broadcast_mismatch_aligns_the_shapes_and_marks_the_axis() {
    let error = broadcast_shapes(&[&[2, 30, 4], &[5, 4]]).unwrap_err();
    assert_eq!(error.details(), ["[2, 30, 4]", "   [ 5, 4]", "    ^^ axis 1"]);
}
