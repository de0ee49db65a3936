use crate::eval::testing::{assert_refused, assert_shown, notes, shown};
use crate::layout::nested::ComposedLayout;
use crate::text;

const SWIZZLED: &str = "S<2,1,2> o 0 o (4,8):(8,1)";
const NESTED: &str = "((2,2),(2,4)):((1,4),(2,8))";

/// Binds a storage `s`, its view `t` through a layout of 4×8, and that layout's `offsets`.
fn tile(layout: &str) -> String {
    let parsed: ComposedLayout = layout.parse().unwrap();
    let offsets =
        itertools::iproduct!(0..4, 0..8).map(|(i, j)| parsed.at(&[Some(i), Some(j)].into_iter().collect()).unwrap());
    format!(
        "s = arange(100, 132); t = cute.make_tensor(s, {layout:?}); offsets = tensor({}).view(4, 8)",
        text::list(offsets)
    )
}

#[test]
fn a_layout_is_a_value() {
    let layout = "L = cute.make_layout(((2, 2), 3), stride=((1, 6), 2))";
    for (code, wanted) in [
        ("L, L.shape, L.stride", "(((2,2),3):((1,6),2), ((2, 2), 3), ((1, 6), 2))"),
        ("L(7), L((3, 1)), L(((1, 1), 1)), L(3, 1)", "(9, 9, 9, 9)"),
        ("L((None, 1)), L[1], len(L), list(L)", "(((2,2)):((1,6)), 3:2, 2, [(2,2):(1,6), 3:2])"),
        ("L == cute.layout(str(L)), L == cute.coalesce(L), L != 3", "(True, False, True)"),
        ("cute.size(L), cute.cosize(L), cute.rank(L), cute.depth(L), cute.size(L, mode=[0, 1])", "(12, 12, 2, 2, 2)"),
        ("cute.idx2crd(7, L.shape), cute.crd2idx((3, 1), L.shape)", "(((1, 1), 1), 7)"),
        ("cute.make_layout((L[1], L[0]))", "(3,(2,2)):(2,(1,6))"),
        ("cute.composition(cute.make_swizzle(1, 0, 1), L).outer == L", "True"),
        ("cute.zipped_divide('S<3,3,3> o 0 o (8,64):(64,1)', (2, 8))", "S<3,3,3> o 0 o ((2,8),(4,8)):((64,1),(128,8))"),
        ("cute.layout_of(zeros(4, 6)[1:, ::2].T)", "(3,3):(2,6)"),
    ] {
        assert_eq!(shown(&format!("{layout}\n{code}")), wanted, "{code}");
    }
}

#[test]
fn each_operation_explains_itself() {
    for (code, reason) in [
        ("cute.make_layout((4, 8), stride=(9, 1))", "32 elements at offsets 0 to 34, with gaps"),
        ("cute.logical_divide(cute.make_layout((8, 6)), (4, 2))", "tile (4,2):(1,8), rest (2,3):(4,16): 6 tiles of 8"),
        ("cute.composition('(6,2):(8,2)', '4:3')", "indices 4:3 lie at offsets (2,2):(24,2)"),
        (
            "cute.right_inverse('(4,2):(1,5)')",
            "the index of each offset from 0 to 3; no stride is 4, so it stops there",
        ),
        ("cute.logical_product('2:2', 4)", "block 2:2, with 4 copies at (2,2):(1,4)"),
    ] {
        assert_eq!(shown(&format!("explain({code})['reason']")), format!("'{reason}'"));
    }
    assert!(notes("cute.logical_divide(10, 4)")[0].ends_with("the tiles hold 12 elements, and it has 10"));
    assert!(notes("cost(arange(1024)[arange(32) * 32])")[0].contains("access(x, index)"));
}

#[test]
fn a_nested_tensor_computes_like_the_same_values_in_strides() {
    let uses = [
        "x",
        "x.T",
        "x[1:, 1::3]",
        "x[[3, 0], [1, 5]]",
        "x[x > 110]",
        "x.reshape(2, 16)",
        "x.T.reshape(-1)",
        "x.flip(1)",
        "x.numpy().byteswap()",
        "x * 2 + x[0]",
        "x.sum(0)",
        "x.cumsum(1)",
        "x.float() @ x.float().T",
        "cat([x, x])",
        "x.sort(1).values",
        "x.diagonal()",
        "x[:1].expand(3, 8) + 1",
        "x.to('sim:0')",
        "x.contiguous().bytes()",
        "x.repeat(2, 1)",
        "x.tril()",
        "x.gather(1, tensor([[7], [2]]))",
        "x.numpy()[::-1] - 1",
        "x.roll(3, 1)",
        "x[:0].sum()",
        "x.view(float64)",
        "x.unfold(1, 3, 2)",
        "F.pad(x, (1, 1))",
        "mirror(x, 'sim:0').on_device()",
        "tensor(stats(x)['mean'])",
    ];
    for (setup, code) in itertools::iproduct!([SWIZZLED, NESTED].map(tile), uses) {
        let [nested, plain] = ["x = t", "x = s[offsets]"].map(|x| shown(&format!("{setup}\n{x}\n({code}).tolist()")));
        assert_eq!(nested, plain, "{setup}\n{code}");
    }
}

#[test]
fn a_write_goes_through_to_the_storage() {
    for (setup, write) in itertools::iproduct!(
        [SWIZZLED, NESTED].map(tile),
        ["x[1] = 0", "x.T[2:5] += 7", "x[[0, 3], [1, 6]] = tensor([1, 2])", "x[x > 120] = -1", "x.copy_(x.flip(0))"]
    ) {
        let wanted = shown(&format!("{setup}\nx = t.clone(); {write}\nx.tolist()"));
        assert_eq!(shown(&format!("{setup}\nx = t; {write}\ns[offsets].tolist()")), wanted, "{write}");
    }
}

#[test]
fn a_nested_tensor_tells_the_truth_about_its_memory() {
    for (code, wanted) in [
        ("t.address(1, 0), t[1].storage_offset(), t[1, :2].span, t.is_contiguous()", "(80, 10, (80, 96), False)"),
        ("explain(t)['kind'], explain(t.contiguous())['kind'], overlaps(t[1], s[8:9])", "('view', 'copy', True)"),
        ("overlaps(t[1, :2], s[8:10]), same_layout(t, s.view(4, 8))", "(False, False)"),
        ("cute.layout_of(t.T), cute.layout_of(t[2])", "(S<2,1,2> o 0 o (8,4):(1,8), S<2,1,2> o 16 o (8):(1))"),
        ("t[1].as_strided((2,), (1,)).tolist(), t.storage().tolist() == s.tolist()", "([110, 111], True)"),
        ("cost(t)['run'], cost(t[:, 0])['cache_lines']", "(8, 4)"),
        ("cute.local_tile(t, (2, 4), (1, 1)).tolist() == t[2:, 4:].tolist()", "True"),
    ] {
        assert_eq!(shown(&format!("{}\n{code}", tile(SWIZZLED))), wanted, "{code}");
    }
    assert_shown(&[("cute.logical_divide(zeros(8, 6), (4, 2)).stride()", "(6, 1)")]);
}

#[test]
fn access_counts_the_read_itself_and_its_fixes_hold() {
    assert_shown(&[
        ("access(zeros(1024), arange(32) * 32)['bank_conflicts']", "32"),
        ("cost(zeros(32, dtype=float64))['bank_conflicts']", "1"),
        ("access(zeros(32, 32), np.s_[0, :])['fix']", "None"),
        ("access(cute.layout('(32,64):(64,1)'), np.s_[:, 0], 8, dtype=f16)['fix']", "S<3,3,3> o 0 o (32,64):(64,1)"),
    ]);
    for (dtype, vector, index) in itertools::iproduct!(
        ["uint8", "float16", "float32", "float64"],
        [1, 2],
        ["(t, 0)", "(t % 8, t // 8 * v)", "(t // 2, t % 2 * v)"]
    ) {
        let read = |tile: &str| format!("access({tile}, {index}, {vector})");
        let fixed = read(&format!("cute.make_tensor(zeros(cute.cosize(L), dtype={dtype}), L)"));
        let before = read(&format!("zeros(32, 128, dtype={dtype})"));
        for fix in ["swizzle", "padding"] {
            let code = format!("t = arange(32); v = {vector}; L = {before}[{fix:?}]; {fixed}['bank_conflicts']");
            assert_eq!(shown(&code), "1", "{code}");
        }
    }
}

#[test]
fn threads_and_elements_are_found_from_each_other() {
    assert_shown(&[
        ("a = cute.mma('m16n8k16').a; cute.idx2crd(a((5, 2)), (16, 16))", "(9, 2)"),
        ("h = cute.holders(cute.mma('m16n8k16').a); h.thread[9, 2].item(), h.value[9, 2].item()", "(5, 2)"),
        ("cute.composition(arange(128).view(16, 8), cute.mma('m16n8k8').c)[5].tolist()", "[10, 11, 74, 75]"),
        ("cute.make_layout_tv('(4,32):(32,1)', '(4,8):(8,1)')", "((16, 256), ((32,4),(8,4)):((128,4),(16,1)))"),
        ("cute.holders('(2,1):(2,0)', (4,)).thread.tolist()", "[0, -1, 1, -1]"),
    ]);
}

#[test]
fn a_trillion_elements_are_never_visited() {
    let huge = "L = cute.layout('S<3,3,3> o 0 o (1048576,1048576):(1048576,1)')\n\
        x = cute.make_tensor(empty(cute.cosize(L), dtype=f16, device='meta'), L)";
    for (code, wanted) in [
        ("cute.size(cute.zipped_divide(L, (128, 64)), mode=[1]), x.T[5].shape", "(134217728, (1048576,))"),
        ("access(x, np.s_[:, 0], 8)['fix'].inner, cost(x)['estimated']", "(S<3,3,17>, True)"),
        ("x[3] = 1; (x + x).shape", "(1048576, 1048576)"),
    ] {
        assert_eq!(shown(&format!("{huge}\n{code}")), wanted, "{code}");
    }
}

#[test]
fn bad_input_is_refused_with_the_place_or_the_numbers() {
    assert_refused(&[
        ("cute.make_layout((4, (2, 2)), stride=(1, 4))", "shape[1] is (2,2), and stride[1] is 4"),
        ("cute.layout('(4,8):(1 4)')", "at character 10"),
        ("cute.make_layout((4, 2.5))", "float"),
        ("cute.make_layout((4, 8))((1, 2, 3))", "3 items does not fit shape (4,8)"),
        ("cute.make_tensor(arange(32)[1:], (4, 8))", "spans elements 1 to 33, and the storage has 32"),
        ("cute.make_tensor(arange(5), 'S<1,0,2> o 0 o 5:1')", "0 to 6"),
        ("cute.left_inverse('S<1,0,1> o 0 o 4:1')", "without a swizzle"),
        ("cute.local_tile(zeros(8, 8), (4, 4), (2, 0))", "tile 2 is out of range: there are 2"),
        ("cute.mma('m16n8k17')", "m16n8k16"),
        ("access(zeros(32, 33), (arange(32), 0), vector=4)", "thread 1's read is misaligned: it starts at byte 132"),
        ("access(zeros(6), 4, vector=4)", "spans bytes 16 to 32, and the storage has 24"),
        ("access(zeros(4), arange(32))", "index 4 is out of range"),
        ("access(zeros(4), np.s_[:0])", "no element"),
        (&format!("{}; t.stride()", tile(SWIZZLED)), "no strides describe this tensor"),
        (&format!("{}; cute.layout_of(t[1:])", tile(NESTED)), "finds no layout"),
        (&format!("{}; t.view(int32)", tile(NESTED)), "counts elements of 8 B"),
    ]);
}
