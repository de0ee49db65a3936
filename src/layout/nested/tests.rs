//! The algebra against its laws on seeded random layouts, and against the examples in CuTe's manual.

use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

fn parsed(text: &str) -> NestedLayout {
    text.parse::<ComposedLayout>().unwrap().layout
}

fn whole(text: &str) -> Tiler {
    Tree::Leaf(Some(parsed(text)))
}

fn by_mode(texts: &[&str]) -> Tiler {
    texts.iter().map(|text| Some(parsed(text))).collect()
}

fn at(layout: &NestedLayout, index: isize) -> isize {
    layout.slice(&Tree::Leaf(Some(index as usize))).unwrap().0
}

fn offsets(layout: &NestedLayout) -> Vec<isize> {
    (0..layout.size() as isize).map(|index| at(layout, index)).collect()
}

fn random_shape(random: &mut Pcg64) -> Tree<isize> {
    let mode = |random: &mut Pcg64| {
        let sizes = (0..random.random_range(1..3)).map(|_| *[1, 2, 2, 2, 3, 4, 4].choose(random).unwrap());
        sizes.exactly_one().map_or_else(Tree::from_iter, Tree::Leaf)
    };
    Tree::Tuple((0..random.random_range(1..4)).map(|_| mode(random)).collect())
}

/// Leaves in any order, each stepping over the last, sometimes with a gap.
fn injective(random: &mut Pcg64) -> NestedLayout {
    let shape = random_shape(random);
    let sizes = shape.leaves();
    let (mut order, mut strides, mut next) = (Vec::from_iter(0..sizes.len()), vec![0; sizes.len()], 1);
    order.shuffle(random);
    for nth in order {
        strides[nth] = next * [1, 1, 1, 2].choose(random).unwrap();
        next = strides[nth] * sizes[nth];
    }
    let mut strides = strides.into_iter();
    NestedLayout::new(&shape, &shape.map(&mut |_| strides.next().unwrap())).unwrap()
}

fn arbitrary(random: &mut Pcg64) -> NestedLayout {
    let shape = random_shape(random);
    NestedLayout::new(&shape, &shape.map(&mut |_| *[0, 1, 1, 2, 2, 3, 4, 6, 8, 16].choose(random).unwrap())).unwrap()
}

/// Runs a law on pairs of both kinds. It says whether it applied, and must do so for one pair in five.
fn holds(law: impl Fn(&NestedLayout, &NestedLayout) -> bool) {
    let mut random = Pcg64::seed_from_u64(16);
    let mut next = || loop {
        let layout = if random.random_bool(0.6) { injective(&mut random) } else { arbitrary(&mut random) };
        if layout.size() <= 64 {
            return layout;
        }
    };
    let applied = (0..1000).filter(|_| law(&next(), &next())).count();
    assert!(applied >= 200, "the law applied only {applied} times");
}

#[test]
fn coalescing_keeps_every_offset() {
    holds(|a, _| {
        assert_eq!(offsets(&a.coalesce()), offsets(a), "{a}");
        a.coalesce().leaves().len() < a.leaves().len()
    });
}

#[test]
fn a_composition_applies_one_layout_after_the_other() {
    holds(|a, b| {
        let Ok(both) = a.compose(b) else { return false };
        // Past its size, a layout goes on along its last leaf that is longer than 1.
        let a = a.coalesce();
        assert_eq!(offsets(&both), offsets(b).into_iter().map(|index| at(&a, index)).collect_vec(), "{a} o {b}");
        assert_eq!(both.sizes(), b.sizes());
        true
    });
}

#[test]
fn a_complement_is_ordered_and_fills_the_gaps_without_overlap() {
    holds(|a, b| {
        let Ok(rest) = a.complement(b.size()) else { return false };
        assert!(offsets(&rest).is_sorted(), "{a}");
        let sums = offsets(a).into_iter().unique().cartesian_product(offsets(&rest)).map(|(x, y)| x + y).collect_vec();
        assert!(sums.iter().all_unique(), "{a} and {rest}");
        let moving = a.leaves().into_iter().filter(|leaf| leaf.size > 1 && leaf.stride > 0);
        let strides_divide =
            moving.sorted_by_key(|leaf| leaf.stride).tuple_windows().all(|(x, y)| y.stride % x.next_stride() == 0);
        assert!(!strides_divide || (0..b.size() as isize).all(|offset| sums.contains(&offset)), "{a} and {rest}");
        true
    });
}

#[test]
fn the_inverses_undo_a_layout() {
    holds(|a, _| {
        let (right, all) = (a.right_inverse(), offsets(a));
        assert!(offsets(&right).into_iter().map(|index| at(a, index)).eq(0..right.size() as isize), "{a}");
        let Ok(left) = a.left_inverse() else { return false };
        for &offset in &all {
            assert_eq!(at(&left, offset) as usize, all.iter().position(|&it| it == offset).unwrap(), "{a}");
        }
        true
    });
}

#[test]
fn an_exact_divide_rearranges_the_elements_and_starts_with_the_tile() {
    holds(|a, b| {
        let (a, tiler) =
            (a.blocked_product(&parsed("(4,4):(1,4)")).unwrap_or(a.clone()), Tree::Leaf(Some(b.coalesce())));
        let Ok(divided) = a.divide(&tiler, Grouping::Logical) else { return false };
        assert_eq!(divided.modes()[0], a.compose_by(&tiler).unwrap());
        let is_exact = divided.size() == a.size() && offsets(b).iter().all_unique() && b.cosize() <= a.size();
        let sorted = |layout| offsets(layout).into_iter().sorted().collect_vec();
        assert!(!is_exact || b.left_inverse().is_err() || sorted(&divided) == sorted(&a), "{a} / {b}");
        is_exact
    });
}

#[test]
fn the_examples_of_the_manual() {
    use Grouping::*;
    let (matrix, tiler) = (parsed("(9,(4,8)):(59,(13,1))"), by_mode(&["3:3", "(2,4):(1,8)"]));
    let (block, copies) = (parsed("(2,5):(5,1)"), parsed("(3,4):(1,3)"));
    let cases = [
        (Ok(parsed("(2,(1,6)):(1,(6,2))").coalesce()), "12:1"),
        (parsed("(6,2):(8,2)").compose(&parsed("(4,3):(3,1)")), "((2,2),3):((24,2),8)"),
        (parsed("(10,2):(16,4)").compose(&parsed("(5,4):(1,5)")), "(5,(2,2)):(16,(80,4))"),
        (parsed("(2,2):(1,6)").complement(24), "(3,2):(2,12)"),
        (parsed("(4,2,3):(2,1,8)").divide(&whole("4:2"), Logical), "((2,2),(2,3)):((4,1),(2,8))"),
        (matrix.divide(&tiler, Logical), "((3,3),((2,4),(2,2))):((177,59),((13,2),(26,1)))"),
        (matrix.divide(&tiler, Zipped), "((3,(2,4)),(3,(2,2))):((177,(13,2)),(59,(26,1)))"),
        (matrix.divide(&tiler, Tiled), "((3,(2,4)),3,(2,2)):((177,(13,2)),59,(26,1))"),
        (matrix.divide(&tiler, Flat), "(3,(2,4),3,(2,2)):(177,(13,2),59,(26,1))"),
        (parsed("(2,2):(4,1)").product(&whole("6:1"), Logical), "((2,2),(2,3)):((4,1),(2,8))"),
        (block.blocked_product(&copies), "((2,3),(5,4)):((5,10),(1,30))"),
        (block.raked_product(&copies), "((3,2),(4,5)):((10,5),(30,1))"),
        (block.tile_to_shape(&parsed("(6,20):(0,0)"), &Tree::Leaf(0)), "((2,3),(5,4)):((5,10),(1,30))"),
    ];
    for (result, wanted) in cases {
        assert_eq!(result.unwrap().to_string(), wanted);
    }
}

#[test]
fn refusals_name_the_numbers() {
    let cases = [
        (parsed("(4,6):(1,10)").compose(&parsed("4:3")), "stride 3 does not divide size 4"),
        (parsed("(4,6):(1,10)").compose(&parsed("6:1")), "size 6 is not divisible by the 4 steps"),
        (parsed("(4,6):(1,10)").compose(&parsed("(3,3):(1,1)")), "together they reach its index 4"),
        (parsed("(4,2):(1,2)").complement(16), "mode 2:2 steps by less than the 4 offsets"),
        (parsed("(2,2):(2,5)").left_inverse(), "stride 2 does not divide stride 5"),
        (parsed("8:1").divide(&by_mode(&["2:1", "2:1"]), Grouping::Zipped), "2 items cannot apply to 8:1"),
        (parsed("1073741824:1").product(&whole("1073741824:1"), Grouping::Logical), "limit of 2^57"),
    ];
    for (result, words) in cases {
        let refusal = result.unwrap_err();
        assert!(refusal.message().contains(words), "{refusal}");
    }
}

#[test]
fn every_printed_form_reads_back() {
    let swizzled = "S<3,3,3> o 0 o (8,64):(64,1)";
    for (text, wanted) in [
        ("((_4,_8),2):((_32,_-1),16)", "((4,8),2):((32,-1),16)"),
        (" (2,) : (1, ) ", "(2):(1)"),
        ("Sw<3,3,3> o _0 o (_8,_64):(_64,_1)", swizzled),
        ("SW_3_3_3 o 0 o (8, 64):(64, 1)", swizzled),
        ("Sw<3,3,3> o (8,64):(64,1)", swizzled),
        ("Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)", swizzled),
        (swizzled, swizzled),
    ] {
        assert_eq!(text.parse::<ComposedLayout>().unwrap().to_string(), wanted);
    }
}

#[test]
fn text_that_is_no_layout_is_refused_with_the_place() {
    for (text, words) in [
        ("", "a number is expected at character 1"),
        ("(4,8):(1;4)", "\",\" or \")\" is expected at character 9"),
        ("(4,8)", "\":\" is expected at character 6"),
        ("4:1 é", "the end is expected at character 5"),
        ("(?,8):(1,?)", "known only when the kernel runs"),
        ("(4,(2,2)):(1,4)", "shape[1] is (2,2), and stride[1] is 4"),
        ("(4,0):(1,4)", "must be positive"),
        ("S<3,3,2> o 0 o 8:1", "two runs of 3 bits overlap"),
        (&"(".repeat(100_000), "past the limit"),
    ] {
        let refusal = text.parse::<ComposedLayout>().unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_trillion_elements_are_never_visited() {
    let huge: ComposedLayout = "S<3,3,3> o 0 o (1048576,1048576):(1048576,1)".parse().unwrap();
    assert_eq!(huge.extent().unwrap(), 0..1 << 40);
    let tiles = huge.layout.divide(&by_mode(&["128:1", "64:1"]), Grouping::Zipped).unwrap();
    assert_eq!(tiles.to_string(), "((128,64),(8192,16384)):((1048576,1),(134217728,64))");
    assert_eq!(tiles.left_inverse().unwrap(), tiles.right_inverse());
}

#[test]
fn a_view_of_a_nested_layout_finds_its_addresses_and_back() {
    let mut random = Pcg64::seed_from_u64(12);
    let mut with_a_layout = 0;
    for _ in 0..400 {
        let [bits, base, shift] = [0..3, 0..2, 2..4].map(|range| random.random_range(range) as isize);
        let swizzle = Swizzle::new(bits, base, shift * [1, -1].choose(&mut random).unwrap()).ok();
        let layout =
            ComposedLayout { swizzle, offset: random.random_range(0..3) as isize, layout: injective(&mut random) };
        let remap = Remap::new(5, layout.clone()).unwrap();
        let whole = remap.whole().unwrap();
        let (size, step) = (whole.shape()[0], random.random_range(1..3));
        let start = random.random_range(0..size);
        let view = whole.slice(0, start, (size - start).div_ceil(step), step as isize).unwrap().flip(whole.rank() - 1);
        let map = AddressMap::new(&view, Some(&remap));
        let coordinate = |position: isize| whole.unravel(position as usize).into_iter().map(Some).collect();
        let wanted = view.positions().map(|position| 5 + layout.at(&coordinate(position)).unwrap()).collect_vec();
        assert_eq!(map.addresses().collect_vec(), wanted, "{layout}");
        let nth = random.random_range(0..wanted.len());
        assert_eq!(map.indices_at(wanted[nth], 2), [view.unravel(nth)]);
        assert!(map.lowered().is_none_or(|flat| flat.positions().eq(wanted.iter().copied())));
        if map.nested().is_some() {
            assert_eq!(map.bounds(), *wanted.iter().min().unwrap()..wanted.iter().max().unwrap() + 1, "{layout}");
            with_a_layout += 1;
        }
    }
    assert!((200..400).contains(&with_a_layout));
}

/// The row and column of value `i`, from a thread's `groupID` and `threadID_in_group`.
type Formula = fn(usize, usize, usize) -> (usize, usize);

#[test]
fn the_fragments_follow_the_formulas_of_the_ptx_manual() {
    let (a, b, c) = (0, 1, 2);
    let accumulator: Formula = |g, t, i| (if i < 2 { g } else { g + 8 }, t * 2 + (i & 1));
    let cases: [(&str, usize, Formula); 20] = [
        ("m16n8k16", a, |g, t, i| (if i % 4 < 2 { g } else { g + 8 }, t * 2 + (i & 1) + if i < 4 { 0 } else { 8 })),
        ("m16n8k16", b, |g, t, i| (t * 2 + (i & 1) + if i < 2 { 0 } else { 8 }, g)),
        ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", c, accumulator),
        ("m16n8k8", a, accumulator),
        ("m16n8k8", b, |g, t, i| (t * 2 + i, g)),
        ("m16n8k8", c, accumulator),
        ("m16n8k8.tf32", a, |g, t, i| (if i % 2 == 0 { g } else { g + 8 }, if i < 2 { t } else { t + 4 })),
        ("m16n8k8.tf32", b, |g, t, i| (if i == 0 { t } else { t + 4 }, g)),
        ("m16n8k4", a, |g, t, i| (if i == 0 { g } else { g + 8 }, t)),
        ("m16n8k4", b, |g, t, _| (t, g)),
        ("m16n8k16.s8", a, |g, t, i| (if i < 4 { g } else { g + 8 }, t * 4 + (i & 3))),
        ("m16n8k16.s8", b, |g, t, i| (t * 4 + i, g)),
        ("m16n8k32", a, |g, t, i| (if i % 8 < 4 { g } else { g + 8 }, t * 4 + (i & 3) + if i < 8 { 0 } else { 16 })),
        ("m16n8k32.f16.e4m3.e4m3.f16", b, |g, t, i| (t * 4 + (i & 3) + if i < 4 { 0 } else { 16 }, g)),
        ("m16n8k64", a, |g, t, i| (if i % 16 < 8 { g } else { g + 8 }, t * 8 + (i & 7) + if i < 16 { 0 } else { 32 })),
        ("m16n8k64", b, |g, t, i| (t * 8 + (i & 7) + if i < 8 { 0 } else { 32 }, g)),
        ("m8n8k16", a, |g, t, i| (g, t * 4 + i)),
        ("m8n8k16", c, |g, t, i| (g, t * 2 + i)),
        ("m8n8k4", a, |g, t, _| (g, t)),
        ("m8n8k4", b, |g, t, _| (t, g)),
    ];
    for (name, operand, formula) in cases {
        let (layout, [rows, columns]) = &Mma::named(name).unwrap().operands()[operand];
        assert_eq!(layout.sizes(), [32, rows * columns / 32], "{name}");
        for (nth, offset) in offsets(layout).into_iter().enumerate() {
            let (lane, (row, column)) = (nth % 32, (offset as usize % rows, offset as usize / rows));
            // The manual has B as k×n.
            let place = if operand == b { (column, row) } else { (row, column) };
            assert_eq!(place, formula(lane >> 2, lane % 4, nth / 32), "{name}, operand {operand}");
        }
    }
}

#[test]
fn a_warpgroup_stacks_four_warps() {
    let [a, b, c] = Mma::named("wgmma.m64n32k16.bf16").unwrap().operands().map(|(layout, _)| layout.to_string());
    assert_eq!(a, "((4,8,4),(2,2,2)):((128,1,16),(64,8,512))");
    assert_eq!(b, "(128,(32,16)):(0,(1,32))");
    assert_eq!(c, "((4,8,4),(2,2,4)):((128,1,16),(64,8,512))");
    assert!(["m16n16k16", "m16n8k4.f16", "m8n8k4.f16", "m16n8k16.x", ""].iter().all(|name| Mma::named(name).is_err()));
}
