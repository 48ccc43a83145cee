//! The runner's threads. They live only inside [`with_pool`], so that the process can be copied
//! between two calls of it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rayon::ThreadPoolBuilder;

use super::linux;

/// This is a main thread's usual stack, on which the parsers' limits of depth are based.
const STACK_BYTES: usize = 8 << 20;

static POOLS: AtomicUsize = AtomicUsize::new(0);

pub fn is_any_running() -> bool {
    POOLS.load(Ordering::SeqCst) > 0
}

/// Runs `work` with as many threads for rayon as can be started, and then ends them.
pub fn with_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // With `None`, rayon chooses. Under `ulimit -v`, stacks may take a sixteenth of the limit.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let fitting = linux::address_space_limit().map(|limit| limit as usize / 16 / STACK_BYTES);
    let mut count = fitting.filter(|&fitting| fitting < cores);
    while count != Some(0) {
        let mut threads = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(count.unwrap_or(0));
        let builder = builder.spawn_handler(|member| {
            threads.push(thread::Builder::new().stack_size(STACK_BYTES).spawn(|| member.run())?);
            Ok(())
        });
        POOLS.fetch_add(1, Ordering::SeqCst);
        let pool = builder.build();
        let started = threads.len();
        let end = || {
            threads.into_iter().for_each(|thread| _ = thread.join());
            POOLS.fetch_sub(1, Ordering::SeqCst);
        };
        if let Ok(pool) = pool {
            let result = pool.install(work);
            drop(pool);
            end();
            return result;
        }
        end();
        count = Some(started / 2);
    }
    // This fails only if it has been done before.
    let _ = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    work()
}
