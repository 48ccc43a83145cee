//! Sizes as people write them: `1000`, `"2^20"`, `"1e6"`, `"16Mi"`, `"1000x2001"`, and ranges.

use super::MAX_CASES;
use super::node::{Node, Parsed, Value};

const SUFFIXES: [(&str, u64); 6] = [
    ("ki", 1 << 10),
    ("mi", 1 << 20),
    ("gi", 1 << 30),
    ("k", 1_000),
    ("m", 1_000_000),
    ("g", 1_000_000_000),
];

/// One to three numbers.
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

pub fn of_node(node: &Node) -> Parsed<Vec<u64>> {
    let parsed = match &node.value {
        Value::Text(text) => parse(text),
        Value::Integer(value) => parse(&value.to_string()),
        Value::Float(value) => parse(&format!("{value:e}")),
        _ => return Err(node.expected("a size")),
    };
    parsed.map_err(|message| node.fault(message))
}

/// A single number, in any of the spellings of a size.
pub fn count(node: &Node, least: u64) -> Parsed<u64> {
    match of_node(node).as_deref() {
        Ok(&[count]) if count >= least => Ok(count),
        _ => Err(node.expected(&format!("a whole number of at least {least}"))),
    }
}

/// The sizes that one item of `sizes` stands for. Every side of a range grows at once.
pub fn expand(node: &Node) -> Parsed<Vec<Vec<u64>>> {
    if node.entries().is_err() {
        return Ok(vec![of_node(node)?]);
    }
    node.only_keys(&["from", "to", "times", "step"])?;
    let (from, to) = (of_node(node.require("from")?)?, of_node(node.require("to")?)?);
    let within = |size: &[u64]| size.iter().zip(&to).all(|(side, last)| side <= last);
    if from.len() != to.len() || !within(&from) {
        return Err(node.fault("`to` must have as many sides as `from`, and be no smaller"));
    }
    let side_at: Box<dyn Fn(u64, u64) -> u64> = match (node.get("times"), node.get("step")) {
        (Some(times), None) => match times.number()? {
            _ if from.contains(&0) => {
                return Err(node.fault("a range with `times` cannot start from 0"));
            }
            factor if factor > 1.0 => Box::new(move |first, index| {
                (first as f64 * libm::pow(factor, index as f64)).round() as u64
            }),
            _ => return Err(times.expected("a number above 1")),
        },
        (None, Some(step)) => {
            let step = count(step, 1)?;
            Box::new(move |first, index| first.saturating_add(step.saturating_mul(index)))
        }
        _ => return Err(node.fault("a range takes either `times` or `step`")),
    };
    let sizes = (0..=MAX_CASES as u64)
        .map(|index| from.iter().map(|&first| side_at(first, index)).collect::<Vec<_>>());
    let sizes: Vec<_> = sizes.take_while(|size| within(size)).collect();
    if sizes.len() > MAX_CASES {
        return Err(
            node.fault(format!("the range has too many sizes: the limit is {MAX_CASES} cases"))
        );
    }
    Ok(sizes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sizes(toml: &str) -> Result<Vec<Vec<u64>>, String> {
        let document = Node::parse("spec", &format!("sizes = {toml}")).unwrap();
        expand(document.get("sizes").unwrap()).map_err(|fault| fault.brief())
    }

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

    #[test]
    fn ranges_include_their_end_and_are_bounded() {
        assert_eq!(
            sizes("{ from = '2^2', to = 64, times = 4 }"),
            Ok(vec![vec![4], vec![16], vec![64]])
        );
        assert_eq!(
            sizes("{ from = '1x2', to = '4x9', step = 2 }"),
            Ok(vec![vec![1, 2], vec![3, 4]])
        );
        assert!(sizes("{ from = 1, to = 1e9, step = 1 }").unwrap_err().contains("limit is 100000"));
        assert!(sizes("{ from = 1, to = 9, times = 1 }").unwrap_err().contains("above 1"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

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
