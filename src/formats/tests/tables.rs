use super::*;
use crate::formats::table::{self, Decimal, Dialect};

/// One table, as programs and spreadsheets save it.
pub const SAVED: [&str; 13] = [
    "1.5,-2,3000\n4,0.25,6\n",
    "\u{feff}1.5,-2,3000\r\n\r\n4,0.25,6\r\n,,\r\n",
    "1.5,-2,3000\r4,0.25,6",
    "a,b,c\n\"1.5\", -2 ,\"3,000\"\n4,.25,6e0\n",
    "Results 2024\n\na;b;c\n1,5;-2;3000\n4;0,25;6\n",
    "sep=;\n1,5;−2;3.000\n4;0,25;6\n",
    "1,5\t-2\t3 000\n4\t0,25\t6\n",
    "\"1,5\",-2,3000\n4,\"0,25\",6\n",
    "# a b c\n  1.5   -2  3000\n  4   0.25     6\n",
    ",a,b,c\n0,1.5,-2,3000\n1,4,0.25,6\n",
    ",0,1,2\n0,1.5,-2,3000\n1,4,0.25,6\n",
    "day,a,b,c\n2024-01-01,1.5,-2,3000\n2024-01-02,4,0.25,6\n",
    "1.5|-2|3000|\n4|0.25|6|\nexported by hand\n",
];

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let utf16 = SAVED[1].encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    for saved in SAVED.map(str::as_bytes).into_iter().chain([&utf16[..], b"\xb0C,b,c\n1.5,-2,3000\n4,0.25,6"]) {
        let opened = try_open(saved).unwrap_or_else(|error| panic!("{}: {error}", saved.escape_ascii()));
        let found = (opened.tensor("").summary(), opened.values(""));
        assert_eq!(found, ("f64 [2, 3]".into(), vec![1.5, -2.0, 3000.0, 4.0, 0.25, 6.0]), "{}", saved.escape_ascii());
    }
}

#[test]
fn what_is_left_out_or_filled_in_is_noted() {
    open(SAVED[4]).assert_noted("2 rows of text are skipped above the numbers: a, b, c");
    open(SAVED[9]).assert_noted("column 1 only numbers the rows");
    open(SAVED[11]).assert_noted("column 1 holds text");
    open(SAVED[12]).assert_noted("from line 3 on");
    open("1,2\n,\n3,4\n").assert_noted("1 row of empty cells is skipped");
    let gaps = open("1,,inf\nNA,2,nan\n");
    gaps.assert_noted("2 empty cells are read as NaN");
    assert_eq!(format!("{:?}", gaps.values("")), "[1.0, NaN, inf, NaN, 2.0, NaN]");
}

#[test]
fn a_doubtful_or_broken_table_is_refused_with_its_line() {
    assert_refused("1;2\n1,234;5\n", "line 2: \"1,234\" is ambiguous: it may be 1234 or 1.234");
    assert_refused("1,5\n2,05\n", "line 1: \"1,5\" is ambiguous: two numbers, or one with a decimal comma");
    assert_refused("1,2\n3,4\n\n5\n", "line 1: \"1,2\" is ambiguous");
    assert_refused("1,2,3\n3,4,5\n\n5\n", "line 4: it has 1 cell, and other rows have 3");
    assert_refused("1,2\n3,4x\n5,6\n", "line 2: \"4x\" in column 2 is not a number");
    assert_refused("1,2\na,b\n3,4\n", "line 2 is text, with numbers above and below it");
}

#[test]
fn a_dialect_settles_the_doubt() {
    let folder = Folder::new();
    folder.write("t", "9;9\n1,234;5\n");
    for (decimal, number) in [(Decimal::Point, 1234.0), (Decimal::Comma, 1.234)] {
        let dialect = Dialect { separator: None, decimal: Some(decimal), skipped_lines: 1 };
        assert_eq!(
            table::open_as(&folder.path("t"), dialect, &TaskHandle::default()).unwrap().values(""),
            [number, 5.0]
        );
    }
}
