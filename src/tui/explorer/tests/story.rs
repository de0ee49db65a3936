//! Before and after, colours, and the room that panes take.

use insta::assert_snapshot;
use ratatui::style::Color;

use super::*;

const SIZES: [(u16, u16); 3] = [(80, 24), (120, 40), (200, 55)];

impl User {
    /// The background of each cell whose text is `number`, from the top of the screen down.
    fn colours_of(&mut self, number: &str) -> Vec<Color> {
        let buffer = self.buffer();
        let words = buffer.content.chunk_by(|a, b| [a, b].iter().all(|cell| cell.symbol().parse::<u8>().is_ok()));
        let matching = words.filter(|word| word.iter().map(|cell| cell.symbol()).join("") == number);
        matching.map(|word| word[0].bg).filter(|&colour| colour != Color::Reset).collect()
    }

    /// The screen, and then its backgrounds with a letter for each colour.
    fn coloured_screen(&mut self) -> String {
        let buffer = self.buffer();
        let colours = buffer.content.iter().map(|cell| cell.bg).filter(|&it| it != Color::Reset).unique().collect_vec();
        let letters = ('a'..='z').chain('A'..='Z').chain('α'..='ω').collect_vec();
        let letter =
            |cell: &ratatui::buffer::Cell| colours.iter().position(|&it| it == cell.bg).map_or(' ', |nth| letters[nth]);
        let rows = buffer.content.chunks(self.size.width.into()).map(|row| row.iter().map(letter).collect::<String>());
        let rows = rows.enumerate().filter(|(_, row)| !row.trim().is_empty());
        let rows = rows.map(|(nth, row)| format!("{nth:2}|{}", row.trim_end())).join("\n");
        let key = letters.iter().zip(&colours).map(|(letter, colour)| format!("{letter}={colour}")).chunks(10);
        format!("{}\n\n{rows}\n\n{}", self.screen(), key.into_iter().map(|mut line| line.join(" ")).join("\n"))
    }

    #[track_caller]
    fn counts(&mut self, text: &str, times: usize) -> &mut Self {
        let screen = self.screen();
        assert_eq!(screen.matches(text).count(), times, "{text:?} in:\n{screen}");
        self
    }
}

#[test]
fn a_copy_is_previewed_with_its_input_and_both_memories_at_every_size() {
    for (width, height) in SIZES {
        let mut user = with_a_view().sized(width, height);
        user.press("Tab ] j j l Esc").paste("y.reshape(2, 8)").counts("[22]", 4);
        assert_snapshot!(format!("copy_{width}x{height}"), user.coloured_screen());
    }
}

#[test]
fn an_element_keeps_its_colour_through_views_copies_joins_and_transfers() {
    let mut user = with_a_view().sized(120, 40);
    let colour = user.colours_of("21")[0];
    for line in ["z = y.reshape(2, 8)", "w = cat([z, ones(1, 8).long()])", "g = w.T.to('sim:0')", "g.flip(0)[[2, 4]]"] {
        let colours = user.enter(line).colours_of("21");
        assert!(colours.len() >= 3 && colours.iter().all(|&it| it == colour), "{line}: {colours:?}");
    }
}

#[test]
fn a_key_switches_the_colours_and_the_legend_says_which() {
    let mut user = with_a_view();
    user.enter("y.reshape(2, 8)").sees("by origin").press("Tab C").sees("by address");
    assert!(!user.colours_of("20").iter().all_equal());
    assert!(user.press("C").sees("by value 0 ").colours_of("20").iter().all_equal());
    user.press("C").sees("by origin");
    User::new().enter("randn(64, 64)").sees("by value -");
}

#[test]
fn whatever_made_a_tensor_its_elements_have_colours_of_their_own() {
    for code in
        ["full((2, 3), 77)", "eye(3).long() * 77", "full((3, 3), 77).tril()", "full((3, 2), 11).cumsum(0) * 0 + 77"]
    {
        assert!(User::new().enter(&format!("x = {code}")).colours_of("77").iter().unique().count() >= 3, "{code}");
    }
}

#[test]
fn a_slice_fades_what_it_leaves_out() {
    let mut user = User::new();
    user.enter("x = arange(50, 56).view(2, 3)").enter("x[:, 1:]").sees("53");
    assert_eq!((user.colours_of("53").len(), user.colours_of("54").len()), (0, 3));
}

#[test]
fn a_join_shows_every_input_and_marks_the_one_that_gave_the_element() {
    let mut user = User::new().sized(120, 40);
    user.enter("a = arange(10, 16).view(2, 3); b = arange(20, 23).view(1, 3)").enter("c = cat([a, b])");
    user.press("Tab j j l").counts("[21]", 4).counts("[10]", 0);
    assert_snapshot!(user.coloured_screen());
}

#[test]
fn a_product_marks_the_row_and_the_column_that_went_in() {
    let mut user = User::new().sized(120, 40);
    user.enter("a = arange(10, 16).view(2, 3); b = arange(20, 26).view(3, 2)").enter("a @ b").press("Tab j l");
    user.sees("[13    14    15]").sees("[21]").sees("[23]").sees("[25]").misses("[20]");
}

#[test]
fn a_transfer_shows_its_devices_side_by_side() {
    let screen = with_a_view().sized(120, 40).enter("g = y.to('sim:0')").screen();
    let rows = screen.lines().filter(|row| row.contains(" cpu ") && row.contains("sim:0 (simulated)"));
    assert_eq!(rows.count(), 2, "{screen}");
}

#[test]
fn an_input_that_was_written_since_is_not_shown_as_the_before() {
    let mut user = with_a_view();
    user.enter("z = y.reshape(2, 8)").sees("buffer #1").enter("x += 1").enter("z").misses("buffer #1");
}

#[test]
fn a_copy_is_played_element_by_element_and_esc_returns_to_the_prompt() {
    let mut user = with_a_view().sized(120, 40);
    user.enter("z = y.reshape(2, 8)").press("Tab p");
    let due = user.explorer.view.play.as_ref().unwrap().due().unwrap();
    user.explorer.tick(due);
    user.press("p").sees("2 of 16 copied").sees("y[0, 0, 1] →");
    assert_eq!((user.colours_of("8").len(), user.colours_of("9").len()), (4, 2));
    user.press("Esc").misses("copied").sees("Enter run");
}

#[test]
fn a_refusal_shows_its_operands_with_the_axis_that_clashes() {
    let mismatch = crate::tui::theme::colour(crate::figure::Rgb::MISMATCH);
    for line in ["cat([a, b])", "a + b", "a.T @ b.T"] {
        let mut user = User::new().sized(120, 40);
        user.enter("a = arange(10, 16).view(2, 3); b = arange(20, 28).view(2, 4); other = arange(70, 75)");
        user.paste(line).sees("Refused").sees("15").misses("74");
        assert!(user.colours_of("27").contains(&mismatch) && !user.colours_of("20").contains(&mismatch), "{line}");
        user.press("Enter").sees("Refused");
    }
    with_a_view().paste("x[0] = y[0]").sees("Refused").sees("y[0] [4, 2]");
    assert_snapshot!(with_a_view().paste("y.view(2, 8)").coloured_screen());
}

#[test]
fn a_heat_map_misses_no_element() {
    let mut user = User::new();
    user.enter("x = rand(301, 303); x[151, 152] = nan").press("Tab v").sees("mean of each").sees(" nan ");
}

#[test]
fn layout_is_whole_before_any_other_pane_gets_room() {
    for (width, height) in SIZES {
        let mut user = with_a_view().sized(width, height);
        user.sees("no bank conflict").misses("Stats").enter("randn(2, 40, 40)").sees("no bank conflict");
    }
}

#[test]
fn an_explanation_sits_under_its_line() {
    let screen = with_a_view().enter("z = y.reshape(2, 8)").screen();
    let under = screen.lines().skip_while(|row| !row.starts_with("› z =")).nth(1);
    assert!(under.is_some_and(|row| row.contains("copy, 128 B: axes 1 and 2 cannot merge")), "{screen}");
}

#[test]
fn help_starts_with_the_marks_of_the_focused_pane() {
    with_a_view().press("Tab Tab ?").sees("Marks in Layout").sees("bank conflict").press("Esc Tab ?").sees("buffer #1");
}

#[test]
fn layers_of_one_shape_share_a_row_until_it_is_opened() {
    let layer = |nth, width| format!("'h.{nth}.w': ones({width}, 8), 'h.{nth}.b': ones(8)");
    let layers = [0, 1, 10, 2, 3, 4, 5, 6, 7, 8, 9].map(|nth| layer(nth, if nth == 10 { 32 } else { 8 })).join(", ");
    let mut user = User::new().sized(100, 24);
    user.enter(&format!("m = {{{layers}}}")).sees("Tab browses").press("Tab j j");
    assert_snapshot!(user.screen().lines().take(10).join("\n"));
    user.press("l l l l").sees("m['h.0.w']").sees("▸ 9");
}

#[test]
fn a_panic_costs_one_line() {
    let mut user = with_a_view();
    crate::tui::worker::guarded(&mut user.paste("y.T").explorer, |_| panic!("planted"));
    user.sees("a bug in tx stopped this: planted").enter("y").sees("Values");
}
