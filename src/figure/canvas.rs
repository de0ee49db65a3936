//! The few SVG shapes that figures are made of. They carry attributes and no style sheet, since
//! slide programs and converters differ in how much CSS they read.

use unicode_width::UnicodeWidthStr;

use super::Rgb;

const FONTS: &str = "'DejaVu Sans Mono', Menlo, Consolas, monospace";

/// The width of a character in those fonts, as a share of their size.
const ADVANCE: f64 = 0.61;

#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub colour: Rgb,
    pub bold: bool,
}

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// Grows to the right and downwards to hold what is drawn on it.
#[derive(Default)]
pub struct Canvas {
    elements: Vec<String>,
    right: f64,
    bottom: f64,
}

impl Font {
    pub fn width(self, text: &str) -> f64 {
        (text.width() as f64 * self.size * ADVANCE).ceil()
    }
}

impl Canvas {
    fn add(&mut self, element: String, [right, bottom]: [f64; 2]) {
        self.elements.push(element);
        (self.right, self.bottom) = (self.right.max(right), self.bottom.max(bottom));
    }

    pub fn bottom(&self) -> f64 {
        self.bottom
    }

    /// `y` is the baseline.
    pub fn text(&mut self, [x, y]: [f64; 2], anchor: Anchor, font: Font, text: &str) {
        if text.is_empty() {
            return;
        }
        let (anchor, share) = match anchor {
            Anchor::Start => ("start", 1.0),
            Anchor::Middle => ("middle", 0.5),
            Anchor::End => ("end", 0.0),
        };
        let Font { size, colour, bold } = font;
        let weight = if bold { r#" font-weight="bold""# } else { "" };
        let look = format!(r#"font-size="{size}" fill="{colour}" text-anchor="{anchor}"{weight}"#);
        let corner = [x + share * font.width(text), y + size / 4.0];
        self.add(format!(r#"<text x="{x}" y="{y}" {look}>{}</text>"#, escape(text)), corner);
    }

    pub fn rectangle(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], fill: Rgb, stroke: Rgb) {
        let place = format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#);
        self.add(format!(r#"<rect {place} rx="3" fill="{fill}" stroke="{stroke}"/>"#), [x + width, y + height]);
    }

    /// A rectangle with square corners, for cells that touch.
    pub fn square(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], fill: Rgb) {
        self.add(
            format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}"/>"#),
            [x + width, y + height],
        );
    }

    /// Straight lines through `points`.
    pub fn line(&mut self, points: &[[f64; 2]], width: f64, colour: Rgb) {
        let path = points.iter().map(|[x, y]| format!("{x} {y}")).collect::<Vec<_>>().join("L");
        let look = format!(r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="square""#);
        let corner = points.iter().fold([0.0, 0.0], |[right, bottom], &[x, y]| [x.max(right), y.max(bottom)]);
        self.add(format!(r#"<path d="M{path}" {look}/>"#), corner);
    }

    /// An arrow that leaves `from` downwards, runs along `floor`, and rises to `to`; both lie at height `y`.
    pub fn arrow(&mut self, from: f64, to: f64, y: f64, floor: f64, colour: Rgb) {
        let middle = from.midpoint(to);
        self.arrow_tail(from, middle, y, floor, colour);
        self.arrow_end(middle, to, y, floor, colour);
    }

    /// The first half of an arrow: it leaves `from` downwards, and runs along `floor` to `edge`.
    pub fn arrow_tail(&mut self, from: f64, edge: f64, y: f64, floor: f64, colour: Rgb) {
        let turn = 5.0f64.copysign(edge - from);
        let path = format!("M{from} {y}V{}q0 5 {turn} 5H{edge}", floor - 5.0);
        let corner = [from.max(edge) + 3.0, floor];
        self.add(format!(r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.2"/>"#), corner);
    }

    /// The second half: it comes along `floor` from `edge`, and rises to `to`.
    pub fn arrow_end(&mut self, edge: f64, to: f64, y: f64, floor: f64, colour: Rgb) {
        self.arrow_tail(to, edge, y + 6.0, floor, colour);
        self.add(format!(r#"<path d="M{to} {y}l3 7h-6z" fill="{colour}"/>"#), [to + 3.0, floor]);
    }

    /// The document, on a white ground with `margin` all round.
    pub fn finish(self, title: &str, margin: f64) -> String {
        let [width, height] = [self.right, self.bottom].map(|extent| (extent + 2.0 * margin).ceil());
        let size = format!(r#"width="{width}" height="{height}""#);
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" role="img">
<title>{}</title>
<rect {size} fill="white"/>
<g transform="translate({margin} {margin})" font-family="{FONTS}">
{}
</g>
</svg>
"#,
            escape(title),
            self.elements.join("\n")
        )
    }
}

/// Control characters are spelled out before text gets here. XML forbids two characters more.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
