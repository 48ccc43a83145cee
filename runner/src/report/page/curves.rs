//! Charts on two log axes: scaling over size, and the roofline.

use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};

use super::plot::{self, LogAxis, Rate, SERIES, WIDTH, label, line, mark};
use crate::base::text;
use crate::report::Row;
use crate::report::compare::Overview;

const HEIGHT: f64 = 280.0;
const LEFT: f64 = 46.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = HEIGHT - 36.0;

type Point<'a> = (f64, f64, &'a Row);

fn axes(
    xs: impl Iterator<Item = f64>,
    ys: impl Iterator<Item = f64>,
    x_name: &str,
    y_name: &str,
) -> (LogAxis, LogAxis, Markup) {
    let (x, y) = (LogAxis::over(xs, LEFT, WIDTH - 12.0), LogAxis::over(ys, BOTTOM, TOP));
    let drawing = html! {
        @for (at, words) in x.ticks() {
            (line([(at, TOP), (at, BOTTOM)], "grid"))
            (label(at, BOTTOM + 14.0, "middle", &words))
        }
        @for (at, words) in y.ticks() {
            (line([(LEFT, at), (WIDTH - 12.0, at)], "grid"))
            (label(LEFT - 6.0, at + 4.0, "end", &words))
        }
        g.note {
            (label((LEFT + WIDTH) / 2.0, HEIGHT - 4.0, "middle", x_name))
            (label(0.0, 11.0, "start", y_name))
        }
    };
    (x, y, drawing)
}

fn tip(&(_, rate, row): &Point) -> String {
    format!("{}: {}", row.case.name(), text::figure(rate))
}

fn curve(points: impl IntoIterator<Item = (f64, f64)>, series: usize) -> Markup {
    line(points, &format!("curve {}", plot::class(series)))
}

pub fn scaling(rows: &[&Row]) -> Vec<Markup> {
    let mut sweeps: IndexMap<String, Vec<&Row>> = IndexMap::new();
    for row in rows.iter().filter(|row| row.checked_time().is_some()) {
        let sizeless = crate::plan::CaseColumns { size: "".into(), ..row.case.clone() };
        sweeps.entry(sizeless.problem_name()).or_default().push(row);
    }
    let chart = |(title, rows): (&String, &Vec<&Row>)| {
        let rate = Rate::suiting(rows.last()?);
        let mut curves: IndexMap<String, Vec<Point>> = IndexMap::new();
        for row in rows {
            if let Some((bytes, value)) =
                row.rates.bytes.zip(rate.at(row, row.time.median_s)).filter(|(bytes, _)| *bytes > 0)
            {
                curves.entry(row.case.rival_name()).or_default().push((bytes as f64, value, row));
            }
        }
        curves.retain(|_, points| points.len() > 1);
        curves.values_mut().for_each(|points| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let mut title = title.clone();
        if curves.len() > SERIES {
            title += &format!(": the {SERIES} of {} rivals that end highest", curves.len());
            curves.sort_by(|_, a, _, b| b[b.len() - 1].1.total_cmp(&a[a.len() - 1].1));
            curves.truncate(SERIES);
        }
        let points = || curves.values().flatten();
        points().next()?;
        let (x, y, frame) = axes(
            points().map(|point| point.0),
            points().map(|point| point.1),
            "bytes moved",
            rate.unit,
        );
        let drawing = html! {
            (frame)
            @for (series, points) in curves.values().enumerate() {
                (curve(points.iter().map(|point| (x.at(point.0), y.at(point.1))), series))
                @for point in points { (mark(x.at(point.0), y.at(point.1), series, &tip(point))) }
            }
        };
        Some(plot::figure(&title, HEIGHT, drawing, &Vec::from_iter(curves.keys().cloned())))
    };
    sweeps.iter().filter_map(chart).collect()
}

/// Draws a roofline for each type, with a roof for each device.
pub fn rooflines(rows: &[&Row], overview: &Overview) -> Vec<Markup> {
    let point = |row: &&'_ Row| {
        let (intensity, rate) =
            (row.rates.flops? as f64 / row.rates.bytes? as f64, row.rates.gflops?);
        let roof = (row.rates.peak_gbytes_per_s?, row.rates.peak_gflops?);
        [intensity, rate, roof.0, roof.1]
            .iter()
            .all(|figure| figure.is_normal() && *figure > 0.0)
            .then_some((intensity, rate, roof))
    };
    let types: IndexSet<&str> = rows.iter().map(|row| &*row.case.element).collect();
    let chart = |element: &str| {
        let (mut points, mut roofs): (Vec<Point>, IndexMap<usize, (f64, f64)>) = Default::default();
        for row in
            rows.iter().filter(|row| &*row.case.element == element && row.checked_time().is_some())
        {
            if let Some((intensity, rate, roof)) = point(row) {
                points.push((intensity, rate, row));
                roofs.insert(plot::series_of(row, overview), roof);
            }
        }
        points.first()?;
        let xs = points
            .iter()
            .map(|point| point.0)
            .chain(roofs.values().map(|(bandwidth, peak)| 2.0 * peak / bandwidth));
        let leftmost = LogAxis::over(xs.clone(), 0.0, 1.0).ends()[0];
        let ys = points
            .iter()
            .map(|point| point.1)
            .chain(roofs.values().flat_map(|&(bandwidth, peak)| [bandwidth * leftmost, peak]));
        let (x, y, frame) = axes(xs, ys, "operations a byte", "GFLOP/s");
        let drawing = html! {
            (frame)
            @for (&series, &(bandwidth, peak)) in &roofs {
                @let corners = [leftmost, peak / bandwidth, x.ends()[1]];
                @let height = |intensity: f64| y.at(peak.min(bandwidth * intensity));
                (curve(corners.map(|intensity| (x.at(intensity), height(intensity))), series))
            }
            g.faint { @for point in &points {
                @let series = plot::series_of(point.2, overview);
                (mark(x.at(point.0), y.at(point.1), series, &tip(point)))
            } }
        };
        Some(plot::figure(
            element,
            HEIGHT,
            drawing,
            &Vec::from_iter(overview.devices.iter().map(|device| device.to_string())),
        ))
    };
    types.into_iter().filter_map(chart).collect()
}
