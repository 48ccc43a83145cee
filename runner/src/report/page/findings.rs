//! What a report shows, in words.

use maud::{Markup, html};

use super::folded;

use crate::report::compare::{Overview, Standing};
use crate::report::{Row, noise, summary};

pub fn section(rows: &[&Row], overview: &Overview) -> Option<Markup> {
    let failed = rows.iter().filter(|row| row.outcome.status.failed()).count();
    Some(html! {
        p.lead {
            (summary::tally(rows.iter().copied())) ". "
            @if failed > 0 { a href="#failures" { "What failed has no time." } " " }
            @for words in overview.settled_in_words().into_iter().chain(overview.devices_in_words()) { (words) " " }
            @if let Some(words) = noise::warning(rows.iter().copied()) { "Warning: " (words) }
        }
        (folded(&overview.standings, |standings| html! {
            ul { @for standing in standings { (sentence(standing)) } }
        }))
    })
}

fn sentence(standing: &Standing) -> Markup {
    let (name, time) = (standing.fastest.case.rival_name(), standing.fastest.shown_median());
    let words = match standing.in_words(2) {
        Some(known) => format!("{name}, at {time}: {known}."),
        None => format!("{name} takes {time}, and has no timed rival."),
    };
    html! { li { b { (standing.fastest.case.problem_name()) } ": " (words) } }
}
