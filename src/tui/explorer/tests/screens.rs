use insta::assert_snapshot;

use super::*;
use crate::lesson::Lecture;

#[test]
fn the_first_screen_offers_lines_that_all_run() {
    let mut user = User::new();
    assert_snapshot!(user.screen());
    for _ in crate::tui::panes::welcome::TOUR {
        user.press("→ Enter").misses("✗");
    }
    user.sees("[64, 64]");
}

#[test]
fn the_cursor_is_marked_in_the_values_and_in_the_memory() {
    assert_snapshot!(with_a_view().press("Tab ] j j l").screen());
}

#[test]
fn without_colour_the_memory_shows_the_order_of_visits() {
    let mut user = User::with(Workspace::new(), Palette::None);
    user.enter("x = arange(50, 56).view(2, 3).T");
    assert_snapshot!(user.screen().lines().skip_while(|line| !line.contains("Memory")).take(5).join("\n"));
}

#[test]
fn a_line_is_previewed_with_its_brackets_closed_and_changes_nothing() {
    let mut user = with_a_view();
    user.paste("y.reshape(2, 8").sees("Preview").sees("copy, 128 B: axes 1 and 2 cannot merge");
    user.press("Ctrl-C").paste("y.view(2, 8)").sees("✗").sees("cannot merge");
    user.press("Ctrl-C").paste("x[0] = 99").sees("write in place").press("Ctrl-C").enter("x.max().item()").sees("  23");
}

#[test]
fn a_failed_paste_lists_what_it_needs_and_is_retried() {
    let mut user = User::new();
    user.enter("a = ones(n)\nb = a * scale").sees("not bound: n, scale").enter("n = 2; scale = 7").press("Enter");
    user.sees("b [2]").sees("[7]");
}

#[test]
fn a_write_is_undone_from_a_pane() {
    with_a_view().enter("y[0, 0, 0] = 777").sees("also changes x").sees("[777]").press("Tab u").misses("[777]");
}

#[test]
fn the_cursor_jumps_to_an_index_a_nan_and_an_extreme() {
    let mut user = User::new();
    user.enter("x = zeros(3, 400, 500); x[2, 300, 7] = nan; x[1, 5, 6] = 8").press("Tab n").sees("x[2, 300, 7] →");
    user.press("M").sees("x[1, 5, 6] →").press("g").enter("0, -1, -1").sees("[0, 399, 499] →");
    user.press("g").enter("9").sees("out of range").press("Esc y").sees("copied x[0, 399, 499]");
}

#[test]
fn the_mouse_moves_the_cursor() {
    with_a_view().click("22").sees("y[1, 2, 1] →");
}

#[test]
fn a_nudge_writes_the_line_that_does_it() {
    User::new().enter("x = arange(12).view(3, 4)[:2]").press("Tab Tab +").sees("as_strided((3, 4), (4, 1)");
}

#[test]
fn a_chain_is_walked_back_with_its_values() {
    let mut user = User::new();
    user.enter("arange(6).view(2, 3).T.reshape(6)").press("Tab ,").sees("step 3 of 4").sees("[3, 2]");
    user.press(",").sees("view(2, 3)[0, 0] →").press(".");
    user.press(".").sees("──▶").press("s").misses("──▶");
}

#[test]
fn a_comparison_shows_both_sides_and_goes_from_mismatch_to_mismatch() {
    let mut user = User::new().sized(100, 30);
    user.enter("a = arange(24).view(4, 6); b = a.clone(); b[1, 2] = 0; b[3, 5] = 0").enter("assert_close(a, b)");
    user.press("Tab n").sees("b[1, 2] →").press("n");
    assert_snapshot!(user.screen());
}

#[test]
fn one_mismatch_in_a_large_plane_shows_on_the_map() {
    let mut user = User::new();
    user.enter("a = zeros(301, 303); b = a.clone(); b[150, 151] = 1").enter("d = diff(a, b)").sees("█ differs");
}

#[test]
fn a_container_is_searched_and_checked_and_its_names_stay_text() {
    let (folder, mut workspace) = (tempfile::tempdir().unwrap(), Workspace::new());
    let path = folder.path().join("model.safetensors");
    let tensors = r#"{"h.0.w": ones(2), "h.1.w": ones(2) / 0, "head\x1b[2J": arange(5)}"#;
    Workspace::new().run(&format!("save({tensors}, {path:?})"), &mut |_| {}).unwrap();
    workspace.open(&path).unwrap();
    let mut user = User::with(workspace, Palette::True);
    user.sees("3 tensors").sees("inf").misses("\x1b").press("/ h e a Enter").sees("i64 [5]").misses("\x1b");
}

#[test]
fn mirrors_and_transfers_are_in_the_devices_pane() {
    let mut user = User::new().sized(160, 48);
    user.enter("m = mirror(ones(4), 'sim:3'); d = m.on_device()")
        .sees("m mirror: synced")
        .misses("write in place")
        .sees("1 transfer");
}

#[test]
fn the_walk_is_played_in_index_order() {
    let mut user = with_a_view();
    user.press("Tab p");
    let due = user.explorer.view.play.as_ref().unwrap().due().unwrap();
    user.explorer.tick(due);
    user.press("p").sees("y[0, 0, 1] →");
}

#[test]
fn a_lecture_steps_both_ways_and_follows_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("talk.tx");
    std::fs::write(&path, "# First `x`.\nx = arange(6).view(2, 3)\n\n# Then a write.\nx[0, 0] = 77\n").unwrap();
    let mut user = User::new();
    user.explorer = user.explorer.follow(Lecture::read(&path).unwrap());
    user.sees("First x.").press("Enter").sees("Then a write.").sees("[77]").press("PgUp").sees("First x.").misses("77");
    std::fs::write(&path, "# Edited.\nx = ones(5)\n").unwrap();
    user.sees("Edited.").sees("f32 [5]");
}

#[test]
fn a_quantised_file_is_listed_by_its_weights_and_an_element_shows_how_it_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.safetensors");
    let parts = "{'w.qweight': full((1, 8), 0x76543210, dtype=int32), 'w.qzeros': zeros(1, 1, dtype=int32), 'w.scales': ones(1, 8) / 4}";
    let mut user = User::new().sized(120, 36);
    user.enter(&format!("save({parts}, {path:?}); m = load({path:?})")).sees("gptq4 [8,8]").sees("1 tensor ");
    user.enter("dequantize(m)['w.weight'][:, 3:]").sees("gptq4 (3 − 1) × 0.25 = 0.5");
    user.sees("word  0111 0110 0101 0100[0011]0010 0001 0000")
        .sees("zero  1 = 0 + 1  qzeros[0, 0] bits 0–3, for 8 weights");
}
