//! What the charts share: axes, marks, and the rate that suits a row.

use maud::{Markup, html};

use crate::base::text;
use crate::report::Row;
use crate::report::compare::Overview;

/// Every chart has this width, in the units of its coordinates.
pub const WIDTH: f64 = 520.0;

/// There are as many series as `page.css` has colours. Each also has its own shape, so colour is
/// never alone.
pub const SERIES: usize = 7;
const SHAPES: [&str; SERIES] = [
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-4.5l4.5 8h-9z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0 4.5l4.5-8h-9z",
    "m-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
    "m-4.5 0l8-4.5v9z",
];

pub fn class(series: usize) -> String {
    format!("s{}", series % SERIES)
}

pub fn series_of(row: &Row, overview: &Overview) -> usize {
    overview.devices.iter().position(|device| *device == &*row.case.device_id).unwrap_or(SERIES - 1)
}

pub fn mark(x: f64, y: f64, series: usize, label: &str) -> Markup {
    let path = format!("M{x:.1} {y:.1}{}", SHAPES[series % SERIES]);
    html! { path.mark.(class(series)) d=(path) { @if !label.is_empty() { title { (label) } } } }
}

pub fn line(points: impl IntoIterator<Item = (f64, f64)>, class: &str) -> Markup {
    let points = text::join(points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}")), " ");
    html! { polyline class=(class) points=(points) {} }
}

pub fn label(x: f64, y: f64, anchor: &str, words: &str) -> Markup {
    html! { text x=(format!("{x:.1}")) y=(format!("{y:.1}")) text-anchor=(anchor) { (words) } }
}

pub fn figure(title: &str, height: f64, drawing: Markup, legend: &[String]) -> Markup {
    html! {
        figure {
            figcaption { (title) }
            svg viewBox=(format!("0 0 {WIDTH} {height}")) role="img" aria-label=(title) {
                (drawing)
            }
            @if !legend.is_empty() {
                .legend { @for (series, name) in legend.iter().enumerate() {
                    span { svg viewBox="0 0 12 12" { (mark(6.0, 6.0, series, "")) } (name) }
                } }
            }
        }
    }
}

/// The unit that suits a workload, and a row's amount of work in it.
pub struct Rate {
    pub unit: &'static str,
    amount: fn(&Row) -> Option<u64>,
}

impl Rate {
    /// Work of over two operations a byte is told in GFLOP/s.
    pub fn suiting(row: &Row) -> Self {
        match row.rates.flops.zip(row.rates.bytes) {
            Some((flops, bytes)) if flops / 2 > bytes => {
                Self { unit: "GFLOP/s", amount: |row| row.rates.flops }
            }
            _ => Self { unit: "GB/s", amount: |row| row.rates.bytes },
        }
    }

    pub fn at(&self, row: &Row, seconds: Option<f64>) -> Option<f64> {
        Some((self.amount)(row)? as f64 / seconds? / 1e9).filter(|rate| rate.is_normal())
    }
}

/// Maps positive values to coordinates, by their logarithms.
pub struct LogAxis {
    low: f64,
    high: f64,
    from: f64,
    to: f64,
}

impl LogAxis {
    pub fn over(values: impl IntoIterator<Item = f64>, from: f64, to: f64) -> Self {
        let (low, high) = values
            .into_iter()
            .map(f64::log10)
            .fold((f64::MAX, f64::MIN), |(low, high), log| (low.min(log), high.max(log)));
        let room = (0.06 * (high - low)).max((0.8 - (high - low)) / 2.0);
        Self { low: low - room, high: high + room, from, to }
    }

    pub fn at(&self, value: f64) -> f64 {
        self.from + (self.to - self.from) * (value.log10() - self.low) / (self.high - self.low)
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.low, self.high].map(|log| 10f64.powf(log))
    }

    /// Returns coordinates and labels: powers of ten, and on a short axis their doubles and halves
    /// too.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let multiples = if self.high - self.low < 2.5 { &[1.0, 2.0, 5.0][..] } else { &[1.0] };
        let powers = (self.low.floor() as i32..=self.high as i32)
            .step_by(((self.high - self.low) / 8.0).ceil() as usize);
        let values = powers
            .flat_map(|power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power)));
        let shown = |value: f64| match [(1e9, "G"), (1e6, "M"), (1e3, "k")]
            .into_iter()
            .find(|(scale, _)| value >= *scale)
        {
            Some((scale, suffix)) => format!("{}{suffix}", (value / scale) as f32),
            None => (value as f32).to_string(),
        };
        values
            .filter(|value| (self.low..=self.high).contains(&value.log10()))
            .map(|value| (self.at(value), shown(value)))
            .collect()
    }
}
