//! Results on standard output; progress and warnings on standard error.

use std::collections::BTreeSet;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use offbeat_core::pipeline::{Progress, Stage};
use offbeat_core::{Error, Result};
use offbeat_data::Finding;
use serde::Serialize;

use crate::watcher::Watcher;

/// Names come from users' files, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(
            |letter| if letter.is_control() && !['\n', '\t'].contains(&letter) { '\u{fffd}' } else { letter },
        )
        .collect()
}

/// A line on standard error, such as `warning: …`.
pub fn say(kind: &str, message: &str) {
    // If standard error is closed there is nowhere left to report that.
    let _ = writeln!(std::io::stderr(), "{kind}: {}", printable(message));
}

/// The same, unless it has been said. Trials would each repeat it.
pub fn say_once(kind: &str, message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().is_ok_and(|mut said| said.insert(message.to_owned())) {
        say(kind, message);
    }
}

pub fn say_findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) {
    findings.into_iter().for_each(|finding| say(finding.severity.as_str(), &finding.to_string()));
}

/// Prints a line, and says whether anyone is still reading.
fn write_line(text: &str) -> Result<bool> {
    match writeln!(std::io::stdout(), "{text}") {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::Failed(format!("standard output cannot be written: {cause}"))),
    }
}

/// Prints a table. Its own separators and line ends are all the control signs that it may hold on a terminal.
pub fn print_table(text: &str) -> Result<()> {
    let text = text.replace("\r\n", "\n");
    let text = if std::io::stdout().is_terminal() { printable(&text) } else { text };
    write_line(text.trim_end_matches('\n')).map(drop)
}

/// Prints a value as one line of JSON, and says whether anyone is still reading.
pub fn print_json(value: &impl Serialize) -> Result<bool> {
    write_line(
        &serde_json::to_string(value)
            .map_err(|cause| Error::Failed(format!("the result cannot be written as JSON: {cause}")))?,
    )
}

/// Prints a command's result for a program or for a person.
pub fn print_result(json: bool, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    if json { print_json(value) } else { write_line(printable(&text()).trim_end()) }.map(|_| ())
}

/// Shows a bar for each stage where standard error is a terminal, and clears it when dropped.
#[derive(Default)]
pub struct Bars(Mutex<Option<(Stage, ProgressBar)>>);

fn bar(Progress { stage, total, .. }: Progress) -> ProgressBar {
    let (what, figures) = match stage {
        Stage::Reading => ("Reading", "{bytes} of {total_bytes}"),
        Stage::Learning => ("Learning", "{human_pos} of {human_len} updates"),
        Stage::Judging => ("Judging", "{percent}%"),
        Stage::Playing => ("Playing", "{human_pos} of {human_len} episodes"),
        Stage::Tuning => ("Tuning", "{human_pos} of {human_len} trials"),
    };
    styled(what, figures, total)
}

/// That of an online run. Its message is the latest return.
pub fn steps_bar(total: u64) -> ProgressBar {
    styled("Learning", "{human_pos} of {human_len} steps", total)
}

fn styled(what: &'static str, figures: &str, total: u64) -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(&format!(
        "{{prefix:9}} {{bar:30}} {figures}  {{eta}} left  {{wide_msg}}"
    ));
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}

impl Watcher for Bars {
    fn progress(&self, progress: Progress) -> Result<()> {
        if let Ok(mut shown) = self.0.lock() {
            shown.take_if(|(stage, bar)| {
                *stage != progress.stage || bar.length().is_some_and(|total| total != progress.total)
            });
            shown.get_or_insert_with(|| (progress.stage, bar(progress))).1.set_position(progress.done);
        }
        Ok(())
    }

    fn say(&self, kind: &str, message: &str) {
        if let Ok(mut shown) = self.0.lock() {
            shown.take_if(|(stage, _)| *stage != Stage::Tuning);
            if let Some((_, bar)) = &*shown {
                return bar.suspend(|| say(kind, message));
            }
        }
        say(kind, message);
    }
}

/// Follows one of several trials, which would draw over each other.
pub struct Quiet;

impl Watcher for Quiet {
    fn progress(&self, _: Progress) -> Result<()> {
        Ok(())
    }

    fn say(&self, kind: &str, message: &str) {
        say_once(kind, message);
    }
}

/// Rows in aligned columns: the first to the left and the others to the right.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
        let gap = " ".repeat(width - cell.chars().count());
        if column == 0 { format!("  {cell}{gap}") } else { format!("   {gap}{cell}") }
    };
    rows.iter()
        .map(|row| {
            row.iter().zip(&widths).enumerate().map(cell).collect::<String>().trim_end().to_owned() + "\n"
        })
        .collect()
}
