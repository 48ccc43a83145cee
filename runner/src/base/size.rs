//! Sizes as people write them: `1000`, `"2^20"`, `"1e6"`, `"16Mi"` and `"1000x2001"`.

const SUFFIXES: [(&str, u64); 6] = [
    ("ki", 1 << 10),
    ("mi", 1 << 20),
    ("gi", 1 << 30),
    ("k", 1_000),
    ("m", 1_000_000),
    ("g", 1_000_000_000),
];

/// Returns the one to three numbers of a size.
pub fn parse(text: &str) -> Result<Vec<u64>, String> {
    let sides: Vec<u64> = text.split(['x', 'X', '×']).map(number).collect::<Result<_, _>>()?;
    if sides.len() > 3 { Err("a size has at most three sides".into()) } else { Ok(sides) }
}

fn number(written: &str) -> Result<u64, String> {
    let text = written.trim().to_lowercase().replace('_', "");
    let suffix = SUFFIXES
        .iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?.trim_end(), *scale)));
    let (digits, scale) = suffix.unwrap_or((&text, 1));
    let whole = |text: &str| text.trim().parse::<u64>().ok();
    let value = if let Some((base, exponent)) = digits.split_once('^') {
        whole(base).zip(whole(exponent)).map(|(base, exponent)| {
            base.saturating_pow(exponent.min(64) as u32).saturating_mul(scale)
        })
    } else if let Some(whole) = whole(digits) {
        Some(whole.saturating_mul(scale))
    } else if scale == 1 && digits.contains('.') && !digits.contains('e') {
        // "1.000" is a thousand to some and one to others.
        None
    } else {
        let value = digits.parse::<f64>().ok().map(|value| value * scale as f64);
        value
            .filter(|value| *value >= 0.0 && (value - value.round()).abs() <= 1e-15 * value)
            .map(|value| value.round() as u64)
    };
    match value {
        Some(value) if value <= i64::MAX as u64 => Ok(value),
        Some(_) => Err(format!("`{}` is too large: the limit is 2^63 - 1", written.trim())),
        None => Err(format!(
            "`{}` is not a size; write a whole number from 0 up, such as 1000, \"2^20\", \"1e6\", \"16M\", \"16Mi\" or \"1000x2001\"",
            written.trim()
        )),
    }
}

/// Returns the product of a size's sides, by which a report's sizes can be put in order.
pub fn elements(size: &str) -> u64 {
    parse(size).unwrap_or_default().into_iter().fold(1, u64::saturating_mul)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_spelling_is_read() {
        for (text, size) in [
            ("2^20", 1 << 20),
            ("1e6", 1_000_000),
            ("16M", 16_000_000),
            ("16 mi", 16 << 20),
            ("1.1k", 1100),
            ("65_025", 65_025),
            ("0", 0),
        ] {
            assert_eq!(parse(text), Ok(vec![size]), "{text}");
        }
        assert_eq!(parse("2^9 X 1k×64"), Ok(vec![512, 1000, 64]));
        for text in
            ["-1", "1.5", "1.000", "1,000", "2^63", "1e30", "", "1x", "1x2x3x4", "nan", "inf"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_printed_shape_reads_back(shape in prop::collection::vec(0..=i64::MAX as u64, 1..=3)) {
            prop_assert_eq!(parse(&crate::base::text::join(&shape, "x")), Ok(shape));
        }

        #[test]
        fn any_text_is_in_range_or_refused(text in "[-0-9^eExkMi._ é]{0,12}") {
            let sides = parse(&text).unwrap_or_default();
            prop_assert!(sides.iter().all(|&side| side <= i64::MAX as u64));
        }
    }
}
