//! Canny's edge detector, with one threshold and no hysteresis.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::{About, Bound, Expect, Instance, Output, Problem, Workload, images};
use crate::data::Array;
use crate::input::FileKind;
use crate::outcome::Attempt;

pub struct Canny;

static ABOUT: About = About {
    name: "canny",
    definition: "1 on the edges of image x and 0 elsewhere, by one threshold and no hysteresis",
    generators: &[images::DISCS],
    files: Some(FileKind::Image),
    check: "Every pixel holds a value that an error of 64u in the gradient's magnitude allows",
    takes_tolerance: false,
    ..About::USUAL
};

const THRESHOLD: f64 = 0.1;

/// A nominal count.
const FLOPS_PER_PIXEL: usize = 60;

impl Workload for Canny {
    fn about(&self) -> &About {
        &ABOUT
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        2.0 * problem.dense_bytes()
    }

    fn host_bytes(&self, problem: &Problem) -> f64 {
        // The reference holds four images in f64.
        8.0 * self.operand_bytes(problem)
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let x = problem.shaped(images::pixels(problem)?);
        let (n, gradient) =
            (x.array.len(), Gradient::of(&x.array, problem.side(0), problem.side(1)));
        let slack = 64.0 * problem.element.roundoff();
        let allowed: Vec<[bool; 2]> =
            (0..n).into_par_iter().map(|at| gradient.allowed(at, slack)).collect();

        let share = |values: [bool; 2]| {
            100.0 * allowed.iter().filter(|allowed| **allowed == values).count() as f64 / n as f64
        };
        let (undecided, edges) = (share([true, true]), share([false, true]));
        let is_awkward = problem.generator().is_some()
            && images::DISCS.shapes.awkward.contains(&&problem.shape[..]);
        let warning = (!is_awkward && (undecided > 1.0 || edges < 0.1))
            .then(|| format!("the image is a poor test: {undecided:.2}% of its pixels allow either value, and {edges:.2}% are certain edges"));

        let bound = Box::new(move |at: usize, got: &Array| {
            let [may_be_zero, may_be_one] = allowed[at];
            Bound::exact(f64::from(u8::from(may_be_one && (!may_be_zero || got.get(at) == 1.0))))
        });
        let z = Output::new(
            "z",
            problem.element,
            &x.shape,
            Expect::Near { rule: "0 or 1 as 64*u allows", bound, solution: None },
        );
        Ok(Instance {
            warning,
            ..Instance::new(problem.grid().input("x", x), [z], Some(FLOPS_PER_PIXEL * n), n)
        })
    }
}

struct Gradient {
    rows: usize,
    cols: usize,
    /// Down and across.
    components: [Vec<f64>; 2],
    magnitudes: Vec<f64>,
}

impl Gradient {
    fn of(x: &Array, rows: usize, cols: usize) -> Self {
        let taps = |weight: fn(f64) -> f64| {
            [-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0].map(|p: f64| weight(p) * (-p * p / 2.0).exp())
        };
        let (smoothing, derivative) = (taps(|_| 5.0 / (4.0 * PI)), taps(|p| -2.0 / PI * p));
        // Outside the image is zero at every stage, so a bright border makes edges.
        let filtered = |image: &[f64], taps: [f64; 7], is_across: bool| -> Vec<f64> {
            let pixel = |at: usize| {
                let (place, side, stride) =
                    if is_across { (at % cols, cols, 1) } else { (at / cols, rows, cols) };
                let inside = (0..7).filter(|tap| (3..side + 3).contains(&(place + tap)));
                inside.map(|tap| taps[tap] * image[at + tap * stride - 3 * stride]).sum()
            };
            (0..image.len()).into_par_iter().map(pixel).collect()
        };
        let smooth = filtered(
            &filtered(x.converted(crate::data::Element::F64).slice(), smoothing, true),
            smoothing,
            false,
        );
        let components = [false, true].map(|is_across| filtered(&smooth, derivative, is_across));
        let magnitudes = (&components[0], &components[1])
            .into_par_iter()
            .map(|(down, across)| (down * down + across * across).sqrt())
            .collect();
        Self { rows, cols, components, magnitudes }
    }

    /// Whether the pixel may be 0, and whether it may be 1, if magnitudes are off by up to `slack`.
    /// A quota of wrong pixels would be simpler, and would hide faults at the border.
    fn allowed(&self, at: usize, slack: f64) -> [bool; 2] {
        let magnitude = self.magnitudes[at];
        if magnitude < THRESHOLD - slack {
            return [true, false];
        }
        let [downs, acrosses] = self.components.each_ref().map(|component| {
            let margin = component[at].abs() / (2.0 * (PI / 8.0).sin()) - magnitude / 2.0;
            [
                (margin <= 2.0 * slack).then_some(0),
                (margin >= -2.0 * slack).then_some(component[at].signum() as isize),
            ]
        });
        let moved = |place: usize, step: isize, side: usize| {
            place.saturating_add_signed(step).min(side - 1)
        };
        let [mut may_be_zero, mut may_be_one] = [magnitude < THRESHOLD + slack, false];
        for (down, across) in downs
            .into_iter()
            .flatten()
            .flat_map(|down| acrosses.into_iter().flatten().map(move |across| (down, across)))
        {
            let neighbours = [1, -1].map(|way| {
                moved(at / self.cols, way * down, self.rows) * self.cols
                    + moved(at % self.cols, way * across, self.cols)
            });
            may_be_one |=
                neighbours.iter().all(|&other| self.magnitudes[other] <= magnitude + 2.0 * slack);
            may_be_zero |= neighbours
                .iter()
                .any(|&other| other != at && self.magnitudes[other] > magnitude - 2.0 * slack);
        }
        [may_be_zero, may_be_one]
    }
}
