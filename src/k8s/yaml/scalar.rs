//! What an unquoted YAML scalar means to kubectl, which follows neither YAML 1.1 nor 1.2 in full:
//! `yes` is true and `0644` is octal, but `1:30` and dates are strings.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

pub fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if is_not_finite(text) => return Err(format!("JSON has no number {text}; put it in quotes")),
        _ => numeric(text).unwrap_or_else(|| text.into()),
    })
}

/// A scalar with a tag. `standard` is the `int` of `!!int`; kubectl reads any other tag as a string.
pub fn tagged(text: &str, standard: Option<&str>) -> Result<Value, String> {
    let (value, fits): (_, fn(&Value) -> bool) = match standard {
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            return Ok(String::from_utf8_lossy(&bytes.map_err(|_| "!!binary needs base64")?).into());
        }
        Some("bool") => (plain(text)?, Value::is_boolean),
        Some("float") => (plain(text)?, Value::is_number),
        Some("int") => (plain(text)?, Value::is_i64),
        Some("null") => (plain(text)?, Value::is_null),
        _ => return Ok(text.into()),
    };
    if fits(&value) { Ok(value) } else { Err(format!("the value is no !!{}", standard.unwrap_or_default())) }
}

/// kubectl sends a whole number as an integer, however it was written.
pub fn number(float: f64) -> Value {
    float.to_string().parse::<i64>().map_or_else(|_| float.into(), Value::from)
}

fn is_not_finite(text: &str) -> bool {
    matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn numeric(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let digits = text.replace('_', "");
    integer(&digits)
        .map(Value::from)
        .or_else(|| digits.parse().ok().filter(|float: &f64| float.is_finite()).map(number))
}

fn integer(text: &str) -> Option<i64> {
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        None
    } else {
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
    }
}
