//! Random keys, clicks, pastes and sizes. `TX_FUZZ_ROUNDS` makes it run longer.

use std::panic::{self, AssertUnwindSafe};

use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;
use crate::lesson::{self, Progress, Tutor};

const EVENTS: usize = 120;

const LINES: &[&str] = &[
    "x = arange(24).view(2, 3, 4)",
    "x = tensor(7)",
    "x = zeros(0, 3)",
    "x = zeros(2, 0, 2, dtype=bool)",
    "x = randn(70, 90) / 0",
    "x = np.arange(9)[::-2]",
    "x = ones(1).expand(10**5, 10**5)[:300]",
    "x = empty(10**5, 10**6, 10**6, device='meta', dtype=u8)",
    "x = arange(9).unfold(0, 4, 1).to('sim:0')",
    "x = image((rand(9, 7, 3) * 255).byte(), 'BGR')",
    "x = ones([1] * 64)",
    "x = tensor([1j, nan]).named(['界\\x1b'])",
    "x = empty_strided((3, 2), (-5, 0))",
    "x = {'a.b': ones(2), 'a.c': [zeros(1), 3], '': {}}",
    "x = cat([ones(2, 2), zeros(2, 0), ones(2, 1)], 1).T",
    "m = mirror(ones(3), 'sim:1')",
    "x.transpose(0, -1).reshape(-1)",
    "x[...] = 1",
    "cat([x, x[None]])",
    "x @ x.mT + x.sum(0)",
    "x.to('sim:0').view(-1)",
    "stack([x, x.flip(0)])[[1, 0]]",
    "x.unbind()",
    "diff(x, x + 1)",
    "diff(x, x.flatten())",
    "del x",
    ":help",
    ":undo",
    ":next",
    ":hint",
    ":solution",
    ":skip",
    "print('界' * 999)\nmissing\n(",
];

#[test]
fn no_events_at_any_size_cause_a_panic() {
    let rounds = std::env::var("TX_FUZZ_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let names = keys::BINDINGS.iter().flat_map(|binding| binding.keys()).chain(["界", "1", ",", "("]).collect_vec();
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..rounds {
        let mut random = Pcg64::seed_from_u64(seed);
        let mut user = User::with(Workspace::new(), [Palette::True, Palette::None][seed as usize % 2]);
        if seed % 4 == 3 {
            let lesson = Some(random.random_range(0..12));
            user.explorer = user.explorer.follow(Tutor::new(
                lesson::course().unwrap(),
                lesson,
                Progress::at(folder.path().join(seed.to_string())),
            ));
        }
        let mut events = || (0..EVENTS).for_each(|_| act(&mut user, &mut random, &names));
        assert!(panic::catch_unwind(AssertUnwindSafe(&mut events)).is_ok(), "seed {seed}");
    }
}

fn act(user: &mut User, random: &mut Pcg64, names: &[&str]) {
    use MouseEventKind::*;
    match random.random_range(0..20) {
        0 => user.size = Size::new(random.random_range(1..12), random.random_range(1..12)),
        1 | 2 => user.size = Size::new(random.random_range(1..170), random.random_range(1..50)),
        3 | 4 => _ = user.press("Ctrl-C").enter(LINES.choose(random).unwrap()).press("Tab"),
        5 => _ = user.paste(LINES.choose(random).unwrap()),
        6..=8 => {
            let kind = *[Down(MouseButton::Left), Drag(MouseButton::Left), ScrollUp, ScrollDown, ScrollLeft]
                .choose(random)
                .unwrap();
            user.send(mouse(kind, random.random_range(0..=user.size.width), random.random_range(0..=user.size.height)));
        }
        9 => _ = user.explorer.tick(Instant::now() + Duration::from_secs(1)),
        _ => _ = user.press(names.choose(random).unwrap()),
    }
    let buffer = user.explorer.snapshot(user.size).buffer;
    assert!(!buffer.content.iter().any(|cell| cell.symbol().contains(crate::text::steers)));
}
