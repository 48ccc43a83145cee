//! These tests cover the solve by levels, in which threads use rows that other threads have solved.

use benchrun_api::{Device, Kernel, Launch, Result};

use super::{buffer, download, upload};
use crate::Cpu;
use crate::element::Float;
use crate::simd::Simd;

/// A system holds L - I in level order. x has small integers, so that every sum is exact in any
/// order.
struct System {
    level_offsets: Vec<u32>,
    rows: Vec<u32>,
    offsets: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<i32>,
    b: Vec<i32>,
    x: Vec<i32>,
}

impl System {
    /// Past the first level, a row has 1 to 19 entries from all over the level before its own.
    fn new(widths: &[usize]) -> Self {
        let count: usize = widths.iter().sum();
        let rows: Vec<u32> = (0..count as u32).rev().collect();
        let x: Vec<i32> = (0..count as i32).map(|row| row % 11 - 5).collect();
        let (mut level_offsets, mut offsets) = (vec![0], vec![0]);
        let (mut columns, mut values, mut b) = (Vec::new(), Vec::new(), x.clone());
        let mut before = 0..0;
        for width in widths {
            let level = before.end..before.end + width;
            for position in level.clone() {
                for slot in (0..=position % 19).filter(|_| !before.is_empty()) {
                    let column = rows[before.start + (position * 31 + slot * 977) % before.len()];
                    let value = slot as i32 % 3 + 1;
                    b[rows[position] as usize] += value * x[column as usize];
                    columns.push(column);
                    values.push(value);
                }
                offsets.push(columns.len() as u32);
            }
            level_offsets.push(level.end as u32);
            before = level;
        }
        Self { level_offsets, rows, offsets, columns, values, b, x }
    }

    fn is_solved<T: Float>(&self, cpu: &Cpu, threads: usize) -> Result<bool> {
        let floats = |integers: &[i32]| -> Vec<T> {
            integers.iter().map(|integer| T::from(*integer).unwrap()).collect()
        };
        let x = upload(cpu, &vec![T::nan(); self.x.len()]);
        let indices = [&self.level_offsets, &self.rows, &self.offsets, &self.columns];
        let mut args = Vec::from(indices.map(|indices| buffer(&upload(cpu, indices))));
        args.extend([&self.values, &self.b].map(|values| buffer(&upload(cpu, &floats(values)))));
        args.push(buffer(&x));
        // The solve runs only once, because a second run would find the first one's x and hide a
        // row that was solved too early.
        let (entry, groups) = ("sptrsv_levels".to_owned(), [1; 3]);
        let launch =
            Launch { program: None, entry, args, groups, group_size: groups, local_bytes: 0 };
        cpu.prepare(&[launch], Some(threads))?.time(1)?;
        Ok(download::<T>(cpu, &x) == floats(&self.x))
    }
}

#[test]
fn wide_levels_and_runs_of_narrow_ones_are_solved_by_any_number_of_threads() {
    let chain = [1; 150];
    let mixed = [&[5000, 3000][..], &chain, &[4000, 7, 2500, 2500], &chain].concat();
    for widths in [&mixed[..], &mixed[2..156], &chain] {
        let system = System::new(widths);
        for cpu in Simd::all().map(Cpu::new) {
            for threads in [1, 2, 3, 16] {
                assert!(system.is_solved::<f32>(&cpu, threads).unwrap(), "{threads} threads");
                assert!(system.is_solved::<f64>(&cpu, threads).unwrap(), "{threads} threads");
            }
        }
    }
}

#[test]
fn a_stray_column_fails_the_launch_and_leaves_no_thread_waiting() {
    let mut system = System::new(&[5000; 4]);
    system.columns[100] = 20_000;
    let solve = || system.is_solved::<f32>(&Cpu::new(Simd::PORTABLE), 3);
    assert!(!matches!(std::panic::catch_unwind(solve), Ok(Ok(_))));
}
