//! `--only COLUMN=VALUE[,VALUE]`.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use super::CaseColumns;
use crate::base::text;
use crate::spec::size;
use crate::workloads;

#[derive(Clone, Debug)]
pub struct Filter {
    pub(super) column: &'static str,
    /// The key in `options.stride` or `tuning.WG`.
    key: Option<String>,
    values: String,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, values) =
            text.split_once('=').ok_or("expected COLUMN=VALUE, such as type=f32")?;
        let (name, key) = name
            .trim()
            .split_once('.')
            .map_or((name.trim(), None), |(name, key)| (name, Some(key.into())));
        let known = if key.is_some() {
            vec!["options", "tuning"]
        } else {
            [&CaseColumns::NAMES[..], &["case_id"]].concat()
        };
        let column = known.iter().find(|column| column.eq_ignore_ascii_case(name));
        let column = column.ok_or_else(|| {
            format!("cases cannot be chosen by `{name}`; {}", text::suggestion(name, &known))
        })?;
        Ok(Self { column, key, values: values.into() })
    }
}

impl Filter {
    /// What to try instead, when none of these cases matches.
    pub fn advice(&self, cases: impl Iterator<Item: Borrow<CaseColumns>>) -> String {
        let present: indexmap::IndexSet<_> = cases
            .filter_map(|case| self.value_in(case.borrow()))
            .filter(|value| !value.is_empty())
            .collect();
        text::suggestion(&self.values, &Vec::from_iter(present.into_iter().take(40)))
    }

    /// What the case has in this filter's column, or under its key.
    fn value_in(&self, columns: &CaseColumns) -> Option<String> {
        let Some((_, cell)) = columns.named().find(|(name, _)| *name == self.column) else {
            return Some(columns.id());
        };
        let Some(key) = &self.key else { return Some(cell.into()) };
        let mut pairs = cell.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.into())
    }

    /// Whether it can be judged before a problem has its rivals and cache states.
    pub fn is_of_problem(&self) -> bool {
        ["workload", "input", "size", "type", "options"].contains(&self.column)
    }

    /// Refuses a filter that matches none of the cases.
    pub fn require<I: Iterator<Item: Borrow<CaseColumns>>>(
        &self,
        cases: impl Fn() -> I,
    ) -> anyhow::Result<()> {
        let matches = cases().any(|case| self.matches(case.borrow()));
        anyhow::ensure!(matches, "no case matches --only {self}; {}", self.advice(cases()));
        Ok(())
    }

    pub fn matches(&self, columns: &CaseColumns) -> bool {
        let Some(found) = self.value_in(columns) else { return false };
        // A name can itself hold a comma.
        self.values.split(',').chain([&*self.values]).map(str::trim).any(|wanted| {
            found.eq_ignore_ascii_case(wanted)
                || match self.column {
                    "workload" => {
                        workloads::find(wanted).is_ok_and(|workload| workload.about().name == found)
                    }
                    // As in a spec, one number stands for every side.
                    "size" | "options" | "tuning" => size::parse(wanted)
                        .ok()
                        .zip(size::parse(&found).ok())
                        .is_some_and(|(wanted, found)| {
                            wanted == found || found.iter().all(|side| [*side] == wanted[..])
                        }),
                    _ => false,
                }
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let key = self.key.as_ref().map(|key| format!(".{key}")).unwrap_or_default();
        write!(f, "{}{key}={}", self.column, self.values)
    }
}
