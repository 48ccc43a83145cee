//! `benchrun compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};

use super::exit::{Exit, finish};
use crate::base::text;
use crate::plan::Filter;
use crate::report;
use crate::report::compare::render::Subject;
use crate::report::compare::{self, Changes, Overview};

#[derive(clap::Args)]
pub struct Args {
    /// One report, to compare its rivals; or an old and a new one, to compare them case by case
    #[arg(required = true, num_args = 1..=2, value_name = "CSV")]
    reports: Vec<PathBuf>,
    /// The rival to measure against, such as backend=cpu; where several match, like meets like
    #[arg(long, value_name = "COLUMN=VALUE")]
    baseline: Vec<Filter>,
    /// Differences up to this count as none [default: 2 within a run, 10 between runs]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    margin: Option<f64>,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    format: Format,
    /// Exit with 1 on a `slower` verdict, or on a case that was `ok` and no longer is
    #[arg(long)]
    fail_on_regression: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Markdown,
    Json,
}

fn share(percent: &str) -> Result<f64, &'static str> {
    let percent = percent.trim_end_matches('%').trim().parse::<f64>().ok();
    let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
    Ok(percent.ok_or("expected a percentage from 0 up, such as 5 or 2.5")? / 100.0)
}

pub fn main(args: &Args) -> Exit {
    let reports =
        args.reports.iter().map(|path| report::read(path)).collect::<Result<Vec<_>, _>>()?;
    let subject = match &Vec::from_iter(reports.iter().map(compare::sort))[..] {
        [old, new] => {
            let complaint = "--baseline is for one report; of two, the first is the baseline";
            ensure!(args.baseline.is_empty(), complaint);
            let names = [0, 1].map(|index| args.reports[index].display().to_string());
            Subject::Reports(Changes::between(old, new, args.margin), names)
        }
        reports => {
            let comparisons = compare::rivals(&reports[0], &args.baseline, args.margin);
            if !args.baseline.is_empty() && comparisons.iter().all(|it| it.baseline.is_none()) {
                let advice = args.baseline[0].advice(reports[0].iter().map(|row| &row.case));
                let filters = text::join(&args.baseline, " and ");
                bail!("no row matches --baseline {filters}; {advice}");
            }
            Subject::Rivals(comparisons, Overview::of(&reports[0], args.margin))
        }
    };
    let printed = finish(match args.format {
        Format::Table => subject.text(),
        Format::Csv => subject.csv()?,
        Format::Markdown => subject.markdown(),
        Format::Json => subject.json(),
    });
    if args.fail_on_regression && subject.suspects() > 0 {
        let cases = text::count(subject.suspects(), "case");
        let advice = "but the evidence is inconclusive; add rounds";
        text::notice(format!("warning: {cases} may have become twice as slow, {advice}"));
    }
    // A regression fails the command even if nobody reads its output to the end.
    if args.fail_on_regression && subject.regressions() > 0 {
        text::notice(format!("failed: {}", text::count(subject.regressions(), "regression")));
        return Ok(ExitCode::FAILURE);
    }
    printed
}
