//! Every validator accepts the right answer and rejects the usual wrong ones.

use super::{validate, *};
use crate::data::{Array, Poison, with_native};
use crate::spec::Tolerance;

/// The expected values in the output's own type and length, and how many of them are judged.
fn right_answer(output: &Output) -> (Array, usize) {
    let expected = validate::expected(output, &Array::zeros(output.element, output.len()))
        .unwrap()
        .converted(output.element);
    let padded = with_native!(output.element, T => Array::build(output.len(), |all: &mut [T]| {
        all[..expected.len()].copy_from_slice(expected.slice());
    }));
    (padded, expected.len())
}

fn wrong_answers(output: &Output) -> Vec<(&'static str, Array)> {
    let (element, len) = (output.element, output.len());
    let changed_at = |index: usize| {
        let mut answer = right_answer(output).0;
        let value = answer.get(index);
        answer.set(
            index,
            if element.is_float() {
                value + 0.01 * value.abs().max(1.0)
            } else {
                7.0 - value.signum()
            },
        );
        answer
    };
    let poison = element.poison(Poison::Output).repeat(len);
    let untouched = with_native!(element, T => Array::build(len, |all: &mut [T]| {
        bytemuck::cast_slice_mut(all).copy_from_slice(&poison);
    }));
    let mut answers = vec![
        ("all zeros", Array::zeros(element, len)),
        ("untouched", untouched),
        ("a wrong first element", changed_at(0)),
        ("a wrong last element", changed_at(right_answer(output).1 - 1)),
        ("too short", Array::zeros(element, len - 1)),
    ];
    answers.extend(element.is_float().then(|| ("NaN", Array::from_fn(element, len, |_| f64::NAN))));
    answers
}

#[test]
fn only_the_right_answer_passes() {
    for (workload, element) in ALL.iter().flat_map(|workload| {
        workload.about().types.iter().map(move |element| (*workload, *element))
    }) {
        let (problem, name) =
            (Problem { element, ..Problem::example(workload) }, workload.about().name);
        let timed = workload.instance(&problem).unwrap();
        let right = |instance: &Instance| {
            instance.outputs.iter().map(|output| right_answer(output).0).collect::<Vec<_>>()
        };
        let failure = |instance: &Instance, got: &[Array]| {
            validate::judge(&instance.outputs, got, Tolerance::DERIVED)
                .failure
                .map(|failure| failure.message)
        };
        assert_eq!(failure(&timed, &right(&timed)), None, "{name} {element}");
        for (index, output) in timed.outputs.iter().enumerate() {
            for (fault, answer) in wrong_answers(output) {
                let mut got = right(&timed);
                got[index] = answer;
                assert!(
                    failure(&timed, &got).is_some(),
                    "{name} {element} accepts {fault} in {}",
                    output.name
                );
            }
        }
        for probe in workload.probes(&problem, &timed) {
            let instance = (probe.make)();
            assert_eq!(
                failure(&instance, &right(&instance)),
                None,
                "{name} {element}: {}",
                probe.name
            );
            assert_eq!(
                instance.operands.scalars, timed.operands.scalars,
                "{name}: a probe must keep the launch shape"
            );
        }
    }
}

#[test]
fn the_manual_lists_every_workload_as_it_is() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/workloads.md")).unwrap();
    let rows: Vec<_> = manual
        .lines()
        .filter(|line| line.starts_with("| `") && line.matches(" | ").count() == 4)
        .collect();
    assert_eq!(rows.len(), ALL.len());
    for about in ALL.iter().map(|workload| workload.about()) {
        let row = rows
            .iter()
            .find(|row| row.starts_with(&format!("| `{}`", about.name)))
            .expect(about.name);
        assert!(
            row.contains(&format!("| {} |", crate::base::text::join(about.types, " "))),
            "{row}"
        );
        assert!(about.aliases.iter().all(|alias| row.contains(&format!("`{alias}`"))), "{row}");
        for name in about
            .options
            .iter()
            .map(|option| option.name)
            .chain(about.generators.iter().map(|generator| generator.name))
            .chain(about.formats.iter().copied())
        {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
