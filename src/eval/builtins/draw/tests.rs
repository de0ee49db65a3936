use itertools::Itertools;

use crate::eval::testing::{assert_refused, run_in};
use crate::tensor::Context;

fn printed(code: &str) -> String {
    run_in(&mut Context::default(), code).unwrap().1.join("\n")
}

/// The texts in the SVG of `tensors`, which must be well-formed.
fn drawn(setup: &str, tensors: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("figure.svg");
    printed(&format!("{setup}\ndraw({tensors}, {path:?})"));
    let svg = std::fs::read_to_string(path).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .map(|node| node.text().unwrap().to_owned())
        .collect()
}

#[test]
fn views_are_printed_over_their_one_memory() {
    insta::assert_snapshot!(printed("x = arange(50, 56).view(2, 3); draw([x.T, x[1, 1:].expand(2, 2)])"));
}

#[test]
fn a_copy_gets_a_memory_of_its_own() {
    let memories =
        |tensors| drawn("x = arange(50, 56).view(2, 3)", tensors).iter().filter(|text| *text == "memory").count();
    assert_eq!((memories("[x, x.T]"), memories("[x, x.T.contiguous()]")), (1, 2));
}

#[test]
fn any_name_stays_text() {
    let texts = drawn(r#"x = arange(6).view(2, 3).named(["<b>&", "]]>\x1b\uffff"])"#, r#"{"</text>\x00": x.T}"#);
    for expected in ["<b>&: +3", "]]>\\u{1b}\u{fffd}: +1", "</text>\\u{0}"] {
        assert!(texts.iter().any(|text| text == expected), "{expected} is not in {texts:?}");
    }
}

#[test]
fn a_large_tensor_shows_its_edges() {
    let texts = drawn("x = arange(10**6, 10**6 + 90000).view(300, 300)", "x.T");
    assert!(
        texts.len() < 300 && ["⋯", "1000000", "1089999"].iter().all(|part| texts.iter().contains(&(*part).to_owned()))
    );
    assert!(printed("draw(empty(10**5, 10**5, 10**3, device='meta'))").contains("9999999999999"));
}

#[test]
fn a_stride_that_crosses_a_wrapped_row_is_drawn_in_both() {
    let arrows = |tensor, label: &str| drawn("", tensor).iter().filter(|text| *text == label).count();
    assert_eq!(arrows("arange(96).view(2, 6, 8)", "axis 0: +48"), 2);
    assert_eq!(arrows("np.arange(96).reshape(2, 6, 8)[::-1]", "axis 0: -48"), 2);
    assert!(arrows("zeros(9, 9, 9, 9)", "axis 1: +81") > 0);
}

#[test]
fn odd_shapes_are_drawn() {
    for tensor in ["tensor(7)", "zeros(0, 3)", "zeros(3, 0, 2)", "np.arange(5)[::-1]", "ones(1).expand(9, 9, 9, 9)"] {
        assert!(drawn("", tensor).iter().any(|text| text.starts_with("strides")), "{tensor}");
        assert!(printed(&format!("draw({tensor})")).contains("memory"), "{tensor}");
    }
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    assert_refused(&[
        ("draw([])", "1 to 8 tensors, not 0"),
        ("draw(arange(9).unbind())", "1 to 8 tensors, not 9"),
        ("draw([arange(3), 4])", "tensors, not int"),
        ("draw(arange(3), color='red')", "an axis or a tensor of labels, not \"red\""),
        ("draw(arange(3), color=1)", "axis 1"),
        ("draw(arange(3), label=arange(4))", "the labels for label"),
        ("draw(arange(3), color='thread')", "which thread"),
        ("draw(arange(3), wrap=0)", "1 to 256 cells, not 0"),
        ("draw(arange(3), highlight=5)", "index 5 is out of range"),
        ("draw(zeros(8, 8), threads=cute.mma('m16n8k8').c)", "holds elements 0 to 128, and a tile of 8×8 has 64"),
        ("draw(arange(3), 'x.png')", "does not end in .svg"),
        ("draw(arange(3), 'no/such/folder/x.svg')", "folder does not exist"),
    ]);
}

#[test]
fn a_layout_is_printed_with_its_tiles_and_its_memory() {
    insta::assert_snapshot!(printed(
        "L = cute.layout('((2,2),(2,2)):((2,8),(1,4))'); draw(L, highlight=(1, [0, 2]), wrap=8)"
    ));
}

#[test]
fn a_tile_is_drawn_whole() {
    let texts = drawn("x = arange(10**4, 10**4 + 4096).view(64, 64)", "x.T");
    assert_eq!(texts.iter().filter(|text| text.len() == 5 && text.starts_with('1')).count(), 2 * 4096);
}

#[test]
fn the_controls_choose_what_each_cell_says() {
    let second_row = |arguments: &str| {
        let figure = printed(&format!("x = arange(50, 56).view(2, 3).named('HW'); draw({arguments}, memory=False)"));
        assert!(!figure.contains("memory"));
        figure.lines().nth(4).unwrap().split_whitespace().join(" ")
    };
    for (arguments, row) in [
        ("x, color='W'", "1 │ 53 54 55 1 │ 0 1 2"),
        ("x, color='bank', label='index'", "1 │ 1,0 1,1 1,2 1 │ 6 8 10"),
        ("x, color=x % 2, label=x > 53", "1 │ False True True 1 │ 1 0 1"),
        ("x, color='thread', highlight=(1, [2, 0])", "1 │ *53 54 *55 1 │ *T1 · *T0"),
        ("x, threads='(3,2):(2,1)'", "1 │ T0V1 T1V1 T2V1"),
        ("cute.mma('m8n8k4').a", "1 │ T4V0 T5V0 T6V0 T7V0"),
    ] {
        assert_eq!(second_row(arguments), row, "{arguments}");
    }
}

#[test]
fn banks_are_drawn_with_their_queues() {
    let figure = printed("draw(zeros(4, 16), color='bank', highlight=np.s_[:, 0])");
    assert!(figure.contains("2-way bank conflict, 2 wavefronts"), "{figure}");
    let queues = figure.lines().last().unwrap().split_whitespace().join("");
    assert_eq!(queues, format!("queue{0}{0}", "2000000000000000"));
}
