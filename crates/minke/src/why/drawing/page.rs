//! Lines that fit the terminal, in colour where there is any.

use console::{Style, Term};

pub(super) use console::measure_text_width as width_of;

const USUAL_WIDTH: usize = 80;
const MAX_WIDTH: usize = 140;
/// On a terminal too narrow for this much text beside the columns, lines are left to overflow.
const MIN_TEXT_WIDTH: usize = 20;

#[derive(Clone, Copy)]
pub(in crate::why) struct Look {
    pub width: usize,
    pub has_colour: bool,
}

impl Look {
    pub(in crate::why) fn of_stdout() -> Self {
        let width = Term::stdout().size_checked().map_or(USUAL_WIDTH, |(_, columns)| MAX_WIDTH.min(columns.into()));
        Self { width, has_colour: console::colors_enabled() }
    }
}

/// Colour only repeats what the words and the marks say.
#[derive(Clone, Copy)]
pub(super) enum Tone {
    Plain,
    Faint,
    Strong,
    Good,
    Notable,
    Bad,
}

pub(super) struct Page {
    pub look: Look,
    text: String,
}

impl Page {
    pub(super) fn new(look: Look) -> Self {
        Self { look, text: String::new() }
    }

    pub(super) fn painted(&self, tone: Tone, text: &str) -> String {
        let style = Style::new().force_styling(self.look.has_colour && !text.trim().is_empty());
        let style = match tone {
            Tone::Plain => style,
            Tone::Faint => style.dim(),
            Tone::Strong => style.bold(),
            Tone::Good => style.green(),
            Tone::Notable => style.yellow(),
            Tone::Bad => style.red(),
        };
        style.apply_to(text).to_string()
    }

    pub(super) fn blank_line(&mut self) {
        self.text.push('\n');
    }

    pub(super) fn paragraph(&mut self, indent: &str, tone: Tone, text: &str) {
        self.hanging(indent, indent, tone, text);
    }

    /// `lead` starts the first line, and `indent`, which is no narrower, the others.
    pub(super) fn hanging(&mut self, lead: &str, indent: &str, tone: Tone, text: &str) {
        let room = |start| self.look.width.saturating_sub(width_of(start)).max(MIN_TEXT_WIDTH);
        for (index, line) in wrapped(text, room(lead), room(indent)).iter().enumerate() {
            let line = format!("{}{}", if index == 0 { lead } else { indent }, self.painted(tone, line));
            self.text.extend([line.trim_end(), "\n"]);
        }
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }
}

pub(super) fn padded(text: &str, width: usize) -> String {
    console::pad_str(text, width, console::Alignment::Left, None).into()
}

/// Breaks at spaces, and within a word only if no line could hold it. There is at least one line.
fn wrapped(text: &str, first_room: usize, room: usize) -> Vec<String> {
    let (mut lines, mut line, mut left) = (Vec::new(), String::new(), first_room);
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        let width = width_of(word);
        if !line.is_empty() && (left < 2 || width >= left && width <= room) {
            lines.push(std::mem::take(&mut line));
            left = room;
        }
        let space = (!line.is_empty()).then_some(' ');
        for character in space.into_iter().chain(word.chars()) {
            let width = width_of(character.encode_utf8(&mut [0; 4]));
            if width > left {
                lines.push(std::mem::take(&mut line));
                left = room;
            }
            line.push(character);
            left = left.saturating_sub(width);
        }
    }
    lines.push(line);
    lines
}
