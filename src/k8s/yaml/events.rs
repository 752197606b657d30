//! Builds values from a YAML parser's events. Deserialising would hide how each scalar was written.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{Document, InputError, MAX_DEPTH, scalar};
use crate::k8s::footprint::{CopyBudget, is_deeper_than};

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

pub fn documents(text: &str, copies: &mut CopyBudget) -> Result<Vec<Document>, InputError> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        line: 1,
        anchors: HashMap::new(),
        copies,
        warnings: Vec::new(),
    };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamEnd => return Ok(documents),
            event if event.is_node() => {
                let (line, value) = (reader.line, reader.node(event, 0)?);
                documents.push(Document { line, value, warnings: take(&mut reader.warnings) });
            }
            _ => {}
        }
    }
}

struct Reader<'t> {
    parser: Parser<'t, StrInput<'t>>,
    line: usize,
    anchors: HashMap<usize, Value>,
    copies: &'t mut CopyBudget,
    warnings: Vec<String>,
}

impl<'t> Reader<'t> {
    fn next(&mut self) -> Result<Event<'t>, InputError> {
        loop {
            let parsed = self.parser.next().ok_or_else(|| self.error("the file ends too early"))?;
            let (event, span) =
                parsed.map_err(|error| InputError::at(error.marker().line(), error.info()))?;
            self.line = span.start.line();
            if event.is_node() || matches!(event, Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd) {
                return Ok(event);
            }
        }
    }

    fn node(&mut self, event: Event<'t>, depth: usize) -> Result<Value, InputError> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar(text, style, _, tag) => {
                read_scalar(&text, style, tag.as_deref()).map_err(|message| self.error(message))?
            }
            Event::Alias(id) => self.alias(id, depth)?,
            _ if depth == MAX_DEPTH => return Err(InputError::too_deep(self.line)),
            Event::SequenceStart(..) => self.sequence(depth + 1)?,
            Event::MappingStart(..) => self.mapping(depth + 1)?,
            _ => return Err(self.error("a value is missing")),
        };
        if let Some(id) = anchor {
            self.count_copy(&value)?;
            self.anchors.insert(id, value.clone());
        }
        Ok(value)
    }

    fn alias(&mut self, id: usize, depth: usize) -> Result<Value, InputError> {
        let value =
            self.anchors.get(&id).cloned().ok_or_else(|| self.error("an alias is inside its own anchor"))?;
        self.count_copy(&value)?;
        if is_deeper_than(MAX_DEPTH - depth, &value) {
            Err(InputError::too_deep(self.line))
        } else {
            Ok(value)
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, InputError> {
        let mut elements = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(elements.into()),
                event => elements.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, InputError> {
        let (mut fields, mut written) = (Map::new(), HashSet::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(fields.into()),
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => None,
                event => Some(self.key(event, depth)?),
            };
            if let Some(key) = key.as_ref().filter(|key| !written.insert((*key).clone())) {
                self.warnings
                    .push(format!("line {}: the key {key:?} is repeated; its last value counts", self.line));
            }
            let event = self.next()?;
            match (key, self.node(event, depth)?) {
                (Some(key), value) => _ = fields.insert(key, value),
                (None, sources) => self.merge(&mut fields, sources)?,
            }
        }
    }

    fn key(&mut self, event: Event<'t>, depth: usize) -> Result<String, InputError> {
        match self.node(event, depth)? {
            Value::String(text) => Ok(text),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Ok(scalar.to_string()),
            _ => Err(self.error("a key must be text; if this is a {{ placeholder }}, fill it in first")),
        }
    }

    /// For kubectl, unlike for the YAML standard, `<<` also overrides the keys that stand before it.
    fn merge(&self, fields: &mut Map<String, Value>, sources: Value) -> Result<(), InputError> {
        let sources = if let Value::Array(sources) = sources { sources } else { vec![sources] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(self.error("`<<` needs a map or a list of maps"));
            };
            fields.extend(source);
        }
        Ok(())
    }

    fn count_copy(&mut self, value: &Value) -> Result<(), InputError> {
        self.copies.spend(value).map_err(|limit| self.error(format!("anchors and aliases expand to {limit}")))
    }

    fn error(&self, message: impl Into<String>) -> InputError {
        InputError::at(self.line, message)
    }
}

fn read_scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    match (tag, style) {
        (Some(tag), _) => scalar::tagged(text, tag.suffix_in_namespace(STANDARD_TAGS).as_deref()),
        (None, ScalarStyle::Plain) => scalar::plain(text),
        (None, _) => Ok(text.into()),
    }
}
