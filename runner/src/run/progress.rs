//! The progress bar. It is hidden unless standard error is a terminal, and has no thread of its
//! own, so it never draws while a kernel is timed.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::text;
use crate::plan::{Case, CaseColumns, CaseGroup};
use crate::spec::Settings;

pub struct Progress(ProgressBar);

impl Progress {
    /// A step is a case's validation or one of its rounds. With `rounds = "auto"` their number is
    /// not known, so the usual one stands in.
    pub fn new(groups: &[CaseGroup], timed: bool) -> Self {
        let steps = |Case { settings, rival, .. }: &Case| {
            let rounds = settings.fixed_rounds().unwrap_or(Settings::USUAL_ROUNDS);
            1 + if timed && rival.is_ok() { u64::from(rounds) } else { 0 }
        };
        let template = "{elapsed:>3} [{bar:30}] {percent:>3}% {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is sound");
        let bar = ProgressBar::new(groups.iter().flat_map(|group| &group.cases).map(steps).sum());
        Self(bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, doing: &str, columns: &CaseColumns) {
        self.0.set_message(text::printable(&format!("{doing}: {}", columns.problem_name())));
    }

    pub fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }
}
