//! Expressions in TOML.

use super::node::{Node, Parsed, Value};
use crate::base::expr::{self, Expr, Scope};

/// An expression that knows where it was written.
pub struct Formula {
    pub node: Node,
    expr: Expr,
}

impl Formula {
    pub fn parse(node: &Node) -> Parsed<Self> {
        let expr = match &node.value {
            Value::Integer(value) => Expr::Constant(expr::Value::Integer(*value)),
            Value::Float(value) => Expr::Constant(expr::Value::Float(*value)),
            Value::Bool(value) => Expr::Constant(expr::Value::Integer((*value).into())),
            Value::Text(text) => Expr::parse(text).map_err(|message| node.fault(message))?,
            _ => return Err(node.expected("a number, or an expression in quotes")),
        };
        Ok(Self { node: node.clone(), expr })
    }

    pub fn value(&self, scope: &dyn Scope) -> Parsed<expr::Value> {
        self.expr.value(scope).map_err(|message| self.node.fault(message))
    }

    pub fn integer(&self, scope: &dyn Scope) -> Parsed<i64> {
        self.expr.integer(scope).map_err(|message| self.node.fault(message))
    }

    pub fn count(&self, scope: &dyn Scope) -> Parsed<u64> {
        let value = self.integer(scope)?;
        u64::try_from(value)
            .map_err(|_| self.node.fault(format!("this is {value}, but cannot be negative")))
    }

    /// Refuses a name that is not among `known`.
    pub fn check_names(&self, known: &[&str]) -> Parsed<()> {
        match self.expr.names().into_iter().find(|name| !known.contains(name)) {
            Some(name) => Err(self.node.fault(expr::unknown(name, known))),
            None => Ok(()),
        }
    }

    /// As written, without quotes.
    pub fn text(&self) -> String {
        self.node.plain()
    }
}
