//! Kubernetes quantities, in the canonical form that the API server stores.

const SUFFIXES: [(&str, i128); 12] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
    ("Pi", 1 << 50),
    ("Ei", 1 << 60),
    ("k", 10_i128.pow(3)),
    ("M", 10_i128.pow(6)),
    ("G", 10_i128.pow(9)),
    ("T", 10_i128.pow(12)),
    ("P", 10_i128.pow(15)),
    ("E", 10_i128.pow(18)),
];

/// The quantity times 1,000, rounded up. `None` if it is negative, malformed or too large.
pub fn thousandths(quantity: &str) -> Option<i64> {
    let end = quantity.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(quantity.len());
    let (number, suffix) = quantity.split_at_checked(end)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (factor, exponent) = match suffix {
        "" => (1, 0),
        "m" => (1, -3),
        "u" => (1, -6),
        "n" => (1, -9),
        _ => match SUFFIXES.iter().find(|(name, _)| *name == suffix) {
            Some(&(_, factor)) => (factor, 0),
            None => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
        },
    };
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(factor)?;
    let exponent = exponent + 3 - i32::try_from(fraction.len()).ok()?;
    let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
    let value =
        if exponent < 0 { digits.checked_add(scale - 1)? / scale } else { digits.checked_mul(scale)? };
    value.try_into().ok()
}

/// The bytes in a positive Kubernetes quantity, such as `1.5Gi`, `500M` or `1e9`.
pub fn quantity_bytes(quantity: &str) -> Option<u64> {
    u64::try_from(thousandths(quantity)? / 1000).ok().filter(|bytes| *bytes > 0)
}

/// The bytes in a size as users write it: a quantity, or a bare number.
pub fn size_bytes(size: &serde_json::Value) -> Option<u64> {
    size.as_u64().or_else(|| quantity_bytes(size.as_str()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_quantity_is_read() {
        let cases = [
            ("4", Some(4000)),
            ("1400m", Some(1400)),
            ("1.5", Some(1500)),
            ("1500u", Some(2)),
            ("1k", Some(1_000_000)),
            ("1Ki", Some(1_024_000)),
            ("2e3", Some(2_000_000)),
            ("500e-3", Some(500)),
            ("1E", None),
            ("-1", None),
            ("many", None),
            ("", None),
        ];
        for (quantity, expected) in cases {
            assert_eq!(thousandths(quantity), expected, "{quantity}");
        }
    }
}
