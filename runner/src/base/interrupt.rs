//! Ctrl-C, SIGTERM and SIGHUP: the first asks the run to stop and report, and a second ends it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::linux;
use super::outcome::{Failure, Status};

pub const EXIT_STATUS: u8 = 130;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn listen() -> std::io::Result<()> {
    // Schedulers and `timeout` can send SIGTERM twice, so only Ctrl-C insists.
    signal_hook::flag::register_conditional_shutdown(
        SIGINT,
        EXIT_STATUS.into(),
        REQUESTED.clone(),
    )?;
    // A run under `nohup` is meant to outlive its terminal.
    let hang_up = (!linux::is_ignored(SIGHUP)).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        signal_hook::flag::register(signal, REQUESTED.clone())?;
    }
    Ok(())
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn failure() -> Failure {
    Status::Interrupted.because("the run was interrupted")
}
