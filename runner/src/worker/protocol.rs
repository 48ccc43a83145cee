//! What the runner and a worker say to each other over their socket. Arrays go by shared memory.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::linux::MemoryHandle;
use crate::base::outcome::Failure;
use crate::device::{DeviceIdentity, PluginSource};
use crate::plan::{Plan, ProgramPlan};

/// This hidden first argument makes a process a worker.
pub const ARGUMENT: &str = "__worker";

/// A worker that is launching says so at most this often. More would disturb the timing.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

/// Each request is answered by a [`Reply::Done`] that holds the type named here.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The answer is a `Description`.
    Describe(PluginSource),
    Open(PluginSource, DeviceIdentity),
    /// The worker builds a program for a later `Load`.
    Build(ProgramPlan),
    /// The worker builds, uploads, poisons and runs `setup`. The kernel joins those that are loaded,
    /// and shares the inputs and outputs that it has in common with them. The answer is
    /// [`LoadTimes`].
    Load(Plan),
    /// This is for one of the loaded kernels, which go by the order of their loading.
    Kernel(usize, KernelRequest),
    /// The kernels take these turns in order. The answer is a `Vec` of each turn's [`Sample`]s.
    Time(Vec<(usize, SamplingPlan)>),
    /// The answer is a failure if any loaded kernel has written where it must not.
    Examine(Scrutiny),
    /// The worker frees all the loaded kernels.
    Unload,
}

#[derive(Serialize, Deserialize)]
pub enum KernelRequest {
    /// The worker makes these changes in order.
    Change(Vec<Change>),
    /// The worker launches once, and downloads the first outputs into these arrays. The answer is
    /// [`CheckTimes`].
    Check(Launching, Vec<MemoryHandle>),
    /// The answer is a failure if the device's clock disagrees with the host's.
    CheckClock,
    /// The same check is made only if the kernel's samples so far give cause for it.
    ReviewClock,
}

/// A change to the loaded kernel's buffers, which go by their places in its plan.
#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    /// An input gets the values of an array, unless it has them already.
    Values {
        buffer: usize,
        from: MemoryHandle,
    },
    /// An input gets the values of an array, even if it has them already.
    Upload {
        buffer: usize,
        from: MemoryHandle,
    },
    /// Outputs that rivals share get back what they held when this change was first asked for.
    OutputsAsTimed,
    /// One element gets these bytes.
    Element {
        buffer: usize,
        index: usize,
        bytes: Vec<u8>,
    },
    /// Every element gets these bytes.
    Fill {
        buffer: usize,
        bytes: Vec<u8>,
    },
    RunSetup,
}

/// Which of a plugin's two functions makes a launch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Launching {
    Plain,
    AsTimed,
}

/// Where a worker looks for stray writes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scrutiny {
    GuardZones,
    /// Comparing the inputs costs as much as uploading them, so it is not done at every launch.
    GuardZonesAndInputs,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The worker has started on this, which restarts its deadline.
    Began(Phase),
    Done(Result<Vec<u8>, Failure>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Build,
    Launch,
    /// The worker loads a driver or moves data, which the spec's `timeout` does not cover.
    Other,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LoadTimes {
    /// A kernel without source has no build.
    pub build_s: Option<f64>,
    /// An earlier kernel in this worker has made the build.
    pub was_built: bool,
    pub upload_s: f64,
    pub setup_s: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CheckTimes {
    /// This is on the device's clock if the launch was made as timing makes it.
    pub launch_s: f64,
    pub download_s: f64,
}

/// How a kernel is timed in one turn.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SamplingPlan {
    pub warmup: u32,
    pub samples: u32,
    /// One sample spans this many launch sequences.
    pub repeats: u32,
    pub cold: bool,
}

impl SamplingPlan {
    pub const ONCE: Self = Self { warmup: 0, samples: 1, repeats: 1, cold: false };
}

/// Both times are those of one launch sequence.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub time_s: f64,
    pub wall_s: f64,
    pub throttled: bool,
    pub has_launch_gaps: bool,
}

/// Tells the runner what the worker is doing, so that the runner can hold it to a deadline.
pub struct Heartbeat<'a> {
    socket: &'a UnixStream,
    last: (Phase, Instant),
}

impl<'a> Heartbeat<'a> {
    pub fn new(socket: &'a UnixStream) -> Self {
        Self { socket, last: (Phase::Other, Instant::now()) }
    }

    pub fn begin(&mut self, phase: Phase) {
        if phase != self.last.0 || self.last.1.elapsed() >= HEARTBEAT_INTERVAL {
            // If the runner has gone, the next reply will find out.
            let _ = send(self.socket, &Reply::Began(phase));
            self.last = (phase, Instant::now());
        }
    }
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("messages are plain data")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(io::Error::other)
}

pub fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = encode(message);
    socket.write_all(&[&(body.len() as u64).to_le_bytes()[..], &body].concat())
}

pub fn receive<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let (mut length, mut body) = ([0; 8], Vec::new());
    socket.read_exact(&mut length)?;
    // A wild write can garble the length, so nothing is reserved on its word.
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut body)?;
    decode(&body)
}
