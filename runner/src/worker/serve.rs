//! The worker's end of the socket. It answers requests until the runner hangs up.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::device_session::DeviceSession;
use super::loaded_kernel::LoadedKernel;
use super::protocol::{self, AfterVisit, Heartbeat, Reply, Request, encode};
use crate::base::linux;
use crate::base::outcome::{Attempt, Status};
use crate::device::Plugin;

/// The socket is standard input, because kernels can print to the other two streams.
pub fn serve() -> io::Result<()> {
    linux::become_worker()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut server = Server::default();
    while let Ok(request) = protocol::receive(&socket) {
        let answer = server.answer(request, &mut Heartbeat::new(&socket));
        protocol::send(&socket, &Reply::Done(answer))?;
    }
    Ok(())
}

#[derive(Default)]
struct Server {
    kernel: Option<LoadedKernel>,
    session: Option<DeviceSession>,
}

impl Server {
    fn answer(&mut self, request: Request, heartbeat: &mut Heartbeat) -> Attempt<Vec<u8>> {
        Ok(match (request, &mut self.session, &mut self.kernel) {
            (Request::Describe(source), ..) => encode(&Plugin::load(&source)?.describe(&source)),
            (Request::Open(source, identity), session, _) => {
                *session = Some(DeviceSession::open(Plugin::load(&source)?, &identity)?);
                encode(&())
            }
            (Request::Load(plan), Some(session), kernel) => {
                // The last kernel's buffers are freed first, so that both never take room at once.
                *kernel = None;
                encode(&kernel.insert(LoadedKernel::load(session, plan, heartbeat)?).load_times)
            }
            (Request::Change(changes), Some(session), Some(kernel)) => {
                encode(&kernel.change(&session.device, changes, heartbeat)?)
            }
            (Request::Check(launching, outputs), Some(session), Some(kernel)) => {
                encode(&kernel.check(&session.device, launching, &outputs, heartbeat)?)
            }
            (Request::Examine(scrutiny), Some(session), Some(kernel)) => {
                encode(&kernel.examine(&session.device, scrutiny)?)
            }
            (Request::CheckClock, _, Some(kernel)) => encode(&kernel.check_clock()?),
            (Request::Time(sampling), Some(session), Some(kernel)) => {
                encode(&kernel.time(&session.device, sampling, heartbeat)?)
            }
            (Request::Unload(afterwards), Some(session), kernel) => {
                let kernel = kernel.take().filter(|_| afterwards == AfterVisit::KeepBuffers);
                session.kept = kernel.map(|kernel| kernel.buffers).unwrap_or_default();
                encode(&())
            }
            _ => return Err(Status::Error.because("the worker got a request out of turn")),
        })
    }
}
