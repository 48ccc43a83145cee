//! `benchrun run` and `benchrun check`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::exit::{Exit, finish};
use super::request::{Job, Mode, Request};
use crate::base::outcome::Status;
use crate::base::{interrupt, text};
use crate::device::Machine;
use crate::plan::{Shard, Split};
use crate::report::{Destination, Row, RunFacts, samples, summary};
use crate::run;

#[derive(clap::Args)]
pub struct Args {
    /// The CSV report, or - for standard output [default for `run`: reports/<spec>.csv]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    request: Request,
    /// List the cases and their memory; run nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep what an interrupted run finished
    #[arg(long)]
    resume: bool,
    /// Only part I of N, counted from 1; the default report is then <spec>.I-of-N.csv
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    run: Args,
    /// Run OpenCL cases under Oclgrind, and CUDA cases under compute-sanitizer
    #[arg(long)]
    sanitize: bool,
}

pub fn main(args: &Args) -> Exit {
    execute(args, Mode::Time)
}

pub fn check(args: &CheckArgs) -> Exit {
    execute(&args.run, if args.sanitize { Mode::Sanitize } else { Mode::Check })
}

fn execute(args: &Args, mode: Mode) -> Exit {
    let (machine, jobs) = args.request.jobs(mode, args.out.as_deref(), args.shard)?;
    if args.dry_run {
        return finish(dry_run(&jobs));
    }
    interrupt::listen()?;
    let journal = |job: &Job| {
        job.destination
            .as_ref()
            .unwrap_or(&Destination::StandardOutput)
            .prepare(job.cases(), args.resume)
    };
    let journals = jobs.iter().map(journal).collect::<anyhow::Result<Vec<_>>>()?;
    if let Some(folder) = &args.request.dump {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }

    // There can be more shards than problems.
    let is_empty_shard = !jobs.is_empty() && jobs.iter().all(|job| job.groups.is_empty());
    let (mut any_ran, mut any_failed) = (is_empty_shard, false);
    for (job, mut journal) in jobs.iter().zip(journals).take_while(|_| !interrupt::requested()) {
        let (rows, saved) = carry_out(job, &machine, args, mode, &mut journal);
        if saved && !interrupt::requested() {
            journal.finish();
        } else if let Some(Destination::File { .. }) = job.destination {
            text::notice("to go on from here, add --resume to the same command");
        }
        any_ran |= rows.iter().any(|row| row.outcome.status.ran());
        any_failed |= !saved
            || rows
                .iter()
                .map(|row| row.outcome.status)
                .any(|status| status.failed() || args.request.strict && status == Status::Skipped);
    }
    Ok(ExitCode::from(if interrupt::requested() {
        interrupt::EXIT_STATUS
    } else {
        u8::from(any_failed || !any_ran)
    }))
}

fn dry_run(jobs: &[Job]) -> String {
    let rows = jobs.iter().flat_map(|job| &job.groups).flat_map(|group| {
        let memory = text::bytes(group.problem.operand_bytes() as u64);
        group.cases.iter().map(move |case| {
            let (memory, skip) = match &case.rival {
                Ok(_) => (memory.clone(), String::new()),
                Err(failure) => (String::new(), failure.status.to_string()),
            };
            vec![case.columns.problem_name(), case.columns.rival_name(), memory, skip]
        })
    });
    let rows: Vec<_> = rows.collect();
    let total = text::count(rows.len(), "case");
    format!(
        "{}\n\n{total}; memory is that of the operands, before a format's padding",
        text::table(&["problem", "rival", ">memory", "status"], rows)
    )
}

/// Returns the rows, and whether they were saved.
fn carry_out(
    job: &Job,
    machine: &Machine,
    args: &Args,
    mode: Mode,
    journal: &mut run::Journal,
) -> (Vec<Row>, bool) {
    let timed = mode == Mode::Time;
    let set = args.request.set.iter().flat_map(|setting| ["--set".into(), setting.clone()]);
    let plugins =
        args.request.plugin.iter().flat_map(|path| ["--plugin".into(), path.display().to_string()]);
    let facts = RunFacts::new(
        journal.stamp.clone(),
        set.chain(plugins).chain((mode == Mode::Sanitize).then(|| "--sanitize".into())).collect(),
        !args.request.file.is_empty(),
        args.shard.zip(job.split.clone().map(|split| Split { cases: job.cases(), ..split })),
    );

    let records =
        run::run(&job.groups, &run::Options { timed, dump: args.request.dump.as_deref() }, journal);
    let records: Vec<_> = records.iter().flatten().collect();
    let cases = || {
        job.groups
            .iter()
            .flat_map(|group| group.cases.iter().map(move |case| (&group.problem, case)))
    };
    let peaks = if args.request.no_peaks || interrupt::requested() {
        Default::default()
    } else {
        run::peaks::measure(cases().zip(records.iter().copied()), &machine.tables)
    };
    let rows: Vec<_> = cases()
        .zip(&records)
        .map(|((problem, case), record)| facts.row(problem, case, record, &peaks))
        .collect();

    let saved = job
        .destination
        .iter()
        .try_for_each(|destination| {
            destination.write(&rows, timed.then_some(&|into| samples::write(into, &rows, &records)))
        })
        .and_then(|()| {
            let Some(folder) = &args.request.dump else { return Ok(()) };
            cases()
                .zip(&rows)
                .try_for_each(|((_, case), row)| run::write_case(folder, case, &row.json()))
        });
    // The report matters more than its summary, so a closed pipe here is no failure.
    match job.destination {
        Some(Destination::StandardOutput) => text::notice(summary::of(&rows)),
        _ => _ = writeln!(std::io::stdout(), "{}", summary::of(&rows)),
    }
    match (&saved, job.destination.as_ref().and_then(Destination::path)) {
        (Err(error), _) if !super::exit::is_closed_pipe(error) => {
            text::notice(format!("error: {error:#}"))
        }
        (Ok(()), Some(path)) => text::notice(format!("wrote {}", path.display())),
        _ => {}
    }
    (rows, saved.err().is_none_or(|error| super::exit::is_closed_pipe(&error)))
}
