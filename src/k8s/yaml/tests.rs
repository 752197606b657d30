use serde_json::json;

use super::*;

fn values(input: impl AsRef<[u8]>) -> Vec<Value> {
    let documents = read(input.as_ref()).unwrap();
    documents.into_iter().map(|document| document.value).filter(|value| !value.is_null()).collect()
}

fn refusal(input: impl AsRef<[u8]>) -> String {
    read(input.as_ref()).unwrap_err().to_string()
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let text = "a: |\n  é\n  b\n---\nc: [1]\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let saved: [Vec<u8>; 11] = [
        text.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\u{feff}{text}").into(),
        text.replace("c:", "\u{feff}c:").into(),
        format!("%YAML 1.1\n---\n# nothing\n--- # first\n{text}...\n---\n\n---").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        "\u{feff} {\r\n\t\"a\": \"\\u00e9\\nb\\n\"}\r\n{\"c\": [1.0]}".into(),
        "{\"a\": \"é\\nb\\n\"}\n---\n{\"c\": [1]}".into(),
        "{a: \"é\\nb\\n\"} # flow style\n---\nc: [\n1,\n]".into(),
    ];
    for bytes in saved {
        assert_eq!(values(&bytes), [json!({"a": "é\nb\n"}), json!({"c": [1]})], "{}", bytes.escape_ascii());
    }
}

#[test]
fn documents_know_their_first_line() {
    for text in ["# comment\na: 1\n---\nb: 1", "\n{}\n\n{\n}"] {
        let lines: Vec<_> = read(text.as_bytes()).unwrap().iter().map(|document| document.line).collect();
        assert_eq!(lines, [2, 4], "{text}");
    }
}

#[test]
fn a_repeated_key_is_warned_about_but_overriding_a_merged_one_is_not() {
    let documents = read("a: &a {x: 1}\nb: {<<: *a, x: 2}\na: 3".as_bytes()).unwrap();
    assert_eq!(documents[0].value, json!({"a": 3, "b": {"x": 2}}));
    assert_eq!(documents[0].warnings, [r#"line 3: the key "a" is repeated; its last value counts"#]);
}

#[test]
fn unreadable_input_is_refused_with_line_and_cause() {
    for (input, line, cause) in [
        (&b"a\0:\0"[..], 1, "save the file as UTF-8"),
        (b"a: 1\nb: {{ .Values.b }}", 2, "placeholder"),
        (b"a: .inf", 1, "put it in quotes"),
        (b"a: !!int b", 1, "!!int"),
        (b"a: &a [*a]", 1, "its own anchor"),
        (b"a: &a 1\n---\nb: *a", 3, "anchor"),
        (b"```yaml\na: 1\n```", 1, "line 1 is a Markdown fence"),
        (b"// note\n{\n\"a\": 1}", 3, "line 1 is a `//` comment"),
        (b"a:\xc2\xa01\nb: 2", 2, "line 1 has a no-break space"),
        (b"<<: 1", 1, "needs a map"),
        (b"a:\n\tb: 1", 2, "tab"),
        (b"{}\n{}\n{\"a\" 1}", 3, "invalid JSON"),
    ] {
        let message = refusal(input);
        assert!(
            message.starts_with(&format!("line {line}: ")) && message.contains(cause),
            "{cause}: {message}"
        );
    }
}

#[test]
fn endless_input_is_refused() {
    assert!(matches!(read(std::io::repeat(b' ')), Err(InputError::TooLarge)));
}

#[test]
fn runaway_nesting_is_refused() {
    for (open, close) in [("[", "]"), ("{\"a\":", "}"), ("- ", "")] {
        let nested = |levels| format!("{}1{}", open.repeat(levels), close.repeat(levels));
        assert_eq!(values(nested(100)).len(), 1);
        for levels in [101, 100_000] {
            let message = refusal(nested(levels));
            assert!(message.contains("limit"), "{levels} of {open}: {message}");
        }
    }
    let through_aliases: Vec<_> = (1..200).map(|n| format!("- &a{n} [*a{}]", n - 1)).collect();
    assert!(refusal(format!("- &a0 1\n{}", through_aliases.join("\n"))).contains("limit of 100 levels"));
}

#[test]
fn runaway_aliases_are_refused() {
    let doubling: Vec<_> = (1..64).map(|n| format!("- &a{n} [*a{0}, *a{0}]", n - 1)).collect();
    let many_small = format!("- &a0 1\n{}", doubling.join("\n"));
    let few_large = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(600));
    for text in [many_small, few_large] {
        assert!(refusal(text).contains("aliases expand to more than the limit of 48 MiB"));
    }
}

#[test]
fn a_file_in_another_encoding_is_refused() {
    assert!(refusal(b"a: 1\nb: caf\xe9").ends_with("save the file as UTF-8"));
}
