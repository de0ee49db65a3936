//! Nested layouts, the bank view and fragments.

use std::time::{Duration, Instant};

use super::User;

const TILED: &str = "L = cute.layout('((2,2),(2,2)):((2,8),(1,4))')";

fn reading_a_column(tile: &str, vector: usize) -> User {
    let mut user = User::new();
    user.enter(&format!("tile = {tile}")).enter(&format!("access(tile, (arange(32), 0), {vector})"));
    user
}

#[test]
fn a_layout_is_previewed_with_what_was_done() {
    let mut user = User::new().sized(120, 30);
    user.paste("cute.zipped_divide(cute.make_layout((8, 6)), (4, 2").sees("tile (4,2):(1,8), rest (2,3):(4,16)");
    user.press("Ctrl-C").paste("cute.composition('(4,6):(1,10)', '4:3')").sees("stride 3 does not divide size 4");
}

#[test]
fn the_panes_follow_the_cursor_through_a_nested_layout() {
    let mut user = User::new();
    user.enter(TILED).press("Tab j j l l l").sees("L(2, 3) → 0 + 0×2 + 1×8 + 1×1 + 1×4 = 13");
    user.press("Tab Tab l").sees("L(3, 2)");
    let mut user = User::new();
    user.enter("cute.blocked_product('(2,5):(5,1)', (3, 3))").sees("─┼─");
}

#[test]
fn a_swizzle_is_worked_out_bit_by_bit() {
    let mut user = User::new();
    user.enter("cute.layout('S<2,0,2> o 0 o (4,4):(4,1)')").press("Tab j j $");
    user.sees("  1011 11").sees("^   10  2").sees("= 1001  9");
}

#[test]
fn nudging_writes_the_line_for_the_new_layout() {
    let mut user = User::new();
    user.enter(TILED).press("Tab Tab j l +").sees("cute.layout(\"((2,2),(2,2)):((2,9),(1,4))\")");
    let mut user = User::new().sized(120, 30);
    user.enter("x = cute.make_tensor(arange(40)[8:], 'S<1,0,3> o 0 o (4,8):(8,1)')").press("Tab Tab G +");
    user.sees("cute.make_tensor(x.storage()[8:], cute.layout(\"S<2,0,3> o 0 o (4,8):(8,1)\"))");
}

#[test]
fn each_bit_of_a_swizzle_halves_the_queue() {
    let mut user = reading_a_column("cute.layout('(32,32):(32,1)')", 1);
    user.sees("32-way bank conflict").press("Tab Tab G +").sees("16-way bank conflict");
    user.press("+ + + +").sees("no bank conflict, 1 wavefront");
}

#[test]
fn the_bank_view_fits_a_small_screen() {
    insta::assert_snapshot!(reading_a_column("zeros(32, 34)", 1).screen());
}

#[test]
fn phases_play_turn_by_turn() {
    let mut user = reading_a_column("zeros(32, 32, dtype=float16)", 8).sized(120, 40);
    user.sees("4-way bank conflict, 16 wavefronts").press("Tab p").sees("phase 1 of 4, threads 0–7, turn 1 of 4");
    for seconds in 1..=5 {
        user.explorer.tick(Instant::now() + Duration::from_secs(seconds));
    }
    user.sees("phase 2 of 4, threads 8–15, turn 2 of 4");
}

#[test]
fn a_warp_follows_the_cursor_over_banks_and_sectors() {
    let mut user = User::new();
    user.enter("x = zeros(32, 32)").press("Tab w").sees("no bank conflict, 1 wavefront");
    user.press("w").sees("100% used: 128 B of the 128 B fetched").press("d").sees("12% used: 128 B of the 1024 B");
    user.press("w").misses("fetched").sees("buffer #1");
}

#[test]
fn a_fragment_links_threads_and_elements_both_ways() {
    let mut user = User::new().sized(120, 40);
    user.enter("cute.mma('m16n8k8').c")
        .press("Tab j j j j j l")
        .sees("thread 5, value 1 → index 49 = row 1 + 16 × column 3");
    user.press("Tab Tab j").sees("thread 9, value 1").click("T14 V2").sees("row 11 + 16 × column 4");
}

#[test]
fn no_size_of_screen_or_layout_panics() {
    for line in [
        "cute.layout('S<3,3,20> o 0 o ((2,524288),(8,131072)):((1048576,2097152),(1,8))')",
        "cute.make_tensor(arange(64), '((2,2,2),(2,4)):((1,4,16),(2,0))')[1:]",
        "cute.layout('(3,(2,2),2):(-1,(3,6),0)')",
        "cute.layout('():()')",
        "cute.mma('m64n32k16').b",
        "access(zeros(3, dtype=complex128), [0, 2, 2])",
    ] {
        for (width, height) in [(20, 8), (50, 20), (80, 24)] {
            let mut user = User::new().sized(width, height);
            user.enter(line).press("Tab l G Tab + Ctrl-C Tab Tab Tab l h End w p d w t p C w");
            assert!(!user.screen().contains("panic"), "{line} at {width}×{height}");
        }
    }
}
