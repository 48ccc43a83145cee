//! Expressions that remember where they were written, so that their errors can point there.

use super::diagnostic::{Located, Parsed};
use super::expr::{self, Expr, Scope, Value};

#[derive(Clone)]
pub struct Formula {
    /// This is the expression as it was written, without quotes.
    pub text: Located<String>,
    pub expr: Expr,
}

impl Formula {
    pub fn value(&self, scope: &dyn Scope) -> Parsed<Value> {
        self.expr.value(scope).map_err(|message| self.text.error(message))
    }

    pub fn integer(&self, scope: &dyn Scope) -> Parsed<i64> {
        self.expr.integer(scope).map_err(|message| self.text.error(message))
    }

    pub fn count(&self, scope: &dyn Scope) -> Parsed<u64> {
        let value = self.integer(scope)?;
        u64::try_from(value)
            .map_err(|_| self.text.error(format!("this is {value}, but cannot be negative")))
    }

    /// Refuses a name that is not among `known`.
    pub fn check_names(&self, known: &[&str]) -> Parsed<()> {
        match self.expr.names().into_iter().find(|name| !known.contains(name)) {
            Some(name) => Err(self.text.error(expr::unknown(name, known))),
            None => Ok(()),
        }
    }
}
