//! Asks each pane what room it needs, and hands it what it shows.
//!
//! A new pane is a variant of [`Pane`], a [`Need`] in [`Explorer::needs`], and an arm in [`Explorer::draw_pane`].

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Explorer, Overlay, Question, shown};
use crate::backend::Device;
use crate::text;
use crate::tui::arrange::{Need, Needs, WIDE, arrange};
use crate::tui::colouring::Scheme;
use crate::tui::lens::Lens;
use crate::tui::panes::{
    self, Pane, bits, comparison, derivation, devices, faint, history, inside, layout, memory, source, stages, stats,
    tensors, values,
};
use crate::tui::play::Play;
use crate::tui::scene::Scene;
use crate::tui::screen::{Screen, Target, below, part};
use crate::tui::story::Story;
use crate::tui::subject::Subject;

/// The most names that are said to share a storage.
const MAX_SHARERS: usize = 6;

/// The rows that the values and the memory keep under a function's source.
const LEAST_UNDER_THE_SOURCE: usize = 11;

/// What a pane's upper border says after its name.
#[derive(Default)]
struct Title {
    detail: String,
    /// Forms of one legend, from the longest to the shortest.
    legends: Vec<Line<'static>>,
}

impl From<String> for Title {
    fn from(detail: String) -> Self {
        Self { detail, legends: Vec::new() }
    }
}

impl Explorer {
    /// Returns the rows of `area` that the panes took.
    pub(super) fn draw_panes(&mut self, screen: &mut Screen, area: Rect) -> usize {
        let is_searching = matches!(self.overlay, Some(Overlay::Question(Question::Name, _)));
        let focus = if is_searching { Pane::Tensors } else { self.focus };
        let story = self.story();
        let (source, rest) = self.room_for_the_source(area, focus);
        let mut frames = self.frames(rest, focus, story.as_ref(), screen.has_colour);
        frames.extend(source.map(|frame| (Pane::Source, frame)));
        for &(pane, frame) in frames.iter().sorted_by_key(|(pane, _)| *pane == focus) {
            panes::border(screen, frame, pane == focus);
        }
        self.view.maps.begin_frame(self.is_previewing());
        let mut titles = Vec::new();
        for &(pane, frame) in &frames {
            screen.target(frame, Target::Pane(pane));
            titles.push(self.draw_pane(screen, frame, pane, pane == focus, story.as_ref()));
        }
        let has_lens = story.as_ref().is_some_and(|story| story.lens.is_some());
        let mut legends = story.zip(self.scene()).map_or_else(Vec::new, |(story, scene)| {
            story.scheme(self.view.scheme, scene).paint(screen, &story.origins(scene, &self.tree))
        });
        if self.scene().is_some_and(Scene::is_comparison) {
            legends.clear();
        } else if has_lens && screen.has_colour {
            legends = vec![faint(" colour by thread ").into()];
        }
        for (&(pane, frame), title) in frames.iter().zip(titles) {
            let legends = if pane == Pane::Values { &legends } else { &title.legends };
            panes::title(screen, frame, self.name_of(pane), pane == focus, &title.detail, legends);
        }
        let rows = frames.iter().map(|(_, frame)| usize::from(frame.bottom() - area.y)).max().unwrap_or(0);
        self.view.pane_rows = rows;
        rows
    }

    pub(super) fn story(&self) -> Option<Story> {
        let scene = self.scene()?;
        let played = self.view.play.as_ref().filter(|play| play.turn().is_none()).map(|_| scene.subject.nth());
        Some(Story::new(scene, &self.tree, !self.view.hides_inputs && !scene.is_comparison(), played, self.lens()))
    }

    pub(super) fn lens(&self) -> Option<Lens> {
        Lens::of(self.scene()?, self.view.lens, self.view.play.as_ref().and_then(Play::turn))
    }

    /// Code needs the whole width, so a function's source lies above the other panes, and shares a border with them.
    fn room_for_the_source(&self, area: Rect, focus: Pane) -> (Option<Rect>, Rect) {
        let Some(stepper) = self.stepper.as_ref().filter(|_| !self.is_previewing()) else { return (None, area) };
        let height = usize::from(area.height);
        let most = match (self.scene(), focus) {
            (None, _) => height.saturating_sub(2),
            (_, Pane::Source) => height.saturating_sub(LEAST_UNDER_THE_SOURCE + 1).clamp(3, height.max(6) / 2),
            _ => height.saturating_sub(LEAST_UNDER_THE_SOURCE + 1).min(height * 2 / 5),
        };
        match source::rows(stepper).min(most) {
            0 => (None, area),
            rows => (Some(part(area, 0, 0, usize::MAX, rows + 2)), below(area, rows + 1)),
        }
    }

    fn frames(&mut self, area: Rect, focus: Pane, story: Option<&Story>, has_colour: bool) -> Vec<(Pane, Rect)> {
        let (list, stack) = self.needs(area.width.into(), focus, story);
        let (notes, is_comparison) = (self.notes().len(), self.scene().is_some_and(Scene::is_comparison));
        let values = |[width, height]: [usize; 2]| match story.filter(|_| !is_comparison) {
            Some(story) => notes + stages::Plan::new(story, [width, height.saturating_sub(notes)], has_colour).size[1],
            None => height,
        };
        let touched = self.view.play.as_ref().map(|play| &play.touched);
        let memory = story.map(|story| {
            move |room: [usize; 2]| match &story.lens {
                Some(lens) => lens.rows(room[1]),
                None => memory::Plan::new(story, touched, room, has_colour).rows,
            }
        });
        let memory_leads = story.is_some_and(|story| story.lens.is_some());
        let memory = memory.as_ref().map(|memory| memory as _);
        let least_rows = if self.preview.is_some() { self.view.pane_rows } else { 0 };
        arrange(area, &Needs { focus, list, stack, values: &values, memory, memory_leads, least_rows })
    }

    /// The pane that gets a column of its own, and the smaller ones from the most important to the least.
    fn needs(&mut self, width: usize, focus: Pane, story: Option<&Story>) -> (Option<Pane>, Vec<Need>) {
        let devices = devices::lines(&self.tree, &mut self.workspace).len();
        let devices = Need::new(Pane::Devices, 3, devices);
        let Some((scene, story)) = self.scene().zip(story) else {
            return (Some(Pane::Tensors), Vec::from_iter((focus == Pane::Devices).then_some(devices)));
        };
        let is_roomy = width >= WIDE && story.panels.len() == 1 && !scene.is_comparison();
        let list = (self.tree.has_container() && (focus == Pane::Tensors || is_roomy)).then_some(Pane::Tensors);
        let uses_devices =
            !self.workspace.context().state.transfers.is_empty() || scene.subject.array.device().index().is_some();
        let history = Need::new(Pane::History, 3, history::rows(scene));
        let offers = [
            (true, layout::need(&scene.subject)),
            (!scene.is_at_result(), history),
            (list.is_none(), Need::new(Pane::Tensors, 3, self.tree.items.len().min(16))),
            (uses_devices, devices),
            // The figures of a few small numbers, all in sight, say nothing new.
            (story.scheme(None, scene) == Scheme::Value, Need::new(Pane::Stats, 6, 8)),
            (scene.steps.len() > 1, history),
        ];
        let is_crowded =
            scene.is_comparison() && width < WIDE && matches!(focus, Pane::Prompt | Pane::Values | Pane::Memory);
        let offers = offers.into_iter().filter(|&(is_offered, need)| is_offered || need.pane == focus);
        let stack = offers.map(|(_, need)| need).filter(|need| Some(need.pane) != list && !is_crowded);
        (list, stack.unique_by(|need| need.pane).collect())
    }

    fn name_of(&self, pane: Pane) -> &'static str {
        match (pane, self.scene()) {
            (Pane::Values, None) => "About",
            (Pane::Values, Some(scene)) if scene.refusal().is_some() => "Refused",
            (Pane::Values, _) if self.is_previewing() => "Preview",
            _ => pane.title(),
        }
    }

    fn draw_pane(
        &mut self,
        screen: &mut Screen,
        frame: Rect,
        pane: Pane,
        is_focused: bool,
        story: Option<&Story>,
    ) -> Title {
        let (area, is_preview) = (inside(frame), self.is_previewing());
        match (pane, story, shown(&mut self.preview, &mut self.selected)) {
            (Pane::Values, Some(story), _) => return self.draw_values(screen, area, story).into(),
            (Pane::Values, None, _) => {
                let item = self.tree.current();
                let about = item.map(|item| tensors::summary(&self.tree, item)).unwrap_or_default();
                screen.scrolling(area, &about, is_focused.then_some(&mut self.view.scroll));
                return item.map(|item| self.tree.expression(item)).unwrap_or_default().into();
            }
            (Pane::Memory, Some(story), _) => return self.draw_memory(screen, frame, story),
            (Pane::Layout, Some(story), _) => {
                layout::draw(screen, area, story, is_focused.then_some(self.view.field));
                return layout::detail(&story.result().subject, area.width.into()).into();
            }
            (Pane::Tensors, ..) => {
                tensors::draw(screen, area, &mut self.tree, self.workspace.context_mut(), is_focused);
                return tensors::detail(&self.tree).into();
            }
            (Pane::Source, ..) if let Some(stepper) = &mut self.stepper => {
                source::draw(screen, area, stepper);
                return source::detail(stepper).into();
            }
            (Pane::Devices, ..) => {
                let lines = devices::lines(&self.tree, &mut self.workspace);
                screen.scrolling(area, &lines, is_focused.then_some(&mut self.view.scroll));
            }
            (Pane::History, _, Some(scene)) => history::draw(screen, area, scene, &self.tree),
            (Pane::Stats, _, Some(scene)) => {
                let priority = match () {
                    () if is_focused => stats::Priority::Asked,
                    () if is_preview => stats::Priority::Previewing,
                    () => stats::Priority::Unasked,
                };
                stats::draw(screen, area, &scene.subject.array, &mut self.view.statistics, priority);
            }
            _ => {}
        }
        Title::default()
    }

    /// The lines under the values.
    fn notes(&self) -> Vec<Line<'static>> {
        let Some(subject) = self.scene().map(|scene| &scene.subject).filter(|it| !it.is_empty()) else {
            return Vec::new();
        };
        let why = match subject.array.device() {
            _ if subject.array.has_data() && self.view.shows_bits => {
                return bits::lines(subject).unwrap_or_else(|error| panes::report(&error));
            }
            _ if subject.array.has_data() => return derivation::lines(subject),
            _ if subject.array.is_layout() => return Vec::new(),
            Device::Meta => "meta has no data",
            _ if self.is_previewing() => "values after Enter",
            _ => "this memory was freed",
        };
        vec![faint(format!("@ is an address: {why}")).into()]
    }

    fn draw_values(&mut self, screen: &mut Screen, mut area: Rect, story: &Story) -> String {
        let notes = self.notes();
        let rows = usize::from(area.height).saturating_sub(notes.len()).max(2);
        screen.lines(below(area, rows), notes);
        area = part(area, 0, 0, usize::MAX, rows);
        let Some(scene) = shown(&mut self.preview, &mut self.selected) else { return String::new() };
        if let (subject, Some(reference)) = scene.sides() {
            comparison::draw(screen, area, reference, subject, &mut self.view.maps);
            return String::new();
        }
        let plan = stages::Plan::new(story, [area.width.into(), area.height.into()], screen.has_colour);
        let [left, top] = [usize::from(area.width) - plan.size[0], usize::from(area.height) - plan.size[1]];
        let area = part(area, if plan.is_whole { left / 2 } else { 0 }, top / 2, usize::MAX, usize::MAX);
        scene.subject.cursor = stages::draw(screen, area, story, &plan, &mut self.view.maps);
        match () {
            () if plan.has_captions() => String::new(),
            () if plan.is_whole && !scene.subject.is_map() => scene.subject.label.clone(),
            () => values::heading(&scene.subject),
        }
    }

    fn draw_memory(&mut self, screen: &mut Screen, frame: Rect, story: &Story) -> Title {
        if let Some(lens) = &story.lens {
            let (detail, legends) = lens.draw(screen, inside(frame), &story.result().subject);
            return Title {
                detail,
                legends: legends.iter().map(|legend| faint(format!(" {legend} ")).into()).collect(),
            };
        }
        let (area, touched) = (inside(frame), self.view.play.as_ref().map(|play| play.touched.clone()));
        let plan =
            memory::Plan::new(story, touched.as_ref(), [area.width.into(), area.height.into()], screen.has_colour);
        if let Err(error) = plan.draw(screen, frame, &mut |subject| self.buffer_name(subject)) {
            screen.paragraphs(area, panes::report(&error));
        }
        let detail = if plan.has_captions() { String::new() } else { self.buffer_name(&story.result().subject) };
        Title { detail, legends: Vec::from_iter(plan.legend()) }
    }

    /// `buffer #1 · cpu · 192 B · shared by x, y`.
    fn buffer_name(&mut self, subject: &Subject) -> String {
        let (storage, step) = (subject.array.storage(), subject.array.step());
        if step.is_layout() {
            return format!("the index at each offset of {}", subject.label);
        }
        let sharers = self.tree.holders(storage.id()).take(MAX_SHARERS).map(|(name, _)| name).collect_vec();
        let is_result = self.scene().is_some_and(|scene| scene.subject.array.step().id == step.id);
        // A working buffer that no variable ever held does not use up a number.
        let number = match &mut self.preview {
            _ if storage.label.get().is_none() && sharers.is_empty() && !is_result => None,
            Some(preview) if preview.scene.is_some() && sharers.is_empty() => Some(preview.context.label(storage)),
            _ => Some(self.workspace.context_mut().label(storage)),
        };
        let name = number.map_or("temporary buffer".to_owned(), |number| format!("buffer #{number}"));
        let users = match &sharers[..] {
            [] => String::new(),
            [only] => format!(" · of {only}"),
            _ => format!(" · shared by {}", sharers.join(", ")),
        };
        format!("{name} · {} · {}{users}", storage.place(), text::bytes(step.provenance.storage_bytes))
    }
}
