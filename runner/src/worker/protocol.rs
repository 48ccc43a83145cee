//! What the runner and a worker say to each other over their socket. Arrays go by shared memory.

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::linux::MemoryHandle;
use crate::base::outcome::Failure;
use crate::device::Origin;
use crate::plan::Plan;

/// How often, at most, a worker that is launching says so. More would disturb the timing.
pub const PULSE: Duration = Duration::from_millis(250);

/// Each is answered by a [`Reply::Done`] with the type named here.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives a `Description`.
    Describe(Origin),
    Open(Origin, usize),
    /// Builds, uploads, poisons, and runs `setup`. Gives [`Loaded`].
    Load(Plan),
    /// Poisons the outputs, launches, downloads the outputs into these arrays, and examines the
    /// inputs and guard zones. Gives the seconds of the download.
    Check(Vec<MemoryHandle>),
    /// Gives a `Vec` of [`Sample`].
    Time(Pace),
    Unload(Buffers),
}

/// What becomes of a plan's buffers.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Buffers {
    Free,
    /// The next plan takes over those that it has too, so that a rival's inputs are in place.
    Keep,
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
    /// Loading a driver or moving data, which the spec's `timeout` does not cover.
    Other,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Loaded {
    /// `None` where there is no source.
    pub build_s: Option<f64>,
    pub upload_s: f64,
    pub setup_s: f64,
}

/// How one visit times a kernel.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub warmup: u32,
    pub samples: u32,
    /// Launch sequences in one sample.
    pub repeats: u32,
    pub cold: bool,
}

/// Times of one launch sequence.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub time_s: f64,
    pub wall_s: f64,
    pub throttled: bool,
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
