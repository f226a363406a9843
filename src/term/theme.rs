//! Colours. All other code names a purpose, and this turns it into what the terminal can show.

use std::fmt::Write;

use anstyle::{AnsiColor, Effects, RgbColor, Style};

use crate::config::{Theme, variable};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hue {
    /// The terminal's own colour for text.
    Plain,
    Frame,
    Accent,
    Faint,
    Literal,
    Good,
    Bad,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ink {
    hue: Hue,
    effects: Effects,
}

impl Ink {
    pub const PLAIN: Self = Self::of(Hue::Plain);
    pub const BOLD: Self = Self::PLAIN.with(Effects::BOLD);
    /// Sigils and borders.
    pub const FRAME: Self = Self::of(Hue::Frame);
    pub const ACCENT: Self = Self::of(Hue::Accent);
    pub const FAINT: Self = Self::of(Hue::Faint);
    pub const LITERAL: Self = Self::of(Hue::Literal);
    pub const GOOD: Self = Self::of(Hue::Good);
    pub const BAD: Self = Self::of(Hue::Bad);

    const fn of(hue: Hue) -> Self {
        Self { hue, effects: Effects::new() }
    }

    pub const fn with(self, effects: Effects) -> Self {
        Self { effects: self.effects.insert(effects), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    None,
    Sixteen,
    Indexed,
    True,
}

impl Depth {
    pub fn of_terminal() -> Self {
        let [term, colorterm] =
            ["TERM", "COLORTERM"].map(|name| variable(name).unwrap_or_default().to_lowercase());
        if variable("NO_COLOR").is_some() {
            Self::None
        } else if ["truecolor", "24bit"].contains(&&*colorterm) || term.ends_with("-direct") {
            Self::True
        } else if ["256", "kitty", "alacritty", "foot", "ghostty"].iter().any(|sign| term.contains(sign)) {
            Self::Indexed
        } else {
            Self::Sixteen
        }
    }

    pub fn describe(self) -> &'static str {
        ["no colour", "16 colours", "256 colours", "truecolor"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Palette {
    pub theme: Theme,
    pub depth: Depth,
}

impl Palette {
    pub fn paint(self, ink: Ink, text: &str, into: &mut String) {
        let style = self.style(ink);
        if !text.is_empty() {
            _ = write!(into, "{style}{text}{style:#}");
        }
    }

    pub fn has_colour(self) -> bool {
        self.depth != Depth::None
    }

    fn style(self, Ink { hue, effects }: Ink) -> Style {
        // From `Frame` on. They are mid-tones, so that they can be read on black and on white alike.
        let (tones, frame): ([u32; 6], _) = match self.theme {
            Theme::Mithraeum => {
                ([0xAF8700, 0xAF8700, 0x8C8470, 0xC2623A, 0x5F9148, 0xD0503C], AnsiColor::Yellow)
            }
            Theme::Claude => ([0xD06A48, 0xD06A48, 0x87837A, 0x8A7BD0, 0x4A9656, 0xD74B5A], AnsiColor::Red),
            Theme::Nord => {
                ([0x5E86B8, 0x5E86B8, 0x7B8496, 0xA5709B, 0x648F4E, 0xBF616A], AnsiColor::BrightBlue)
            }
            Theme::Mono => ([0; 6], AnsiColor::Black),
        };
        let style = Style::new().effects(effects);
        let rgb = || {
            let [_, red, green, blue] = tones[hue as usize - 1].to_be_bytes();
            RgbColor(red, green, blue)
        };
        match (self.depth, hue) {
            (Depth::None, _) => Style::new(),
            (_, Hue::Plain) => style,
            (_, Hue::Frame | Hue::Accent | Hue::Good) if self.theme == Theme::Mono => style.bold(),
            (_, Hue::Faint) if self.theme == Theme::Mono => style.dimmed(),
            _ if self.theme == Theme::Mono => style,
            (Depth::True, _) => style.fg_color(Some(rgb().into())),
            (Depth::Indexed, _) => style.fg_color(Some(anstyle_lossy::rgb_to_xterm(rgb()).into())),
            // Yellow is too pale on white for words.
            (Depth::Sixteen, Hue::Frame) => style.fg_color(Some(frame.into())),
            (Depth::Sixteen, Hue::Accent) => style.bold(),
            (Depth::Sixteen, Hue::Faint) => style.dimmed(),
            (Depth::Sixteen, Hue::Literal) => style.fg_color(Some(AnsiColor::Magenta.into())),
            (Depth::Sixteen, Hue::Good) => style.fg_color(Some(AnsiColor::Green.into())),
            (Depth::Sixteen, Hue::Bad) => style.fg_color(Some(AnsiColor::Red.into())),
        }
    }
}
