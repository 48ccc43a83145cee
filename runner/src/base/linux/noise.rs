//! What else the machine is doing, and which part of it a run may use.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::base::text;

/// Linux counts time in steps of 10 ms, so a shorter span says too little.
const LEAST_TICKS: f64 = 20.0;

/// How the CPUs that a run may use were disturbed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Noise {
    /// Other processes kept this many of them busy, on average.
    pub other_load: f64,
    /// The hypervisor gave this share of their time to other guests.
    pub steal: f64,
}

/// The ticks since the machine started, on the CPUs that this process may use.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct CpuTimes {
    cpus: f64,
    all: f64,
    busy: f64,
    stolen: f64,
    /// These are the ticks of this process, and of the children that it has waited for.
    own: f64,
}

fn allowed_cpus() -> Vec<usize> {
    let Ok(allowed) = rustix::thread::sched_getaffinity(None) else { return Vec::new() };
    (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

/// Lists the CPUs that this process may use, as in `0..3 8..11`. A spreadsheet would take `1-3`
/// for a date.
pub fn cpus_allowed() -> String {
    let cpus = allowed_cpus();
    let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}..{last}"),
        _ => run[0].to_string(),
    });
    text::join(runs, " ")
}

impl CpuTimes {
    pub fn now() -> Option<Self> {
        let [machine, own] = ["/proc/stat", "/proc/self/stat"].map(fs::read_to_string);
        Self::parse(&machine.ok()?, &own.ok()?, &allowed_cpus())
    }

    fn parse(machine: &str, own: &str, cpus: &[usize]) -> Option<Self> {
        // The program's name comes before these fields, in brackets, and may hold anything.
        let own = own.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
        let own = own.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<_>>()?;
        let mut times = Self { own, ..Self::default() };
        for (name, counts) in
            machine.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' '))
        {
            if name.parse().is_ok_and(|cpu| cpus.contains(&cpu)) {
                let counts: Vec<f64> = counts.split_whitespace().flat_map(str::parse).collect();
                let [user, nice, system, idle, waiting, irq, soft_irq, stolen] =
                    *counts.first_chunk()?;
                let busy = user + nice + system + irq + soft_irq;
                times.cpus += 1.0;
                times.all += busy + idle + waiting + stolen;
                times.busy += busy;
                times.stolen += stolen;
            }
        }
        Some(times)
    }

    pub fn since(self, earlier: Self) -> Option<Noise> {
        let (all, busy) = (self.all - earlier.all, self.busy - earlier.busy);
        let others = (busy - (self.own - earlier.own)).max(0.0);
        (all / self.cpus >= LEAST_TICKS).then(|| Noise {
            other_load: others / all * self.cpus,
            steal: (self.stolen - earlier.stolen) / all,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_processes_count_only_on_the_allowed_cpus() {
        let at = |seconds: u32| {
            let [busy, idle, stolen, own] = [70, 20, 10, 20].map(|ticks| ticks * seconds);
            let cpu = |name| format!("cpu{name} {busy} 0 0 {idle} 0 0 0 {stolen} 0 0\n");
            let own = format!("7 (a) b) S 1 1 1 0 -1 0 0 0 0 0 {own} {own} {own} {own} 20 0");
            CpuTimes::parse(&[" ", "0", "1", "2"].map(cpu).concat(), &own, &[0, 2]).unwrap()
        };
        let noise = at(9).since(at(4)).unwrap();
        assert_eq!((noise.other_load, noise.steal), (0.6, 0.1));
        assert!(at(4).since(at(4)).is_none());
    }
}
