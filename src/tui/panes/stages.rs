//! The values pane: a step's inputs and its result, side by side or one above another, as far as they fit.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::cells::Spacing;
use super::map::Maps;
use super::{faint, values};
use crate::tui::screen::{Screen, below, part, shortened};
use crate::tui::story::{Panel, Story};
use crate::tui::subject::Cursor;
use crate::tui::theme;

/// The most columns that a caption asks for.
const WIDEST_CAPTION: usize = 30;

pub struct Plan {
    /// The first panel that is shown.
    pub first: usize,
    style: Style,
    /// Of each panel that is shown, with its caption.
    sizes: Vec<[usize; 2]>,
    pub size: [usize; 2],
    /// Whether every element is in sight.
    pub is_whole: bool,
    shows_whole_result: bool,
    /// Whether a vector runs over several rows, where it looks like a matrix.
    wraps: bool,
}

#[derive(Clone, Copy)]
struct Style {
    spacing: Spacing,
    is_row: bool,
    caption_rows: usize,
}

/// What spare room goes to, from first to last.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    WholePlane,
    Caption,
    EveryPlane,
}

impl Style {
    /// The room between `panel` and the one before it.
    fn gap(self, before: &Panel, panel: &Panel) -> usize {
        match self.spacing {
            _ if !self.is_row => usize::from(self.spacing > Spacing::Tight),
            Spacing::Tight => 3,
            _ if before.stage == panel.stage => 4,
            _ => 12,
        }
    }
}

impl Plan {
    /// Prefers more steps to larger cells, and a whole result to parts of its inputs.
    pub fn new(story: &Story, room: [usize; 2], has_colour: bool) -> Self {
        let (panels, last) = (&story.panels, story.panels.len() - 1);
        let spacings = &[Spacing::Tall, Spacing::Roomy, Spacing::Tight][usize::from(!has_colour)..];
        let styles = itertools::iproduct!([true, false], spacings, [2, 1])
            .filter(|&(_, &spacing, caption_rows)| caption_rows == 2 || spacing == Spacing::Tight)
            .map(|(is_row, &spacing, caption_rows)| Style { spacing, is_row, caption_rows });
        let fitted = |first: usize, style: Style| Self::fitted(panels, first, style, room);
        let mut firsts = (0..last).filter(|&nth| nth == 0 || panels[nth - 1].stage > panels[nth].stage);
        let whole = |first: usize| {
            let styles = styles.clone().filter(|style| panels[first].stage == 1 || style.spacing > Spacing::Tight);
            styles.filter_map(|style| fitted(first, style)).filter(|plan| plan.is_whole).min_by_key(|plan| plan.wraps)
        };
        if let Some(plan) = firsts.clone().find_map(whole) {
            return plan;
        }
        let caption_rows = if story.is_refusal && room[1] > 7 { 2 } else { 0 };
        let alone = |spacing| Style { spacing, is_row: true, caption_rows };
        let without_inputs = spacings.iter().filter_map(|&spacing| fitted(last, alone(spacing)));
        let without_inputs = without_inputs.filter(|plan| plan.is_whole).min_by_key(|plan| plan.wraps);
        let tight = styles.clone().filter(|style| style.spacing == Spacing::Tight);
        let mut in_part =
            firsts.next_back().into_iter().cartesian_product(tight).filter_map(|(first, style)| fitted(first, style));
        let in_part = in_part.find(|plan| plan.shows_whole_result || without_inputs.is_none() || story.is_refusal);
        in_part.or(without_inputs).unwrap_or_else(|| {
            let height = values::size(&panels[last].subject, Spacing::Tight, room[0])[1].saturating_add(caption_rows);
            let (style, size) = (alone(Spacing::Tight), [room[0], room[1].min(height)]);
            Self {
                first: last,
                style,
                sizes: vec![size],
                size,
                is_whole: false,
                shows_whole_result: false,
                wraps: false,
            }
        })
    }

    fn fitted(panels: &[Panel], first: usize, style: Style, room: [usize; 2]) -> Option<Self> {
        let (panels, Style { spacing, is_row, caption_rows }) = (&panels[first..], style);
        let gaps: usize = panels.iter().tuple_windows().map(|(before, panel)| style.gap(before, panel)).sum();
        let size = |panel: &Panel, width| {
            let [width, height] = values::size(&panel.subject, spacing, width);
            [width, height.saturating_add(caption_rows)]
        };
        let least = panels.iter().map(|panel| values::least_size(&panel.subject, spacing));
        let least = least.map(|[width, height]| [width, height + caption_rows]).collect_vec();
        let along = usize::from(!is_row);
        if least.iter().any(|least| least[1 - along] > room[1 - along]) {
            return None;
        }
        let mut lengths = least.iter().map(|least| least[along]).collect_vec();
        let mut spare = room[along].checked_sub(gaps + lengths.iter().sum::<usize>())?;
        for wish in [Wish::WholePlane, Wish::Caption, Wish::EveryPlane] {
            let wanted = |panel: &Panel, length: usize| match wish {
                Wish::WholePlane if is_row => size(panel, length)[0],
                Wish::Caption if is_row && caption_rows > 0 => {
                    caption_width(panel, shows_devices(panels), caption_rows)
                }
                Wish::EveryPlane => size(panel, room[0])[along],
                Wish::WholePlane | Wish::Caption => 0,
            };
            let wanted =
                panels.iter().zip(&lengths).map(|(panel, &length)| wanted(panel, length).saturating_sub(length));
            let modest_first = wanted.enumerate().sorted_by_key(|&(_, wanted)| wanted).collect_vec();
            for (served, (nth, wanted)) in modest_first.into_iter().enumerate() {
                let mut given = wanted.min(spare / (panels.len() - served));
                if is_row && wish == Wish::EveryPlane {
                    given = given.min(size(&panels[nth], lengths[nth] + given)[0].saturating_sub(lengths[nth]));
                }
                (lengths[nth], spare) = (lengths[nth] + given, spare - given);
            }
        }
        let (mut sizes, mut is_whole, mut shows_whole_result, mut wraps) = (Vec::new(), true, true, false);
        for (panel, &length) in panels.iter().zip(&lengths) {
            let given = if is_row { [length, room[1]] } else { [room[0], length] };
            let needed = size(panel, given[0]);
            shows_whole_result = needed[0] <= given[0] && needed[1] <= given[1];
            is_whole &= shows_whole_result;
            wraps |= panel.subject.array.rank() == 1 && needed[1] > size(panel, u16::MAX.into())[1];
            sizes.push([given[0], needed[1].min(given[1])]);
        }
        let mut size = [0, 1].map(|axis| sizes.iter().map(|size| size[axis]).max().unwrap_or(0));
        size[along] = gaps + lengths.iter().sum::<usize>();
        Some(Self { first, style, sizes, size, is_whole, shows_whole_result, wraps })
    }

    pub fn has_captions(&self) -> bool {
        self.style.caption_rows > 0
    }
}

/// Returns the result's cursor, scrolled to what is in sight.
pub fn draw(screen: &mut Screen, area: Rect, story: &Story, plan: &Plan, maps: &mut Maps) -> Cursor {
    let (panels, style) = (&story.panels[plan.first..], plan.style);
    let (mut at, mut frames) = (0, Vec::new());
    for (nth, (panel, &[width, height])) in panels.iter().zip(&plan.sizes).enumerate() {
        let before = nth.checked_sub(1).map(|before| &panels[before]);
        let gap = before.map_or(0, |before| style.gap(before, panel));
        let follows = before.is_some_and(|before| before.stage > panel.stage);
        if follows && style.is_row {
            let lowest = plan.sizes[nth - 1][1].min(height);
            arrow(screen, part(area, at, (style.caption_rows + lowest) / 2, gap, usize::MAX), story, panel);
        }
        at += gap;
        let frame = if style.is_row { part(area, at, 0, width, height) } else { part(area, 0, at, width, height) };
        at += if style.is_row { width } else { height };
        let lead = (follows && !style.is_row).then(|| link(story, panel, "↓ ", "  "));
        let lines =
            caption(panel, lead, follows && !story.is_refusal, shows_devices(panels), width, style.caption_rows);
        screen.lines(frame, lines.into_iter().take(style.caption_rows));
        frames.push(below(frame, style.caption_rows));
    }
    // The result comes first, since the first heat map sets the scale of all.
    let mut cursors = panels.iter().zip(frames).rev().map(|(panel, frame)| {
        let look = |index: &[usize], position| story.look(panel, index, position);
        let options = values::Options { spacing: style.spacing, look: &look, clashing: &panel.clashing };
        let mut subject = panel.subject.clone();
        let mut draw = |screen: &mut Screen| values::draw(screen, frame, &mut subject, &options, maps);
        if panel.stage == 0 {
            draw(screen)
        } else {
            screen.without_targets(draw)
        }
        subject.cursor
    });
    let cursor = cursors.next();
    cursors.for_each(drop);
    cursor.unwrap_or_else(|| story.result().subject.cursor.clone())
}

/// What leads to `panel`, in a word.
fn link(story: &Story, panel: &Panel, before: &str, after: &str) -> Span<'static> {
    let kind = panel.step().record.kind;
    match story.is_refusal {
        true => Span::styled(format!("{}refused{after}", if before.is_empty() { "" } else { "✗ " }), theme::BAD.bold()),
        false if panel.step().is_layout() => Span::styled(format!("{before}layout{after}"), theme::ACCENT.bold()),
        false => Span::styled(format!("{before}{}{after}", kind.name()), theme::kind(kind).bold()),
    }
}

fn arrow(screen: &mut Screen, area: Rect, story: &Story, panel: &Panel) {
    let (word, width) = (link(story, panel, "", ""), usize::from(area.width));
    let centred = |text: &str| Span::styled(format!("{text:^width$}"), word.style);
    match (story.is_refusal, width > word.width()) {
        (true, true) => screen.lines(area, [centred("✗"), centred(&word.content)]),
        (false, true) => screen.lines(area, [centred("───────▶"), centred(&word.content)]),
        (true, false) => screen.line(area, 0, centred("✗")),
        (false, false) => screen.line(area, 0, centred("→")),
    }
}

fn shows_devices(panels: &[Panel]) -> bool {
    !panels.iter().map(|panel| panel.subject.array.device()).all_equal()
}

fn caption_width(panel: &Panel, shows_device: bool, rows: usize) -> usize {
    let lines = caption(panel, None, false, shows_device, WIDEST_CAPTION, rows);
    lines.iter().take(rows).map(Line::width).max().unwrap_or(0).min(WIDEST_CAPTION)
}

/// The name and the shape; then the strides, or the device where those differ.
fn caption(
    panel: &Panel,
    lead: Option<Span<'static>>,
    follows: bool,
    shows_device: bool,
    width: usize,
    rows: usize,
) -> [Line<'static>; 2] {
    let tensor = &panel.subject.array;
    let listed = |numbers: Vec<String>, [open, close]: [&'static str; 2], comma: &'static str| {
        // Strides are to blame only where two axes of one tensor clash.
        let can_clash = open == " [" || panel.clashing.len() > 1;
        let style = |axis| {
            if can_clash && panel.clashing.contains(&axis) { theme::BAD.bold().underlined() } else { theme::FAINT }
        };
        let numbers = numbers.into_iter().enumerate().map(|(axis, number)| Span::styled(number, style(axis)));
        Line::from_iter(
            [faint(open)].into_iter().chain(Itertools::intersperse(numbers, faint(comma))).chain([faint(close)]),
        )
    };
    let device = Span::styled(format!(" {} ", tensor.device().labelled()), theme::SPECIAL.reversed());
    let shape = listed(tensor.shape().iter().map(usize::to_string).collect(), [" [", "]"], ", ");
    let detail = if shows_device && rows == 1 { vec![" ".into(), device.clone()].into() } else { shape };
    let room = width.saturating_sub(lead.as_ref().map_or(0, Span::width));
    // A link of a chain can leave out what the panel before it says.
    let is_link = follows && panel.step().title().starts_with(['.', '[']) && panel.subject.label.len() > room;
    let label = if is_link { panel.step().title() } else { &panel.subject.label };
    // The shape can be read off the grid, so the name comes first, unless the shape is to blame.
    let has_detail = label.len() + detail.width() <= room || (!panel.clashing.is_empty() && detail.width() < room);
    let detail = if has_detail { detail } else { Line::default() };
    let name = Span::styled(
        shortened(label, room - detail.width()),
        if panel.stage == 0 { theme::STRONG } else { theme::PLAIN },
    );
    let strides = |open, comma| {
        listed(
            tensor.layout().strides().iter().map(isize::to_string).collect(),
            [open, if tensor.rank() == 1 { ",)" } else { ")" }],
            comma,
        )
    };
    let forms = [strides("strides (", ", "), strides("strides (", ",")];
    let nested = tensor.is_remapped().then(|| Line::from_iter(panel.subject.nested().map(|it| faint(it.to_string()))));
    let strides = nested
        .map_or(forms.to_vec(), |nested| vec![nested])
        .into_iter()
        .find(|form| form.width() <= width)
        .unwrap_or_default();
    [Line::from_iter(lead.into_iter().chain([name]).chain(detail)), if shows_device { device.into() } else { strides }]
}
