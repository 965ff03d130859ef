//! Results on standard output; progress and warnings on standard error.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use crate::{Options, Watcher};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use offbeat_core::online::Iteration;
use offbeat_core::run::{Progress, Stage};
use offbeat_core::session::Remark;
use offbeat_core::{Error, Result};
use offbeat_data::Finding;
use offbeat_policy::task::lock;
use offbeat_policy::text::number;
use serde::Serialize;

/// That of the present stage, where standard error is a terminal.
static BAR: Mutex<Option<(Stage, ProgressBar)>> = Mutex::new(None);

/// Names come from users' files, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(
            |letter| if letter.is_control() && !['\n', '\t'].contains(&letter) { '\u{fffd}' } else { letter },
        )
        .collect()
}

/// A line on standard error, such as `warning: …`. The bar of a study or an online run stays below it, and
/// any other is cleared.
pub fn say(kind: impl Display, message: &str) {
    // If standard error is closed there is nowhere left to report that.
    let write = || drop(writeln!(std::io::stderr(), "{kind}: {}", printable(message)));
    let mut shown = lock(&BAR);
    shown.take_if(|(stage, _)| !matches!(stage, Stage::Tuning | Stage::Collecting));
    shown.as_ref().map_or_else(write, |(_, bar)| bar.suspend(write));
}

pub fn clear_bar() {
    lock(&BAR).take();
}

pub fn say_findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) {
    findings.into_iter().for_each(|finding| say(finding.severity.as_str(), &finding.to_string()));
}

/// Prints a line, and says whether anyone is still reading.
fn write_line(text: &str) -> Result<bool> {
    clear_bar();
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

struct Terminal;

/// For a command that shows its progress here.
pub fn options(threads: Option<NonZeroUsize>) -> Options {
    Options { threads, owns_thread: true, watcher: Arc::new(Terminal), ..Options::default() }
}

fn bar(Progress { stage, total, .. }: Progress) -> ProgressBar {
    let (what, figures) = match stage {
        Stage::Reading => ("Reading", "{bytes} of {total_bytes}"),
        Stage::Learning => ("Learning", "{human_pos} of {human_len} updates"),
        Stage::Collecting => ("Learning", "{human_pos} of {human_len} steps"),
        Stage::Fitting => ("Learning", "{percent}%"),
        Stage::Judging => ("Judging", "{percent}%"),
        Stage::Playing => ("Playing", "{human_pos} of {human_len} episodes"),
        Stage::Tuning => ("Tuning", "{human_pos} of {human_len} trials"),
    };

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

/// The latest return, and that of each policy.
fn returns(line: &Iteration) -> Option<String> {
    let own = |(name, value): (&String, &f64)| {
        Some(format!(", {} {}", name.strip_prefix("policy/")?.strip_suffix("/return")?, number(*value)))
    };
    Some(format!(
        "return {}{}",
        number(*line.metrics.get("episode_return")?),
        line.metrics.iter().filter_map(own).collect::<String>()
    ))
}

impl Watcher for Terminal {
    fn progress(&self, progress: Progress) -> Result<()> {
        let mut shown = lock(&BAR);
        shown.take_if(|(stage, bar)| {
            *stage != progress.stage || bar.length().is_some_and(|total| total != progress.total)
        });
        shown.get_or_insert_with(|| (progress.stage, bar(progress))).1.set_position(progress.done);
        Ok(())
    }

    fn iteration(&self, line: &Iteration) {
        if let (Some((_, bar)), Some(text)) = (&*lock(&BAR), returns(line)) {
            bar.set_message(text);
        }
    }

    fn say(&self, remark: Remark, message: &str) {
        say(remark, message);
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
