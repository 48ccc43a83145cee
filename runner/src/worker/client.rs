//! The runner's end of a worker: starting it, waiting with deadlines, and explaining its death.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::protocol::{self, Buffers, Loaded, PULSE, Pace, Phase, Reply, Request, Sample};
use super::sanitizer::Sanitizer;
use crate::base::outcome::{Attempt, Failure, Status};
use crate::base::{interrupt, linux, text};
use crate::data::Array;
use crate::device::{Description, Device, Origin};
use crate::plan::Plan;

/// The least time allowed for what the spec's `timeout` does not cover.
const PATIENCE: Duration = Duration::from_secs(120);

/// What a kernel prints past this is lost, and takes no memory.
const MAX_LOG_BYTES: u64 = 1 << 20;

pub struct Worker {
    child: Child,
    socket: UnixStream,
    /// Its standard output and error.
    log: File,
    /// For one build or one launch sequence.
    pub timeout: Duration,
}

impl Worker {
    fn start(sanitizer: Option<&Sanitizer>) -> Attempt<Self> {
        let start = || -> io::Result<Self> {
            let ((socket, theirs), log) =
                (UnixStream::pair()?, linux::bounded_file(MAX_LOG_BYTES)?);
            socket.set_read_timeout(Some(PULSE))?;
            let mut command =
                sanitizer.map_or_else(|| Command::new(linux::own_program()), Sanitizer::command);
            if !matches!(sanitizer, Some(Sanitizer::Compute(..))) {
                // What `ps` shows, in place of a path under /proc.
                command.arg0("benchrun");
            }
            // In a group of its own, it does not get the terminal's Ctrl-C.
            command.arg(super::ARGUMENT).process_group(0);
            command.stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log.try_clone()?);
            Ok(Self { child: command.spawn()?, socket, log, timeout: PATIENCE })
        };
        start().map_err(|error| Status::Error.because(format!("cannot start a worker: {error}")))
    }

    pub fn describe(origin: &Origin, sanitizer: Option<&Sanitizer>) -> Attempt<Description> {
        Self::start(sanitizer)?.ask(&Request::Describe(origin.clone()))
    }

    pub fn open(device: &Device, sanitizer: Option<&Sanitizer>) -> Attempt<Self> {
        let mut worker = Self::start(sanitizer)?;
        worker.ask(&Request::Open(device.origin.clone(), device.index)).map(|()| worker)
    }

    pub fn load(&mut self, plan: Plan) -> Attempt<Loaded> {
        self.ask(&Request::Load(plan))
    }

    /// Makes a checked run into `outputs`, and returns the seconds of their download.
    pub fn check(&mut self, outputs: &[Array]) -> Attempt<f64> {
        self.ask(&Request::Check(outputs.iter().map(Array::handle).collect()))
    }

    pub fn time(&mut self, pace: Pace) -> Attempt<Vec<Sample>> {
        self.ask(&Request::Time(pace))
    }

    pub fn unload(&mut self, buffers: Buffers) -> Attempt<()> {
        self.ask(&Request::Unload(buffers))
    }

    /// What the worker has printed since this was last called.
    pub fn take_log(&mut self) -> String {
        let log = self.log();
        // The position is shared with the worker, which then writes from the start again.
        let _ = self.log.rewind();
        log
    }

    fn log(&mut self) -> String {
        let mut bytes = vec![0; self.log.stream_position().unwrap_or(0) as usize];
        self.log
            .read_exact_at(&mut bytes, 0)
            .map_or(String::new(), |()| String::from_utf8_lossy(&bytes).into_owned())
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Attempt<T> {
        let mut phase = Phase::Other;
        let mut exchange = || {
            protocol::send(&self.socket, request)?;
            loop {
                let allowed = if phase == Phase::Other {
                    self.timeout.max(PATIENCE)
                } else {
                    self.timeout + PULSE
                };
                match protocol::receive(Waiting {
                    socket: &self.socket,
                    deadline: Instant::now() + allowed,
                })? {
                    Reply::Began(next) => phase = next,
                    Reply::Done(Ok(answer)) => return protocol::decode(&answer).map(Ok),
                    Reply::Done(Err(failure)) => return Ok(Err(failure)),
                }
            }
        };
        exchange().unwrap_or_else(|error: io::Error| Err(self.explain(&error, phase)))
    }

    fn explain(&mut self, error: &io::Error, phase: Phase) -> Failure {
        if interrupt::requested() {
            return interrupt::failure();
        }
        let doing = match phase {
            Phase::Build => "the build",
            Phase::Launch => "a launch sequence",
            Phase::Other => "a call to the driver",
        };
        if error.kind() == ErrorKind::TimedOut {
            let limit =
                if phase == Phase::Other { self.timeout.max(PATIENCE) } else { self.timeout };
            let limit = humantime::format_duration(limit);
            return Status::Timeout.because(format!(
                "{doing} did not end within {limit}; if it is only slow, raise `timeout`"
            ));
        }
        // A process that is already dying keeps its own cause of death.
        linux::kill_group(&self.child);
        let end =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let log = self.log();
        let last_words = log
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| format!(": {line:.300}"))
            .unwrap_or_default();
        Status::Crashed
            .because(text::printable(&format!("the worker died in {doing} ({end}){last_words}")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            linux::kill_group(&self.child);
            let _ = self.child.wait();
        }
    }
}

/// Reads from a worker until its deadline passes or the run is interrupted.
struct Waiting<'a> {
    socket: &'a UnixStream,
    deadline: Instant,
}

impl Read for Waiting<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while !interrupt::requested() {
            match self.socket.read(into) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock && Instant::now() < self.deadline => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                result => return result,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}
