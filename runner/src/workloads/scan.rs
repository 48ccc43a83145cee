//! Prefix sums, plain and segmented.

use super::bounds::{Terms, exact_term_limit};
use super::shapes::UNIFORM;
use super::{About, Expect, Instance, Operands, Output, Probe, Problem, Workload};
use crate::data::{Array, Element, Native, Sum, with_native};
use crate::outcome::Attempt;

pub struct Scan {
    about: About,
    /// Then it is also exclusive.
    is_segmented: bool,
}

const CHECK: &str =
    "Each output within min(k+1,16)*u*S over its own k terms; exact on small integers";

pub static SCAN_SUM: Scan = Scan {
    about: About {
        name: "scan-sum",
        definition: "The inclusive prefix sum of x; u32 wraps",
        types: &[Element::F32, Element::F64, Element::U32],
        generators: &[UNIFORM],
        check: CHECK,
        ..About::USUAL
    },
    is_segmented: false,
};

pub static SCAN_SEG_SUM: Scan = Scan {
    about: About {
        name: "scan-seg-sum",
        aliases: &["scanseg-sum"],
        definition: "The exclusive prefix sum of each segment of x",
        generators: &[UNIFORM],
        check: CHECK,
        ..About::USUAL
    },
    is_segmented: true,
};

impl Workload for Scan {
    fn about(&self) -> &About {
        &self.about
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        2.0 * problem.dense_bytes()
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        if self.is_segmented {
            problem.fit_32_bits()?;
        }
        let (n, element, offsets) = (problem.side(0), problem.element, self.offsets(problem));
        let x = problem.uniform("x", n);
        if element == Element::U32 {
            let mut sum = 0u32;
            let sums = Array::build(n, |sums: &mut [u32]| {
                for (slot, term) in sums.iter_mut().zip(x.slice::<u32>()) {
                    sum = sum.wrapping_add(*term);
                    *slot = sum;
                }
            });
            return Ok(self.judged(x, &offsets, Expect::Equal(sums)));
        }
        // The magnitudes are stored narrow, as this list is several times the size of the input.
        let mut prefixes = Vec::with_capacity(n);
        self.each_prefix(&x, &offsets, |_, sum, k| {
            prefixes.push((sum.value(), sum.magnitude as f32, k.min(u32::MAX as usize) as u32))
        });
        let expect = Expect::near(Terms::RandomSigns.rule(), move |i| {
            let (value, magnitude, k) = prefixes[i];
            Terms::RandomSigns.bound(Sum::of(value, magnitude.into()), k as usize, element)
        });
        Ok(self.judged(x, &offsets, expect))
    }

    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        let probe = Probe::new("the exact probe", move || {
            let (n, offsets) = (problem.side(0), self.offsets(problem));
            let longest = offsets.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
            let x = problem.integers("exact x", n, exact_term_limit(longest));
            let sums = with_native!(problem.element, T => Array::build(n, |sums: &mut [T]| {
                self.each_prefix(&x, &offsets, |i, sum, _| sums[i] = T::from_f64(sum.value()));
            }));
            self.judged(x, &offsets, Expect::Equal(sums))
        });
        if problem.element.is_float() { vec![probe] } else { Vec::new() }
    }
}

impl Scan {
    /// Segment lengths are uniform up to the root of n. Empty segments come first, last and twice in
    /// a row, and one segment is longer than any work-group.
    fn offsets(&self, problem: &Problem) -> Vec<usize> {
        let n = problem.side(0);
        if !self.is_segmented {
            return vec![0, n];
        }
        let (mut random, longest_drawn) =
            (problem.stream("segments").part(0), (n as f64).sqrt().round() as usize);
        let mut lengths = vec![0, 0, (n / 2).min(10_000.max(n / 16))];
        let mut left = n - lengths[2];
        while left > 0 {
            lengths.push(random.below(longest_drawn + 1).min(left));
            left -= lengths[lengths.len() - 1];
        }
        // The first three go to a random place together.
        let turn = random.below(lengths.len() - 2);
        lengths.rotate_right(turn);
        let ends = lengths.into_iter().scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        [0, 0].into_iter().chain(ends).chain([n]).collect()
    }

    /// Calls `found` with each output's index, sum and number of terms, in order.
    fn each_prefix(&self, x: &Array, offsets: &[usize], mut found: impl FnMut(usize, Sum, usize)) {
        for segment in offsets.windows(2) {
            let mut sum = Sum::default();
            for (before, i) in (segment[0]..segment[1]).enumerate() {
                let exclusive = sum;
                sum.add(x.get(i));
                if self.is_segmented {
                    found(i, exclusive, before)
                } else {
                    found(i, sum, before + 1)
                }
            }
        }
    }

    fn judged(&self, x: Array, offsets: &[usize], expect: Expect) -> Instance {
        let (n, z) = (x.len(), Output::new("z", x.element(), &[x.len()], expect));
        let mut operands = Operands::default().count("n", n).input("x", x);
        if self.is_segmented {
            let stored = Array::from_fn(Element::U32, offsets.len(), |at| offsets[at] as f64);
            operands =
                operands.count("segments", offsets.len() - 1).input("segment_offsets", stored);
        }
        let mut instance = Instance::new(operands, [z], Some(n), n);
        // The lengths are what a kernel must read, and there is one offset more than that.
        instance.work.bytes -= 4 * u64::from(self.is_segmented);
        instance
    }
}
