//! What a report shows, in words.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::folded;
use crate::base::text;
use crate::report::compare::{Overview, Standing};
use crate::report::{Row, summary};

pub fn section(rows: &[&Row], overview: &Overview) -> Option<Markup> {
    let failed = rows.iter().filter(|row| row.outcome.status.failed()).count();
    Some(html! {
        p.lead {
            (summary::tally(rows.iter().copied())) ". "
            @if failed > 0 { a href="#failures" { "What failed has no time." } " " }
            @if let Some(words) = wins(overview) { (words) " " }
            @if let Some(words) = overview.in_words() { (words) }
        }
        (folded(&overview.standings, |standings| html! {
            ul { @for standing in standings { (sentence(standing)) } }
        }))
    })
}

/// A device wins a problem if all the rivals tied for best are its own.
fn wins(overview: &Overview) -> Option<String> {
    let contested: Vec<_> =
        overview.standings.iter().filter(|standing| standing.by_device.len() > 1).collect();
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for standing in &contested {
        let device = &*standing.fastest.case.device_id;
        if standing.tied.iter().all(|row| &*row.case.device_id == device) {
            *counts.entry(device).or_default() += 1;
        }
    }
    let ties = contested.len() - counts.values().sum::<usize>();
    let parts = counts.iter().map(|(device, count)| format!("{device} is fastest in {count}"));
    let parts = parts.chain((ties > 0).then(|| format!("no device is clearly ahead in {ties}")));
    (!contested.is_empty()).then(|| {
        format!(
            "Of {} run on several devices, {}.",
            text::count(contested.len(), "problem"),
            text::join(parts, "; ")
        )
    })
}

fn sentence(standing: &Standing) -> Markup {
    let (name, time) = (standing.fastest.case.rival_name(), standing.fastest.shown_median());
    let words = match (standing.lead, &standing.tied[..]) {
        (Some(lead), _) => format!(
            "{name} is fastest at {time}, {} times the speed of the next.",
            text::figure(lead)
        ),
        (_, []) => format!("{name} takes {time}, and has no timed rival."),
        (_, [other]) => format!("{name}, at {time}, is tied with {}.", other.case.rival_name()),
        (_, others) => format!("{name}, at {time}, is tied with {} others.", others.len()),
    };
    html! { li { b { (standing.fastest.case.problem_name()) } ": " (words) } }
}
