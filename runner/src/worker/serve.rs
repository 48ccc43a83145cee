//! The worker's end: answers requests until the runner hangs up.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use super::protocol::{self, Buffers, PULSE, Phase, Reply, Request, encode};
use super::stage::{Bench, Stage};
use crate::base::linux;
use crate::base::outcome::{Attempt, Status};
use crate::device::{OpenDevice, Plugin};

/// Tells the runner what the worker is doing, so that it can hold it to a deadline.
pub struct Pulse<'a> {
    socket: &'a UnixStream,
    last: (Phase, Instant),
}

impl Pulse<'_> {
    pub fn begin(&mut self, phase: Phase) {
        if phase != self.last.0 || self.last.1.elapsed() >= PULSE {
            // If the runner has gone, the next reply will find out.
            let _ = protocol::send(self.socket, &Reply::Began(phase));
            self.last = (phase, Instant::now());
        }
    }
}

/// The socket is standard input, as kernels can print to the other two.
pub fn serve() -> io::Result<()> {
    linux::become_worker()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut bench, mut stage) = (None, None);
    while let Ok(request) = protocol::receive(&socket) {
        let mut pulse = Pulse { socket: &socket, last: (Phase::Other, Instant::now()) };
        protocol::send(&socket, &Reply::Done(answer(request, &mut bench, &mut stage, &mut pulse)))?;
    }
    Ok(())
}

fn answer(
    request: Request,
    bench: &mut Option<Bench>,
    stage: &mut Option<Stage>,
    pulse: &mut Pulse,
) -> Attempt<Vec<u8>> {
    match (request, bench.as_mut(), stage.as_mut()) {
        (Request::Describe(origin), ..) => Ok(encode(&Plugin::load(&origin)?.describe(&origin))),
        (Request::Open(origin, index), ..) => {
            *bench = Some(Bench {
                device: OpenDevice::open(Plugin::load(&origin)?, index)?,
                programs: HashMap::new(),
                kept: Vec::new(),
            });
            Ok(encode(&()))
        }
        (Request::Load(plan), Some(bench), _) => {
            *stage = None;
            Ok(encode(&stage.insert(Stage::load(bench, plan, pulse)?).loaded))
        }
        (Request::Check(outputs), Some(bench), Some(stage)) => {
            Ok(encode(&stage.check(&bench.device, &outputs, pulse)?))
        }
        (Request::Time(pace), Some(bench), Some(stage)) => {
            Ok(encode(&stage.time(&bench.device, pace, pulse)?))
        }
        (Request::Unload(buffers), Some(bench), _) => {
            let stage = stage.take().filter(|_| buffers == Buffers::Keep);
            bench.kept = stage.map(Stage::into_buffers).unwrap_or_default();
            Ok(encode(&()))
        }
        _ => Err(Status::Error.because("the worker got a request out of turn")),
    }
}
