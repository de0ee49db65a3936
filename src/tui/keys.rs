//! The one table of keys. Dispatch, the footer, the help screen and the manual all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use itertools::Itertools;

use super::editor::Edit;
use super::panes::Pane;
use super::seek::Goal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Interrupt,
    EndOfInput,
    Quit,
    Suspend,
    Help,
    Reload,
    ClearOutput,
    Focus(Pane),
    NextPane(isize),
    Dismiss,
    Enter,
    Complete,
    NewLine,
    Edit(Edit),
    Recall(isize),
    Command,
    Undo,
    Move(Motion),
    Step(isize),
    NextSteppedAxis,
    NextRowAxis,
    NextColumnAxis,
    SwapAxes,
    GoTo,
    Find(Goal),
    NextMode,
    Zoom(i32),
    Bits,
    Copy,
    Play,
    Walk(isize),
    NextLine(isize),
    Inputs,
    NextScheme,
    NextUnit,
    TurnWarp,
    Nudge(isize),
    Search,
    Sort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Left,
    Down,
    Up,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
    RowStart,
    RowEnd,
}

impl Motion {
    /// How far down it goes, in a list of which `page` rows are in sight.
    pub fn rows(self, page: usize) -> isize {
        match self {
            Self::Up => -1,
            Self::Down => 1,
            Self::PageUp => -(page as isize),
            Self::PageDown => page as isize,
            Self::First => -isize::MAX,
            Self::Last => isize::MAX,
            Self::Left | Self::Right | Self::RowStart | Self::RowEnd => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    In(Pane),
    /// Every pane but the prompt.
    Panes,
    Everywhere,
}

pub struct Binding {
    pub scope: Scope,
    /// Between spaces. They take the actions in turn, so those past the last action are synonyms.
    keys: &'static str,
    actions: &'static [Action],
    /// Its word in the footer; empty if it is not a main key.
    pub word: &'static str,
    pub help: &'static str,
}

const fn bind(
    scope: Scope,
    keys: &'static str,
    actions: &'static [Action],
    word: &'static str,
    help: &'static str,
) -> Binding {
    Binding { scope, keys, actions, word, help }
}

/// The first binding that fits a key wins.
#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use {Action::*, Motion::*, Scope::*, Goal::*, super::editor::Edit as E};
    const ARROWS: &[Action] = &[Move(Left), Move(Down), Move(Up), Move(Right)];
    const PROMPT: Scope = In(Pane::Prompt);
    const VALUES: Scope = In(Pane::Values);
    &[
        bind(PROMPT, "Enter Ctrl-J", &[Enter], "run", "Run the line and select its result"),
        bind(PROMPT, "Tab", &[Complete], "complete / panes", "Complete a name; on an empty line, go to the panes"),
        bind(PROMPT, "↑ ↓", &[Recall(-1), Recall(1)], "history", "Earlier and later lines that hold what you typed"),
        bind(PROMPT, "Ctrl-R", &[Recall(-1)], "", "The same search, backwards"),
        bind(PROMPT, "Alt-Enter", &[NewLine], "", "Add a line without running"),
        bind(PROMPT, "← → Ctrl-B Ctrl-F", &[Edit(E::Left), Edit(E::Right)], "", "Move by a character; → takes the suggestion"),
        bind(PROMPT, "Ctrl-← Ctrl-→ Alt-B Alt-F", &[Edit(E::WordLeft), Edit(E::WordRight)], "", "Move by a word"),
        bind(PROMPT, "Home End Ctrl-A Ctrl-E", &[Edit(E::Home), Edit(E::End)], "", "Go to the start or end of the line"),
        bind(PROMPT, "Backspace Delete Ctrl-H", &[Edit(E::Backspace), Edit(E::Delete)], "", "Erase a character"),
        bind(PROMPT, "Ctrl-W Alt-Backspace", &[Edit(E::EraseWord)], "", "Erase a word"),
        bind(PROMPT, "Ctrl-U Ctrl-K", &[Edit(E::EraseToStart), Edit(E::EraseToEnd)], "", "Erase to the start or end of the line"),
        bind(PROMPT, "PgUp PgDn", &[Move(PageUp), Move(PageDown)], "", "Scroll the output"),

        bind(VALUES, "← ↓ ↑ → h j k l", ARROWS, "move", "Move the cursor"),
        bind(VALUES, "0 $", &[Move(RowStart), Move(RowEnd)], "", "Go to the first or last column"),
        bind(VALUES, "v", &[NextMode], "view", "Show numbers, a heat map, a picture or raw bytes"),
        bind(VALUES, "+ - =", &[Zoom(1), Zoom(-1)], "", "Zoom in, or out as far as the whole plane"),
        bind(VALUES, "[ ]", &[Step(-1), Step(1)], "step", "Go to the previous or next plane, along the axis that Layout calls plane"),
        bind(VALUES, "a", &[NextSteppedAxis], "", "Choose the axis to step along"),
        bind(VALUES, "r c", &[NextRowAxis, NextColumnAxis], "", "Choose the axis of the rows, of the columns"),
        bind(VALUES, "t", &[SwapAxes], "", "Swap rows and columns on the screen"),
        bind(VALUES, "g", &[GoTo], "go to", "Go to an index, such as 1, 0, -1"),
        bind(VALUES, "n", &[Find(Trouble)], "next NaN", "Go to the next NaN or infinity; in a diff, the next mismatch"),
        bind(VALUES, "M m", &[Find(Maximum), Find(Minimum)], "max min", "Go to the next maximum, minimum"),
        bind(VALUES, "b", &[Bits], "bits", "Show the bits of the cursor's element"),
        bind(VALUES, "y", &[Copy], "copy", "Copy the expression for the cursor's element"),

        bind(In(Pane::Layout), "← ↓ ↑ → h j k l", ARROWS, "choose", "Choose a size, a stride, the offset or a swizzle's parameter"),
        bind(In(Pane::Layout), "+ - =", &[Nudge(1), Nudge(-1)], "nudge", "Nudge it, and write the line that does so"),
        bind(In(Pane::Layout), "Enter", &[Enter], "run", "Run that line"),

        bind(In(Pane::Memory), "← → h l", &[Move(Left), Move(Right)], "by address", "Go to the element at the next lower or higher address"),
        bind(In(Pane::Memory), "↑ ↓ k j", &[Move(Up), Move(Down)], "by index", "Go to the previous or next element in index order"),

        bind(In(Pane::Tensors), "↑ ↓ k j", &[Move(Up), Move(Down)], "select", "Select a tensor"),
        bind(In(Pane::Tensors), "← → h l", &[Move(Left), Move(Right)], "fold", "Fold or unfold a group"),
        bind(In(Pane::Tensors), "Enter", &[Enter], "open", "Go to the tensor's values"),
        bind(In(Pane::Tensors), "o", &[Sort], "order", "Sort by file order, name, size or trouble"),

        bind(In(Pane::Source), "↑ ↓ k j", &[Move(Up), Move(Down)], "lines", "Show what an earlier or later line made"),
        bind(In(Pane::Source), "→ ← l h", &[Move(Right), Move(Left)], "into, out of a call", "Step into the function that the line called, or back out"),
        bind(In(Pane::Source), "Enter", &[Move(Right)], "", "Step into the function that the line called"),

        bind(In(Pane::Pairs), "↑ ↓ k j", &[Move(Up), Move(Down)], "select", "Select a pair"),
        bind(In(Pane::Pairs), "← → h l", &[Move(Left), Move(Right)], "fold", "Fold or unfold a layer"),
        bind(In(Pane::Pairs), "Enter", &[Enter], "open", "Show both tensors and their mismatches; Esc comes back"),
        bind(In(Pane::Pairs), "n", &[Find(Trouble)], "next culprit", "Go to the next culprit"),

        bind(In(Pane::History), "↑ ↓ k j", &[Move(Up), Move(Down)], "walk", "Show an earlier or later step"),

        bind(Panes, "↑ ↓ k j", &[Move(Up), Move(Down)], "", "Scroll"),
        bind(Panes, "PgUp PgDn", &[Move(PageUp), Move(PageDown)], "", "Move by a page"),
        bind(Panes, "Home End", &[Move(First), Move(Last)], "", "Go to the first or last row"),
        bind(Panes, "G", &[Move(Last)], "", "Go to the last row"),
        bind(Panes, "/", &[Search], "search", "Find a tensor by part of its name"),
        bind(Panes, "p Space", &[Play], "play", "Play a copy element by element, a warp's turns, or any tensor's walk through memory"),
        bind(Panes, ", . < >", &[Walk(-1), Walk(1)], "walk", "Walk back and forth through the steps that made the tensor"),
        bind(Panes, "{ }", &[NextLine(-1), NextLine(1)], "", "Go to the previous or next line of the function that was called"),
        bind(Panes, "s", &[Inputs], "inputs", "Hide or show the inputs beside a step's result"),
        bind(Panes, "C", &[NextScheme], "colour", "Colour by origin, address or value; a nested tensor by bank too"),
        bind(Panes, "w", &[NextUnit], "warp", "Show memory as a warp's banks, as its sectors, or as a strip"),
        bind(Panes, "d", &[TurnWarp], "", "Lay the warp down the cursor's column, or along its row"),
        bind(Panes, "u", &[Undo], "", "Undo the last statement"),
        bind(Panes, "i Enter", &[Focus(Pane::Prompt)], "", "Go to the prompt"),
        bind(Panes, ":", &[Command], "", "Start a command at the prompt"),
        bind(Panes, "?", &[Help], "help", "Explain the pane's marks, and list the keys"),
        bind(Panes, "q", &[Quit], "", "Quit"),

        bind(Everywhere, "Tab Shift-Tab", &[NextPane(1), NextPane(-1)], "", "Go to the next or previous pane, folded ones too"),
        bind(Everywhere, "Esc", &[Dismiss], "", "Close what is open, or go to the prompt"),
        bind(Everywhere, "F1", &[Help], "keys", "List the keys (so does ? on an empty line)"),
        bind(Everywhere, "Ctrl-T", &[Focus(Pane::Tensors)], "", "Go to the tree of tensors"),
        bind(Everywhere, "Ctrl-O", &[Reload], "", "Open the files again"),
        bind(Everywhere, "Ctrl-L", &[ClearOutput], "", "Clear the output"),
        bind(Everywhere, "Ctrl-C", &[Interrupt], "", "Stop running work, or clear the line"),
        bind(Everywhere, "Ctrl-Z", &[Suspend], "", "Suspend"),
        bind(Everywhere, "Ctrl-D", &[EndOfInput], "quit", "Quit, if the line is empty"),
    ]
};

/// The keys that have a name rather than a character.
pub const NAMED_KEYS: [(KeyCode, &str); 16] = [
    (KeyCode::Left, "←"),
    (KeyCode::Down, "↓"),
    (KeyCode::Up, "↑"),
    (KeyCode::Right, "→"),
    (KeyCode::Enter, "Enter"),
    (KeyCode::Tab, "Tab"),
    (KeyCode::BackTab, "Shift-Tab"),
    (KeyCode::Esc, "Esc"),
    (KeyCode::Backspace, "Backspace"),
    (KeyCode::Delete, "Delete"),
    (KeyCode::Home, "Home"),
    (KeyCode::End, "End"),
    (KeyCode::PageUp, "PgUp"),
    (KeyCode::PageDown, "PgDn"),
    (KeyCode::F(1), "F1"),
    (KeyCode::Char(' '), "Space"),
];

impl Scope {
    pub fn covers(self, focus: Pane) -> bool {
        match self {
            Self::In(pane) => pane == focus,
            Self::Panes => focus != Pane::Prompt,
            Self::Everywhere => true,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::In(pane) => pane.title(),
            Self::Panes => "Any pane",
            Self::Everywhere => "Everywhere",
        }
    }
}

impl Binding {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.keys.split(' ')
    }

    /// One key for each action, as the footer shows them.
    pub fn main_keys(&self) -> String {
        let arrows = self.keys.starts_with(['←', '↑']);
        self.keys().take(self.actions.len()).join(if arrows { "" } else { " " })
    }

    pub fn does(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    fn action(&self, key: &str) -> Option<Action> {
        self.keys().position(|bound| bound == key).map(|nth| self.actions[nth % self.actions.len()])
    }
}

/// The manual's page of keys.
#[cfg(test)]
pub fn page() -> String {
    let scopes = BINDINGS.iter().chunk_by(|binding| binding.scope);
    let tables = scopes.into_iter().map(|(scope, bindings)| {
        let row = |binding: &Binding| {
            format!("| {} | {} |", binding.keys().map(|key| format!("`{key}`")).join(" "), binding.help)
        };
        format!("## {}\n\n| Keys | Do |\n|---|---|\n{}\n", scope.title(), bindings.map(row).join("\n"))
    });
    let about = "The keys of [the explorer](explorer.md), as F1 lists them. `TX_UPDATE_DOCS=1 cargo test reference` rewrites this page.";
    let marks = super::panes::help::MARKS.iter();
    let marks = marks.map(|(pane, mark, meaning)| format!("| {} | `{mark}` | {meaning} |\n", pane.title())).join("");
    format!("# Keys\n\n{about}\n\n{}\n## Marks\n\n| Pane | Mark | Means |\n|---|---|---|\n{marks}", tables.format("\n"))
}

/// What a key does in a pane.
pub fn action(focus: Pane, key: KeyEvent) -> Option<Action> {
    let name = name(key)?;
    BINDINGS.iter().filter(|binding| binding.scope.covers(focus)).find_map(|binding| binding.action(&name))
}

/// The character that a key types. AltGr arrives as Ctrl and Alt together.
pub fn typed(key: KeyEvent) -> Option<char> {
    let plain = key.modifiers.contains(KeyModifiers::CONTROL) == key.modifiers.contains(KeyModifiers::ALT);
    key.code.as_char().filter(|_| plain)
}

fn name(key: KeyEvent) -> Option<String> {
    let named = NAMED_KEYS.iter().find(|(code, _)| *code == key.code).map(|(_, name)| (*name).to_owned());
    let modifier = match key.modifiers - KeyModifiers::SHIFT {
        KeyModifiers::CONTROL => "Ctrl-",
        KeyModifiers::ALT => "Alt-",
        _ => return named.or(key.code.as_char().map(String::from)),
    };
    Some(format!("{modifier}{}", named.or(key.code.as_char().map(|letter| letter.to_uppercase().to_string()))?))
}
