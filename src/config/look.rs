//! The settings that say how the terminal looks.

use anyhow::Result;

use super::{file::Value, one_of};

pub const THEMES: [(&str, Theme); 4] = [
    ("mithraeum", Theme::Mithraeum),
    ("claude", Theme::Claude),
    ("nord", Theme::Nord),
    ("mono", Theme::Mono),
];

/// Each spinner's frames, with `|` between them.
pub const ANIMATIONS: [(&str, &str); 8] = [
    ("braille", "⠋|⠙|⠹|⠸|⠼|⠴|⠦|⠧|⠇|⠏"),
    ("dots", "·  |·  |·· |·· |···|···| ··|  ·"),
    ("bar", "╸  |━  |━╸ |╺━ | ━╸| ╺━|  ━|  ╺"),
    ("pulse", "·|∙|•|●|●|•|∙|·"),
    ("bounce", "●  | ● |  ●|  ●| ● |●  "),
    ("ghost", "░|▒|▓|█|▓|▒"),
    ("arrows", "←|↖|↑|↗|→|↘|↓|↙"),
    ("blocks", "▁|▃|▅|▇|█|▇|▅|▃"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Theme {
    Mithraeum,
    Claude,
    Nord,
    Mono,
}

#[derive(Clone, Copy)]
pub struct Look {
    pub theme: Theme,
    pub animation: &'static str,
    /// The banner is one line.
    pub compact: bool,
}

impl Default for Look {
    fn default() -> Self {
        Self { theme: Theme::Mithraeum, animation: ANIMATIONS[0].1, compact: false }
    }
}

impl Look {
    /// Returns whether the key is a setting.
    pub(super) fn set(&mut self, key: &str, value: &Value) -> Result<bool> {
        match key {
            "theme" => self.theme = Theme::named(value.text()?)?,
            "anim_style" => self.animation = Self::animation(value.text()?)?,
            "compact" => self.compact = value.switch()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn animation(name: &str) -> Result<&'static str> {
        one_of(&ANIMATIONS, "animation", name)
    }
}

impl Theme {
    pub fn named(name: &str) -> Result<Self> {
        one_of(&THEMES, "theme", name)
    }

    pub fn name(self) -> &'static str {
        THEMES[self as usize].0
    }
}
