//! Checks a file of manifests without building its values, so that memory does not depend on what it holds.

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser};

use super::{InputError, MAX_DEPTH, decode, with_likely_cause};

/// Fails unless the syntax is sound and each document is empty or has a `kind`.
pub fn check_objects(bytes: &[u8]) -> Result<(), InputError> {
    let text = decode(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    let is_json = text.trim_start().starts_with('{')
        && serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok());
    if is_json { Ok(()) } else { skim(text).map_err(|error| with_likely_cause(error, text)) }
}

fn skim(text: &str) -> Result<(), InputError> {
    let no_object = |line| InputError::at(line, "this document is not an object with a kind");
    let (mut depth, mut start, mut nodes, mut has_kind) = (0, 1, 0_usize, false);
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.map_err(|error| InputError::at(error.marker().line(), error.info()))?;
        let line = span.start.line();
        if depth == 1 && event.is_node() {
            // A merge may bring the kind.
            let names_kind = matches!(&event, Event::Scalar(key, ..) if key == "kind" || key == "<<");
            has_kind |= names_kind && nodes.is_multiple_of(2);
            nodes += 1;
        }
        match event {
            Event::MappingStart(..) if depth == 0 => (depth, start, nodes, has_kind) = (1, line, 0, false),
            Event::Scalar(text, ..) if depth == 0 && ["", "~", "null"].contains(&&*text) => {}
            event if depth == 0 && event.is_node() => return Err(no_object(line)),
            Event::MappingStart(..) | Event::SequenceStart(..) if depth == MAX_DEPTH => {
                return Err(InputError::too_deep(line));
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd if depth == 1 && !has_kind => return Err(no_object(start)),
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_passes_if_each_document_is_empty_or_an_object() {
        for (text, faulty_line) in [
            ("", None),
            ("# nothing\n---\n---\nmetadata: {a: [b]}\nkind: A\n---\n", None),
            ("\u{feff}kind: A\r\n", None),
            (r#"{"kind": "A"} {"kind": "B"}"#, None),
            ("kind: A\n---\njust words", Some(3)),
            ("kind: A\n---\na: kind\nb: {kind: B}", Some(3)),
            ("- kind: A", Some(1)),
            ("kind: A\ndata: b: c", Some(2)),
            ("kind: [A", Some(1)),
        ] {
            let line = check_objects(text.as_bytes()).err().map(|error| error.line().unwrap());
            assert_eq!(line, faulty_line, "{text}");
        }
    }
}
