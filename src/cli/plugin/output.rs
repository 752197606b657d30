//! Text for people and JSON for scripts. anstream drops the colours in a pipe and under `NO_COLOR`.

use std::io::stdout;

use anstream::println;
use anstyle::{AnsiColor, Style};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use terminal_size::{Width, terminal_size_of};
use textwrap::WordSplitter;

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Output {
    /// Print text for people, or JSON for scripts
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Output {
    pub fn is_json(self) -> bool {
        self.format == Format::Json
    }

    /// Prints how a verb has ended.
    pub fn conclude(self, text: &str, json: &Value) {
        if self.is_json() { print_json(json) } else { println!("{}", paint(Tone::Plain, text)) }
    }
}

pub fn print_json(value: &Value) {
    println!("{value:#}");
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Good,
    Notice,
    Bad,
}

/// Messages come from the cluster, so none of their control characters may reach the terminal.
pub fn paint(tone: Tone, text: &str) -> String {
    let style = match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Notice => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
    };
    format!("{style}{}{style:#}", text.replace(char::is_control, " "))
}

/// Paints text that starts in column `start`. On a terminal it breaks between words, and goes on in column `indent`.
pub fn wrap(tone: Tone, text: &str, start: usize, indent: usize) -> String {
    // A script reads one line for each row.
    let Some((Width(width), _)) = terminal_size_of(stdout()) else { return paint(tone, text) };
    let (first, further) = (" ".repeat(start), " ".repeat(indent));
    let options =
        textwrap::Options::new(width.into()).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(text, options.initial_indent(&first).subsequent_indent(&further));
    lines.iter().map(|line| paint(tone, line.trim_start())).collect::<Vec<_>>().join(&format!("\n{further}"))
}

pub type Cell = (Tone, String);

pub fn plain(text: impl Into<String>) -> Cell {
    (Tone::Plain, text.into())
}

pub fn heading(titles: &[&str]) -> Vec<Cell> {
    titles.iter().map(|title| (Tone::Heading, (*title).to_owned())).collect()
}

/// Aligns the columns, as kubectl does. The last cell of a row is wrapped.
pub fn table(rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    /// Further right, a column would leave its lines too little room.
    const DEEPEST_INDENT: usize = 44;
    let rows: Vec<_> = rows.into_iter().collect();
    let length = |(_, text): &Cell| text.chars().count();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns)
        .map(|column| rows.iter().filter_map(|row| row.get(column)).map(length).max().unwrap_or(0))
        .collect();
    let mut text = String::new();
    for row in &rows {
        let (mut start, mut written) = (0, 0);
        let last = row.iter().rposition(|(_, words)| !words.is_empty());
        for (column, (cell @ (tone, words), width)) in row.iter().zip(&widths).enumerate() {
            if !words.is_empty() {
                let indent = if start <= DEEPEST_INDENT { start } else { 4 };
                let painted = if Some(column) == last {
                    wrap(*tone, words, start, indent)
                } else {
                    paint(*tone, words)
                };
                text.extend([" ".repeat(start - written), painted]);
                written = start + length(cell);
            }
            start += width + if *width > 0 { 3 } else { 0 };
        }
        text.push('\n');
    }
    text
}

/// The time since `then`, in the largest unit of which there are two.
pub fn age(then: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(then).as_secs().max(0);
    let fitting =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(length, _)| seconds >= 2 * length);
    let (length, unit) = fitting.unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_whatever_their_colours_and_no_escape_passes() {
        let rows = [
            heading(&["NAME", "", "NOTE"]),
            vec![(Tone::Bad, "zürich-a".into()), plain(""), plain("a\n\x1b[2J")],
            vec![plain("b"), plain(""), plain("")],
        ];
        assert_eq!(
            anstream::adapter::strip_str(&table(rows)).to_string(),
            "NAME       NOTE\nzürich-a   a  [2J\nb\n"
        );
    }
}
