//! The editor as rows.

use anstyle::Effects;

use super::{Editor, Mode, layout::Layout};
use crate::{
    event::human_size,
    term::{live::Frame, row::Row, theme::Ink},
    words::clip,
};

const MAX_MENU_ROWS: usize = 6;

impl Editor {
    /// The part of the draft around the cursor.
    pub fn frame(&mut self, sigil: Row, columns: usize, most_rows: usize) -> Frame {
        if let Mode::Searching { query, found } = &self.mode {
            let before_cursor =
                Row::of(Ink::FRAME, "search: ").and(Ink::PLAIN, &clip(query, 1000, "")).clipped(columns);
            let found = match found {
                Some(at) => sigil.and(Ink::PLAIN, &clip(&self.history[*at], 1000, "")),
                None => Row::of(Ink::FAINT, if query.is_empty() { "" } else { "  no match" }),
            };
            return Frame { rows: vec![before_cursor.clone(), found], cursor_row: 0, before_cursor };
        }
        self.columns = columns - sigil.width();
        let Layout { rows, cursor_row, cursor_index } = Layout::new(&self.draft, self.columns);
        let first =
            rows.partition_point(|row| row[0].at < self.top).min(rows.len().saturating_sub(most_rows));
        let first = first.clamp((cursor_row + 1).saturating_sub(most_rows), cursor_row);
        self.top = rows[first][0].at;
        let margin = |index: usize| match rows[index][0].at {
            0 => sigil.clone(),
            _ if index == first => Row::of(Ink::FRAME, "⋮").padded(sigil.width()),
            _ => Row::default().padded(sigil.width()),
        };
        let mut frame = Frame {
            rows: (first..rows.len()).take(most_rows).map(|index| margin(index).with(&rows[index])).collect(),
            cursor_row: cursor_row - first,
            before_cursor: margin(cursor_row).with(&rows[cursor_row][..cursor_index]),
        };
        let last = frame.rows.pop().expect("a draft has a row");
        let room = columns.saturating_sub(last.width());
        let ghost = Row::of(Ink::FAINT, &clip(self.ghost(), 1000, "")).clipped(room);
        frame.rows.push(if ghost.width() > room { last } else { last.then(ghost) });
        frame
    }

    /// What goes under the draft.
    pub fn footer(&self, columns: usize) -> Vec<Row> {
        let remark = |text: &str| vec![Row::of(Ink::FAINT, &format!("  {text}"))];
        match (&self.hint, &self.mode) {
            (Some(hint), _) => remark(hint),
            (_, Mode::Choosing { completions, chosen }) => menu(&completions.choices, *chosen, columns),
            (_, Mode::Searching { .. }) => remark("Ctrl-R finds an older one, and Ctrl-G gives up"),
            _ if self.top > 0 => remark(&format!("{} in all", human_size(self.draft.text().len() as u64))),
            _ => Vec::new(),
        }
    }
}

/// The page of choices that has the chosen one.
fn menu(choices: &[String], chosen: Option<usize>, columns: usize) -> Vec<Row> {
    let mut folders = choices[0].rmatch_indices('/').map(|(at, _)| &choices[0][..=at]);
    let shared =
        folders.find(|folder| choices.iter().all(|choice| choice.starts_with(folder) && choice != folder));
    let label = |choice: &str| choice[shared.map_or(0, str::len)..].trim_end().to_owned();
    let cell = choices.iter().map(|choice| label(choice).len()).max().unwrap_or(0).min(40) + 2;
    let across = (columns / cell).max(1);
    let page = across * MAX_MENU_ROWS;
    let first = chosen.unwrap_or(0) / page * page;
    let shown: Vec<_> = choices.iter().enumerate().skip(first).take(page).collect();
    let row = |choices: &[(usize, &String)]| {
        choices.iter().fold(Row::default(), |row, &(index, choice)| {
            let ink = if Some(index) == chosen { Ink::ACCENT.with(Effects::INVERT) } else { Ink::FAINT };
            row.then(Row::of(Ink::PLAIN, "  ").and(ink, &label(choice)).clipped(cell).padded(cell))
        })
    };
    let more = choices.len() - first - shown.len();
    shown
        .chunks(across)
        .map(row)
        .chain((more > 0).then(|| Row::of(Ink::FAINT, &format!("  and {more} more"))))
        .collect()
}
