//! Charts with a line for each case: rates, and the spread of rounds.

use maud::{Markup, html};

use super::plot::{self, Rate, WIDTH, label, line};
use crate::base::text;
use crate::report::Row;
use crate::report::compare::{self, Overview};

const LINE_HEIGHT: f64 = 19.0;

/// Names end and the drawing starts at this coordinate.
const LEFT: f64 = 215.0;
const MOST_LINES: usize = 28;

/// A long name loses its middle, as rivals differ at either end.
fn name(y: f64, words: &str) -> Markup {
    let letters: Vec<char> = words.chars().collect();
    let short: String = if letters.len() <= 36 {
        words.into()
    } else {
        letters[..16].iter().chain(&['…']).chain(&letters[letters.len() - 19..]).collect()
    };
    html! { g { title { (words) } (label(LEFT - 8.0, y + 4.0, "end", &short)) } }
}

fn whisker(low: f64, high: f64, y: f64) -> Markup {
    let (top, bottom) = (y - 3.0, y + 3.0);
    line([(low, top), (low, bottom), (low, y), (high, y), (high, top), (high, bottom)], "ink")
}

pub fn rates(rows: &[&Row], overview: &Overview) -> Vec<Markup> {
    let best = overview.best();
    let chart = |rivals: &[&Row]| {
        let rate = Rate::suiting(rivals.iter().find(|row| row.time.median_s.is_some())?);
        let mut bars: Vec<_> = rivals
            .iter()
            .filter_map(|row| Some((*row, rate.at(row, row.time.median_s)?)))
            .collect();
        let mut title = format!("{}, {}", bars.first()?.0.case.problem_name(), rate.unit);
        if bars.len() > MOST_LINES {
            title += &format!(": the fastest {MOST_LINES} of {}", bars.len());
            bars.sort_by(|a, b| b.1.total_cmp(&a.1));
            bars.truncate(MOST_LINES);
        }
        let interval =
            |row: &Row| rate.at(row, row.time.ci95_high_s).zip(rate.at(row, row.time.ci95_low_s));
        let reach =
            |(row, value): &(&Row, f64)| interval(row).map_or(*value, |(_, high)| high.max(*value));
        let scale = (WIDTH - LEFT - 62.0) / bars.iter().map(reach).fold(0.0, f64::max);
        let x = |rate: f64| LEFT + rate * scale;
        let sign = |row: &Row| match row.checked_time() {
            _ if best.contains(&row.case) => " ★",
            None => " unchecked",
            Some(_) => "",
        };
        let drawing = html! { @for (index, bar @ (row, value)) in bars.iter().enumerate() {
            @let y = (index as f64 + 0.5) * LINE_HEIGHT;
            @let class = plot::class(plot::series_of(row, overview));
            @let width = format!("{:.1}", value * scale);
            (name(y, &row.case.rival_name()))
            rect.mark.(class) x=(LEFT) y=(y - 6.5) width=(width) height="13" {
                title { (row.shown_median()) }
            }
            @if let Some((low, high)) = interval(row) { (whisker(x(low), x(high), y)) }
            (label(x(reach(bar)) + 5.0, y + 4.0, "start", &(text::figure(*value) + sign(row))))
        } };
        Some(plot::figure(&title, bars.len() as f64 * LINE_HEIGHT, drawing, &[]))
    };
    compare::problems(rows).filter_map(chart).collect()
}

/// Charts the cases that vary most, and a sample from the steadiest to the least steady.
pub fn spread(rows: &[&Row], overview: &Overview) -> Vec<Markup> {
    const SHOWN: usize = 10;
    let relative = |row: &Row| {
        row.round_medians()
            .map(|time| (time / row.time.median_s.unwrap_or(0.0)).log2())
            .collect::<Vec<_>>()
    };
    let mut cases: Vec<_> = rows
        .iter()
        .map(|row| (*row, relative(row)))
        .filter(|(_, logs)| logs.len() > 1 && logs.iter().all(|log| log.is_finite()))
        .collect();
    let widest = |logs: &[f64]| logs.iter().fold(0.0, |widest: f64, log| widest.max(log.abs()));
    cases.sort_by(|a, b| widest(&b.1).total_cmp(&widest(&a.1)));
    let chart = |title: &str, step: usize| {
        let shown: Vec<_> = cases.iter().skip(step / 2).step_by(step).take(SHOWN).collect();
        let reach = widest(&shown.first()?.1).max(0.03);
        let x = |log: f64| (LEFT + WIDTH) / 2.0 + log / reach * (WIDTH - LEFT - 50.0) / 2.0;
        let bottom = shown.len() as f64 * 1.6 * LINE_HEIGHT;
        let drawing = html! {
            @for log in [-reach, 0.0, reach] {
                (line([(x(log), 0.0), (x(log), bottom)], "grid"))
                (label(x(log), bottom + 14.0, "middle", &format!("{}×", text::figure(log.exp2()))))
            }
            @for (index, (row, logs)) in shown.iter().enumerate() {
                @let y = (index as f64 + 0.5) * 1.6 * LINE_HEIGHT;
                g.note { (name(y - 6.0, &row.case.problem_name())) }
                (name(y + 6.0, &row.case.rival_name()))
                @let series = plot::series_of(row, overview);
                g.faint { @for log in logs { (plot::mark(x(*log), y, series, "")) } }
            }
        };
        Some(plot::figure(title, bottom + LINE_HEIGHT, drawing, &[]))
    };
    let sample = (cases.len() >= 2 * SHOWN)
        .then(|| chart("An even sample of all cases", cases.len() / SHOWN));
    chart("The least steady cases", 1).into_iter().chain(sample.flatten()).collect()
}
