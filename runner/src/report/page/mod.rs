//! The HTML page: one file that needs no network. maud escapes every text that goes into it.

mod bars;
mod curves;
mod findings;
mod plot;

use indexmap::{IndexMap, IndexSet};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Row;
use super::compare::{self, Comparison, Overview, render};
use crate::base::text;

/// Items past this many in a section are folded away.
const MOST_OPEN: usize = 12;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn render(title: &str, rows: &[Row]) -> String {
    let rows = compare::sort(rows);
    let overview = Overview::of(&rows, None);
    let sections = [
        ("findings", "Findings", findings::section(&rows, &overview)),
        (
            "rates",
            "Rates",
            charts(
                "Each bar is a median, and its whisker the 95% interval. A star marks those that cannot be called slower than the fastest.",
                bars::rates(&rows, &overview),
            ),
        ),
        (
            "scaling",
            "Scaling",
            charts("The rate over the size, on log axes.", curves::scaling(&rows)),
        ),
        (
            "roofline",
            "Roofline",
            charts(
                "The roof is the device's measured bandwidth and arithmetic peak. A case whose data fits in cache can be above it.",
                curves::rooflines(&rows, &overview),
            ),
        ),
        (
            "spread",
            "Spread",
            charts(
                "Each mark is the median of one round, in a fresh process, relative to the median of the rounds.",
                bars::spread(&rows, &overview),
            ),
        ),
        ("failures", "Failures and skips", failures(&rows)),
        ("machine", "Machine", Some(machine(&rows))),
        ("cases", "All cases", Some(cases(&compare::rivals(&rows, &[], None)))),
    ];
    let sections: Vec<_> =
        sections.into_iter().filter_map(|(id, name, body)| Some((id, name, body?))).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "benchrun: " (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { "benchrun: " (title) }
                    nav { @for (id, name, _) in &sections { a href={ "#" (id) } { (name) } } }
                }
                @for (id, name, body) in sections { section id=(id) { h2 { (name) } (body) } }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}

/// Shows the first items, and the rest behind a click.
fn folded<T>(items: &[T], show: impl Fn(&[T]) -> Markup) -> Markup {
    let (open, rest) = items.split_at(items.len().min(MOST_OPEN));
    html! {
        (show(open))
        @if !rest.is_empty() { details { summary { (rest.len()) " more" } (show(rest)) } }
    }
}

fn charts(caption: &str, charts: Vec<Markup>) -> Option<Markup> {
    let grid = |charts: &[Markup]| html! { .charts { @for chart in charts { (chart) } } };
    (!charts.is_empty()).then(|| html! { p.note { (caption) } (folded(&charts, grid)) })
}

fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    html! {
        .scroll { table {
            thead { tr { @for heading in headings { th { (heading) } } } }
            tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
        } }
    }
}

fn failures(rows: &[&Row]) -> Option<Markup> {
    let mut absent: Vec<_> = rows.iter().filter(|row| !row.outcome.status.ran()).collect();
    absent.sort_by_key(|row| row.outcome.status);
    let cells = absent.iter().map(|row| {
        vec![
            row.outcome.status.to_string(),
            row.case.problem_name(),
            row.case.rival_name(),
            row.outcome.message.to_string(),
        ]
    });
    (!absent.is_empty()).then(|| table(&["status", "problem", "rival", "reason"], cells))
}

fn machine(rows: &[&Row]) -> Markup {
    let mut devices: IndexMap<[&str; 4], [IndexSet<String>; 3]> = IndexMap::new();
    for row in rows.iter().filter(|row| !row.case.device.is_empty()) {
        let [bandwidth, arithmetic, floor] = devices
            .entry(
                [&row.case.device_id, &row.case.device, &row.origin.driver, &row.origin.host]
                    .map(|cell| &**cell),
            )
            .or_default();
        bandwidth.extend(row.rates.peak_gbytes_per_s.map(text::figure));
        arithmetic.extend(
            row.rates
                .peak_gflops
                .map(|peak| format!("{} in {}", text::figure(peak), row.case.element)),
        );
        floor.extend(row.rates.launch_floor_s.map(text::seconds));
    }
    let cells = devices.iter().map(|(names, peaks)| {
        names
            .map(String::from)
            .into_iter()
            .chain(peaks.iter().map(|values| text::join(values, ", ")))
            .collect()
    });
    let runs: IndexSet<_> = rows
        .iter()
        .map(|row| &row.origin)
        .map(|run| [&*run.run_id, &run.started, &run.spec, &run.benchrun_version].map(String::from))
        .collect();
    let headings = ["id", "device", "driver", "host", "peak GB/s", "peak GFLOP/s", "launch floor"];
    html! {
        (table(&headings, cells))
        (table(&["run", "started", "spec", "benchrun"], runs.into_iter().map(Vec::from)))
    }
}

fn cases(comparisons: &[Comparison]) -> Markup {
    let headings = [
        "problem",
        "rival",
        "status",
        "median",
        "GB/s",
        "GFLOP/s",
        "% of peak",
        "speedup",
        "95% interval",
        "verdict",
    ];
    html! {
        p.note { "A speedup is over the problem's baseline. Choose a heading to sort by it." }
        p {
            input #filter type="search" placeholder="Filter, such as: opencl f64"
                aria-label="Filter the cases";
            " " output #shown {}
        }
        .scroll { table #all {
            thead { tr { @for heading in headings { th { button { (heading) } } } } }
            tbody { @for comparison in comparisons { (case(comparison)) } }
        } }
    }
}

fn case(comparison: &Comparison) -> Markup {
    let (row, [_, interval, verdict]) = (comparison.row, render::cells(comparison));
    let speedup = comparison.finding.map(|finding| finding.speedup);
    let figures = [row.rates.gbytes_per_s, row.rates.gflops, row.rates.pct_of_peak, speedup];
    let figure = |value: Option<f64>, show: fn(f64) -> String| {
        html! { td.figure data-value=[value] { (value.map(show).unwrap_or_default()) } }
    };
    html! {
        tr title=[Some(&*row.outcome.message).filter(|message| !message.is_empty())] {
            td { (row.case.problem_name()) }
            td { (row.case.rival_name()) }
            td { (row.outcome.status) }
            (figure(row.time.median_s, text::seconds))
            @for value in figures { (figure(value, text::figure)) }
            td.figure { (interval) }
            td { @if row.outcome.status.ran() { (verdict) } }
        }
    }
}
