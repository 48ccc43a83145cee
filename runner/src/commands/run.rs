//! `benchrun run` and `benchrun check`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::{Exit, finish};
use crate::cases::{self, Filter, Group, Selection};
use crate::machine::{Backend, Machine};
use crate::outcome::Status;
use crate::plugin::Origin;
use crate::report::{Destination, Row, RunFacts};
use crate::spec::{Override, Spec};
use crate::{input, interrupt, run, summary, text};

#[derive(clap::Args)]
pub struct Args {
    /// TOML files that declare the workloads
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<PathBuf>,
    /// The CSV report, or - for standard output [default for `run`: reports/<spec>.csv]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Only these backends, such as cpu,opencl; one that is unavailable is an error
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    backend: Vec<String>,
    /// Only these devices: an id such as opencl:1, or part of a name
    #[arg(short, long, value_name = "PATTERN", value_delimiter = ',')]
    device: Vec<String>,
    /// Only cases that match by report column, such as type=f32,f64 or options.stride=2
    #[arg(long, value_name = "COLUMN=VALUE")]
    only: Vec<Filter>,
    /// Override a spec key in every workload that takes it, such as repetitions=9
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Run the workloads that read such files on these files, globs or folders instead
    #[arg(long, value_name = "PATH", num_args = 1..)]
    file: Vec<PathBuf>,
    /// List the cases and their memory; run nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep what an interrupted run finished
    #[arg(long)]
    resume: bool,
    /// Do not measure the devices' ceilings, and leave the columns about peaks empty
    #[arg(long)]
    no_peaks: bool,
    /// Count a skipped case as a failure
    #[arg(long)]
    strict: bool,
    /// Write each case's inputs, outputs and expected outputs here, as .npy files
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Load another plugin; BENCHRUN_PLUGIN_PATH lists folders of them
    #[arg(long, value_name = "PATH")]
    plugin: Vec<PathBuf>,
    #[arg(skip)]
    sanitize: bool,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    run: Args,
    /// Run OpenCL cases under Oclgrind, and CUDA cases under compute-sanitizer
    #[arg(long)]
    sanitize: bool,
}

/// The cases of one report.
struct Job {
    groups: Vec<Group>,
    destination: Option<Destination>,
}

pub fn main(args: &Args) -> Exit {
    execute(args, true)
}

pub fn check(args: CheckArgs) -> Exit {
    execute(&Args { sanitize: args.sanitize, ..args.run }, false)
}

fn execute(args: &Args, timed: bool) -> Exit {
    let (machine, jobs) = jobs(args, timed)?;
    if args.dry_run {
        return finish(dry_run(&jobs));
    }
    interrupt::listen()?;
    let journal = |job: &Job| {
        let cases = job.groups.iter().map(|group| group.cases.len()).sum();
        job.destination.as_ref().unwrap_or(&Destination::StandardOutput).prepare(cases, args.resume)
    };
    let journals = jobs.iter().map(journal).collect::<anyhow::Result<Vec<_>>>()?;
    if let Some(folder) = &args.dump {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }

    let (mut any_ran, mut any_failed) = (false, false);
    for (job, mut journal) in jobs.iter().zip(journals).take_while(|_| !interrupt::requested()) {
        let (rows, saved) = carry_out(job, &machine, args, timed, &mut journal);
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
                .any(|status| status.failed() || args.strict && status == Status::Skipped);
    }
    Ok(ExitCode::from(if interrupt::requested() {
        interrupt::EXIT_STATUS
    } else {
        u8::from(any_failed || !any_ran)
    }))
}

/// Everything that can be found wrong with the request is found here, before anything runs.
fn jobs(args: &Args, timed: bool) -> anyhow::Result<(Machine, Vec<Job>)> {
    let overrides =
        args.set.iter().map(|text| Override::parse(text)).collect::<Result<Vec<_>, _>>()?;
    let specs = args
        .specs
        .iter()
        .map(|path| Spec::read(path, &overrides))
        .collect::<Result<Vec<_>, _>>()?;
    overrides.iter().try_for_each(Override::check_used)?;
    let files = args
        .file
        .iter()
        .map(|pattern| input::find(Path::new(""), pattern))
        .collect::<Result<Vec<_>, _>>()
        .map_err(anyhow::Error::msg)?
        .concat();
    let is_read = |file: &input::InputFile| {
        specs
            .iter()
            .flat_map(|spec| &spec.blocks)
            .any(|block| block.workload.about().files == Some(file.kind()))
    };
    if let Some(file) =
        files.iter().find(|file| !is_read(file) && (file.named || !files.iter().any(is_read)))
    {
        bail!("no workload in the spec reads files such as {}", file.path.display());
    }

    // A reference kernel may be on a backend that is not chosen.
    let has_reference = specs
        .iter()
        .flat_map(|spec| &spec.blocks)
        .any(|block| block.workload.custom().is_some_and(|custom| custom.reference.is_some()));
    let machine = Machine::discover(
        &args.plugin,
        if has_reference { &[] } else { &args.backend },
        args.sanitize,
    )?;
    check_machine(&machine, args)?;
    let selection = Selection {
        backends: args.backend.clone(),
        devices: args.device.clone(),
        files,
        awkward_sizes: !timed,
    };
    let job = |specs: &[&Spec], destination| {
        anyhow::Ok(Job { groups: cases::expand(specs, &machine, &selection)?, destination })
    };
    let mut jobs = if args.out.is_some() || !timed {
        vec![job(&Vec::from_iter(&specs), args.out.as_deref().map(Destination::named))?]
    } else {
        if let Some(twin) = specs.iter().enumerate().find_map(|(index, spec)| {
            specs[..index].iter().find(|other| other.path.file_stem() == spec.path.file_stem())
        }) {
            bail!(
                "two specs have the name of {}, and so would their reports; run them in turn, or into one report with -o",
                twin.path.display()
            );
        }
        specs
            .iter()
            .map(|spec| job(&[spec], Some(Destination::default_for(&spec.path))))
            .collect::<Result<_, _>>()?
    };
    cases::narrow(&mut jobs.iter_mut().map(|job| &mut job.groups).collect::<Vec<_>>(), &args.only)?;
    jobs.retain(|job| !job.groups.is_empty());
    if jobs.is_empty() {
        text::notice("no case to run: no kernel applies to these workloads, backends and devices");
    }
    Ok((machine, jobs))
}

/// Refuses backends and devices that are asked for and missing, and mentions the other missing ones.
fn check_machine(machine: &Machine, args: &Args) -> anyhow::Result<()> {
    for name in &args.backend {
        match machine.backends.iter().find(|backend| backend.name.eq_ignore_ascii_case(name)) {
            None => bail!(
                "unknown backend `{name}`; {}",
                text::suggestion(name, &machine.backend_names())
            ),
            Some(backend) => {
                _ = backend
                    .devices
                    .as_ref()
                    .map_err(|reason| anyhow::anyhow!("{name} is unavailable: {reason}"))?
            }
        }
    }
    if let Some(pattern) =
        args.device.iter().find(|pattern| !machine.devices().any(|device| device.matches(pattern)))
    {
        let devices =
            machine.devices().map(|device| format!("{} ({})", device.id, device.facts.name));
        bail!("no device matches `{pattern}`; there are {}", text::join(devices, ", "));
    }
    let is_chosen =
        |backend: &&Backend| args.backend.is_empty() || matches!(backend.origin, Origin::File(_));
    for backend in machine.backends.iter().filter(is_chosen) {
        if let Err(reason) = &backend.devices {
            text::notice(text::paragraph(
                &format!("note: going on without {}: {reason}", backend.name),
                0,
            ));
        }
    }
    Ok(())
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
    timed: bool,
    journal: &mut run::Journal,
) -> (Vec<Row>, bool) {
    let set = args.set.iter().flat_map(|setting| ["--set".into(), setting.clone()]);
    let plugins =
        args.plugin.iter().flat_map(|path| ["--plugin".into(), path.display().to_string()]);
    let facts = RunFacts::new(
        journal.stamp.clone(),
        set.chain(plugins).chain(args.sanitize.then(|| "--sanitize".into())).collect(),
        !args.file.is_empty(),
    );

    let records =
        run::run(&job.groups, &run::Options { timed, dump: args.dump.as_deref() }, journal);
    let records: Vec<_> = records.iter().flatten().collect();
    let cases = || {
        job.groups
            .iter()
            .flat_map(|group| group.cases.iter().map(move |case| (&group.problem, case)))
    };
    let peaks = if args.no_peaks || interrupt::requested() {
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
        .try_for_each(|destination| destination.write(&rows, timed.then_some(&records)))
        .and_then(|()| {
            let Some(folder) = &args.dump else { return Ok(()) };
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
        (Err(error), _) if !super::is_closed_pipe(error) => {
            text::notice(format!("error: {error:#}"))
        }
        (Ok(()), Some(path)) => text::notice(format!("wrote {}", path.display())),
        _ => {}
    }
    (rows, saved.err().is_none_or(|error| super::is_closed_pipe(&error)))
}
