//! The worker's end of the socket. It answers requests until the runner hangs up.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::device_session::DeviceSession;
use super::loaded_kernel::LoadedKernel;
use super::protocol::{self, Heartbeat, KernelRequest, Reply, Request, encode};
use crate::base::linux;
use crate::base::outcome::{Attempt, Failure, Status};
use crate::device::Plugin;

/// The socket is standard input, because kernels can print to the other two streams.
pub fn serve() -> io::Result<()> {
    linux::follow_parent()?;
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
    kernels: Vec<LoadedKernel>,
    session: Option<DeviceSession>,
}

fn out_of_turn() -> Failure {
    Status::Error.because("the worker got a request out of turn")
}

impl Server {
    fn answer(&mut self, request: Request, heartbeat: &mut Heartbeat) -> Attempt<Vec<u8>> {
        let kernels = &mut self.kernels;
        Ok(match (request, &mut self.session) {
            (Request::Describe(source), _) => encode(&Plugin::load(&source)?.describe(&source)),
            (Request::Open(source, identity), session) => {
                *session = Some(DeviceSession::open(Plugin::load(&source)?, &identity)?);
                encode(&())
            }
            (Request::Build(program), Some(session)) => {
                encode(&session.build(program, heartbeat).map(drop)?)
            }
            (Request::Load(plan), Some(session)) => {
                let kernel = LoadedKernel::load(session, plan, heartbeat)?;
                let answer = encode(&kernel.load_times);
                kernels.push(kernel);
                answer
            }
            (Request::Kernel(slot, request), Some(DeviceSession { device, .. })) => {
                let kernel = kernels.get_mut(slot).ok_or_else(out_of_turn)?;
                match request {
                    KernelRequest::Change(changes) => {
                        encode(&kernel.change(device, changes, heartbeat)?)
                    }
                    KernelRequest::Check(launching, outputs) => {
                        encode(&kernel.check(device, launching, &outputs, heartbeat)?)
                    }
                    KernelRequest::CheckClock => encode(&kernel.check_clock()?),
                    KernelRequest::ReviewClock => encode(&kernel.review_clock()?),
                }
            }
            (Request::Time(turns), Some(session)) => {
                let take = |(slot, sampling): (usize, _)| {
                    let kernel = kernels.get_mut(slot).ok_or_else(out_of_turn)?;
                    kernel.time(&session.device, sampling, heartbeat)
                };
                encode(&turns.into_iter().map(take).collect::<Attempt<Vec<_>>>()?)
            }
            (Request::Examine(scrutiny), Some(session)) => encode(&session.examine(scrutiny)?),
            (Request::Unload, Some(session)) => {
                kernels.clear();
                session.free_buffers();
                encode(&())
            }
            _ => return Err(out_of_turn()),
        })
    }
}
