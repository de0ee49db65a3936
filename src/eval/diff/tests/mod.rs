mod models;

use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::eval::testing::{assert_refused, assert_shown, shown};

const A: &str = "torch.manual_seed(1); a = randn(6, 8, 10)";

/// The causes that are found in `b`, once its fix has been run and held against what it is to match.
#[track_caller]
fn causes(setup: &str, b: &str) -> String {
    let found = format!("{setup}; b = {b}; d = diff(a, b)");
    let [fix, matches] = ["fix", "matches"].map(|field| shown(&format!("{found}; d.{field}")));
    let [fix, matches] = [&fix, &matches].map(|quoted| &quoted[1..quoted.len() - 1]);
    let gap = format!("{found}; abs(diff({matches}, {fix}).rel_l2 - d.residual) < 1e-6, d.residual < 0.15");
    assert_eq!(shown(&gap), "(True, True)", "{b}: {fix} against {matches}");
    shown(&format!("{found}; sorted(d.causes)"))
}

#[test]
fn every_cause_is_named_and_its_fix_undoes_it() {
    for (b, expected) in [
        ("a.permute(2, 0, 1)", "['permute']"),
        ("a.view(48, 10)", "['reshape']"),
        ("a.permute(2, 0, 1).reshape(6, 8, 10)", "['reinterpret']"),
        ("a.flip(1)", "['flip']"),
        ("a.roll(3, 2)", "['shift']"),
        ("a.unflatten(2, (5, 2)).mT.flatten(2)", "['interleave']"),
        ("a.view(torch.int32)", "['dtype']"),
        ("a.bfloat16().float()", "['precision']"),
        ("a * 255 + 3", "['scale']"),
        ("a.permute(2, 0, 1).flip(0)", "['flip', 'permute']"),
        ("a.mT.bfloat16().float()", "['permute', 'precision']"),
        ("a.mT + randn(6, 10, 8) / 50", "['permute']"),
        ("a.unflatten(1, (4, 2))[:, [0, 3, 1, 2]].flatten(1, 2)", "['reorder']"),
        ("a.view(3, 2, 8, 2, 5).permute(3, 0, 2, 4, 1).reshape(6, 8, 10)", "['regroup']"),
        ("cat([a, randn(2, 8, 10)])", "['pad']"),
        ("F.pad(a, (1, 2, 3, 1))", "['pad']"),
        ("a * tensor([1, 2, 4, 0.5, 3, 8]).view(6, 1, 1) - 1", "['scale']"),
        ("a.unflatten(2, (5, 2)).mT.flatten(2).flip(2)", "['flip', 'interleave']"),
        ("a.roll((2, 3), (0, 2))", "['shift']"),
        ("a.unflatten(2, (5, 2)).mT.flatten(2).permute(2, 0, 1)", "['interleave', 'permute']"),
    ] {
        assert_eq!(causes(A, b), expected, "{b}");
    }
    assert_eq!(causes("a = randn(30, 10)", "F.pad(a, (0, 2)).flatten()[:300].view(30, 10)"), "['pitch']");
    assert_eq!(causes("a = np.random.randn(12, 20)", "a.reshape(20, 12, order='F')"), "['reinterpret']");
    assert_eq!(shown("u = (rand(24, 32, 3) * 255).byte(); diff(u, u / 255).fix"), "'b * 255'");
    assert_eq!(causes("a = np.random.randn(9, 9)", "a.T"), "['permute']");
}

#[test]
fn any_split_and_permute_is_recovered_under_noise() {
    let mut random = rand_pcg::Pcg64::seed_from_u64(0);
    for _ in 0..12 {
        let (mut split, mut order) = ([2, 3, 4, 5, 6], [0, 1, 2, 3, 4]);
        split.shuffle(&mut random);
        order.shuffle(&mut random);
        let b = format!("a.view({split:?}).permute({order:?}).reshape(18, 40) + randn(18, 40) / 20");
        assert_ne!(causes("torch.manual_seed(2); a = randn(24, 30)", &b), "[]", "{b}");
    }
    assert_eq!(causes("a = randn(8, 384)", "a.view(8, 8, 48).swapaxes(0, 1).reshape(8, 384)"), "['regroup']");
}

#[test]
fn the_fix_is_the_short_one() {
    let fix = |a: &str, b: &str| format!("torch.manual_seed(1); a = {a}; diff(a, {b}).fix");
    assert_shown(&[
        (&fix("randn(61, 8)", "cat([a, zeros(3, 8)])"), "'b[:61]'"),
        (
            &fix("randn(24, 8)", "a.view(3, 8, 8)[[1, 0, 2]].view(24, 8)"),
            "'b.reshape(3, 64)[[1, 0, 2]].reshape(24, 8)'",
        ),
        (&fix("randn(30, 16)", "cat([a[:7], a[19:], a[7:19]])"), "'b[[*range(0, 7), *range(18, 30), *range(7, 18)]]'"),
        (&fix("rand(3, 9, 9)", "a / tensor([2, 4, 5]).view(3, 1, 1)"), "'b * torch.tensor([2, 4, 5])[:, None, None]'"),
    ]);
    let shuffles = "a = F.pixel_shuffle(x, 2); b = x.view(2, 2, 3, 5, 7).permute(2, 3, 0, 4, 1).reshape(a.shape)";
    assert_eq!(causes(&format!("x = randn(1, 12, 5, 7); {shuffles}"), "b"), "['regroup']");
}

#[test]
fn chance_is_no_cause() {
    let masked = |fill| format!("randn(20, 20).masked_fill(ones(20, 20).triu(1).bool(), {fill})");
    assert_shown(&[
        (&format!("diff({}, {}).causes", masked("-1e9"), masked("-1e4")), "[]"),
        (&format!("diff({}, {}.T).causes", masked("-1e9"), masked("-1e9")), "[]"),
        ("a = randn(40, 8); diff(a, a[randperm(40)]).causes", "[]"),
    ]);
}

#[test]
fn a_few_random_values_are_no_evidence() {
    for (shape, seeds) in [("3", 150), ("4, 4", 30)] {
        for seed in 0..seeds {
            assert_shown(&[(&format!("torch.manual_seed({seed}); diff(randn({shape}), randn({shape})).causes"), "[]")]);
        }
    }
}

#[test]
fn huge_and_tiny_values_keep_their_error_and_their_cause() {
    for size in ["1e160", "1e-170"] {
        let setup = format!("torch.manual_seed(1); a = randn(6, 8).double() * {size}");
        let report = "d = diff(a, a * 1.5, atol=0); round(d.rel_l2, 9), round(d.cosine, 9), d.fix, diff(a, a.T).fix";
        assert_eq!(shown(&format!("{setup}; {report}")), "(0.5, 1.0, 'b / 1.5', 'b.swapaxes(0, 1)')");
    }
}

#[test]
fn an_overflow_is_not_called_a_mere_rounding() {
    let summary = shown("a = randn(50) * 100; a[3] = 1e6; diff(a, a.half().float()).summary");
    assert!(summary.contains("overflows in 1 place"), "{summary}");
}

#[test]
fn unrelated_data_gets_no_cause_and_local_damage_is_placed() {
    assert_shown(&[
        (&format!("{A}; diff(a, randn(6, 8, 10)).causes"), "[]"),
        (&format!("{A}; diff(a * 1e-4, a * 0).causes, diff(a + 1000, a * nan).causes"), "([], [])"),
        (&format!("{A}; a[0, 0, 0] = -inf; b = a.clone(); b[0, 0, 0] = nan; diff(a, b).causes"), "[]"),
        ("diff(tensor([inf]), tensor([-inf])).causes", "[]"),
        (
            "a = randn(100, 8); b = a.clone(); b[96:] = 0; d = diff(a, b); d.where, d.mismatches",
            "('only rows 96–99', 32)",
        ),
    ]);
}

#[test]
fn a_tensor_of_one_or_two_values_gets_only_the_causes_that_it_can_show() {
    assert_shown(&[
        ("a = ones(6, 8); diff(a, a * nan).causes, diff(a, a * inf).causes", "([], [])"),
        ("a = ones(6, 8).tril(); diff(a, where(a > 0, 0, -inf)).causes", "[]"),
        ("a = full((512, 512), -inf).triu(1); b = a.clone(); b[1, 1] = 1; diff(a, b).causes", "[]"),
    ]);
    assert_eq!(causes("a = ones(6, 8)", "a.flatten()"), "['reshape']");
    assert_eq!(causes("a = ones(6, 8)", "a.view(torch.int32)"), "['dtype']");
    assert_eq!(causes("a = ones(30, 10)", "F.pad(a, (0, 2))"), "['pitch']");
    assert_eq!(causes("a = ones(30, 10)", "F.pad(a, (0, 2)).flatten()[:300].view(30, 10)"), "['pitch']");
    assert_eq!(causes("a = full((9, 9), -inf).triu(1)", "a.T"), "['permute']");
}

#[test]
fn local_damage_to_a_tensor_that_repeats_itself_is_not_explained_away() {
    for a in ["zeros(6, 8)", "eye(6, 8)", "rand(8).repeat(6, 1)", "ones(30, 30).tril()"] {
        for damage in ["b[2, 3] = 5", "b[2, 3] = nan", "b[1] = 5"] {
            assert_shown(&[(&format!("a = {a}; b = a.clone(); {damage}; diff(a, b).causes"), "[]")]);
        }
    }
}

#[test]
fn the_tolerance_is_that_of_the_narrower_dtype_and_nan_matches_nan() {
    assert_shown(&[
        ("a = tensor([1.0, nan, inf]); diff(a, a.clone()).equal", "True"),
        ("a = ones(3); diff(a, a + 1e-3).equal, diff(a, (a + 1e-3).half()).equal", "(False, True)"),
        ("diff(tensor([2**62]), tensor([2**62 + 1])).equal", "False"),
    ]);
    assert_refused(&[(&format!("{A}; assert_close(a, a.mT)"), "b.swapaxes(1, 2)")]);
}
