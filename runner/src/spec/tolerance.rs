//! The `tolerance` key.

use super::node::{Node, Parsed};
use crate::data::Element;
use crate::workloads::Bound;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// The derived bound times this.
    Scaled(f64),
    /// `abs + rel * S`.
    Given { rel: f64, abs: f64 },
}

impl Tolerance {
    pub const DERIVED: Self = Self::Scaled(1.0);

    /// The tolerance for one type. A table by type that lacks it leaves it derived.
    pub fn parse(node: &Node, element: Element) -> Parsed<Self> {
        let types = Element::ALL.map(|element| element.to_string());
        if !types.iter().any(|name| node.get(name).is_some()) {
            return Self::parse_one(node);
        }
        for (_, value) in node.only_keys(&types.each_ref().map(String::as_str))?.entries()? {
            Self::parse_one(value)?;
        }
        Ok(node.optional(&element.to_string(), Self::parse_one)?.unwrap_or(Self::DERIVED))
    }

    fn parse_one(node: &Node) -> Parsed<Self> {
        let amount = |node: &Node| {
            node.number()
                .ok()
                .filter(|value| *value >= 0.0)
                .ok_or_else(|| node.expected("a number from 0 up"))
        };
        if node.is_word("derived") {
            return Ok(Self::DERIVED);
        }
        if node.entries().is_err() {
            return Ok(Self::Given { rel: amount(node)?, abs: 0.0 });
        }
        node.only_keys(&["rel", "abs", "scale"])?;
        match (
            node.optional("rel", amount)?,
            node.optional("abs", amount)?,
            node.optional("scale", amount)?,
        ) {
            (None, None, Some(scale)) => Ok(Self::Scaled(scale)),
            (rel, abs, None) if rel.or(abs).is_some() => {
                Ok(Self::Given { rel: rel.unwrap_or(0.0), abs: abs.unwrap_or(0.0) })
            }
            _ => Err(node.fault("give `rel` and `abs`, or `scale` alone")),
        }
    }

    #[inline]
    pub fn allowance(self, bound: Bound, element: Element) -> f64 {
        match self {
            Self::Scaled(scale) => scale * bound.allowance,
            Self::Given { rel, abs } => abs + rel * bound.magnitude + element.smallest_normal(),
        }
    }

    /// The report's `tolerance`, given the formula of the derived bound.
    pub fn describe(self, derived: &str) -> String {
        match self {
            Self::DERIVED => derived.into(),
            Self::Scaled(scale) => format!("scale={scale} of {derived}"),
            Self::Given { rel, abs } => format!("abs={abs:e} rel={rel:e}"),
        }
    }
}
