//! This module sets environment variables that PoCL reads when it loads, and looks after its cache.
//! Other drivers ignore both.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, io, path, process};

/// With one of these set, the user has chosen how PoCL's threads run.
const THREAD_SETTINGS: [&str; 5] = [
    "POCL_AFFINITY",
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_PTHREAD_MIN_THREADS",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_CPU_MIN_CU_COUNT",
];

/// One build of CLBlast's kernels, with its temporary files, takes less of the cache than this.
const BUILD_BYTES: u64 = 16 << 20;

/// Sets the variables. It must be called before the first OpenCL call.
pub fn configure() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Pinning the threads makes kernels of under a millisecond up to 1.9 times faster at the
        // median.
        if THREAD_SETTINGS.iter().all(|name| env::var_os(name).is_none()) && may_pin() {
            set("POCL_AFFINITY", "1".as_ref());
        }
        // Without its cache, PoCL lists no devices or builds nothing, and gives no reason.
        if check_room(&cache_folder()).is_err()
            && let Some(folder) = private_folder(&env::temp_dir())
            && check_room(&folder).is_ok()
        {
            set("POCL_CACHE_DIR", folder.as_ref());
        }
    });
}

fn set(name: &str, value: &OsStr) {
    // SAFETY: a plugin runs only in a worker process, and no driver has started a thread there
    // that could read the environment from C.
    unsafe { env::set_var(name, value) }
}

fn may_pin() -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    owns_every_cpu(&read("/proc/self/status"), &read("/sys/devices/system/cpu/online"))
}

/// Returns whether the process may use every CPU. PoCL pins its thread i to CPU i whatever the
/// process is allowed, so pinning escapes a `taskset` and aborts in a cpuset, such as a Slurm
/// job's.
fn owns_every_cpu(status: &str, online: &str) -> bool {
    let last_of_range_from_0 = |list: &str| list.trim().strip_prefix("0-")?.parse::<u32>().ok();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    // The allowed list can also name CPUs that are not plugged in.
    allowed
        .and_then(last_of_range_from_0)
        .zip(last_of_range_from_0(online))
        .is_some_and(|(allowed, online)| allowed >= online)
}

fn cache_folder() -> PathBuf {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    folder("POCL_CACHE_DIR").unwrap_or_else(|| {
        let caches = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
        caches.unwrap_or_else(|| "/tmp".into()).join("pocl/kcache")
    })
}

/// Adds to the message of a failed build that PoCL's cache has no room, if that is so.
pub fn with_cache_fault(message: &str) -> String {
    let folder = cache_folder();
    match check_room(&folder) {
        Err(error) if folder.exists() => format!(
            "PoCL's kernel cache {} has no room ({error}); make some, or set POCL_CACHE_DIR to \
             another folder\n{message}",
            folder.display()
        ),
        _ => message.into(),
    }
}

/// Fails unless a build could write to `folder`, which need not exist and is not created.
fn check_room(folder: &Path) -> io::Result<()> {
    let folder = path::absolute(folder)?;
    let nearest = folder.ancestors().find(|path| path.exists()).ok_or(io::ErrorKind::NotFound)?;
    // Only a real write can tell, because root passes every permission check and a quota can be
    // used up.
    let probe = nearest.join(format!(".benchrun-{}", process::id()));
    fs::write(&probe, [0; 1 << 12]).and(fs::remove_file(&probe))?;
    // A file system that keeps no count has no blocks at all.
    let room = rustix::fs::statvfs(nearest)?;
    match room.f_blocks > 0 && room.f_bavail.saturating_mul(room.f_frsize) < BUILD_BYTES {
        true => Err(io::Error::other(format!("less than {} MiB is free", BUILD_BYTES >> 20))),
        false => Ok(()),
    }
}

/// Returns a cache folder under `parent`, with a fixed name so that workers share compiled kernels.
/// PoCL runs the code that it finds there, so a folder that anyone else could write is refused.
fn private_folder(parent: &Path) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = parent.join(format!("benchrun-pocl-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(folder)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn threads_are_pinned_only_where_every_cpu_is_allowed() {
        let owns = |allowed, online| {
            owns_every_cpu(&format!("Name:\tx\nCpus_allowed_list:\t{allowed}\n"), online)
        };
        assert!(owns("0-7", "0-7\n") && owns("0-127", "0-7\n"));
        assert!(!owns("0-3", "0-7\n") && !owns("4-7", "0-7\n") && !owns("0-1,4-7", "0-7\n"));
        assert!(!owns("0-7", "0-2,4-7\n") && !owns("0-7", ""));
    }

    #[test]
    fn a_cache_under_a_file_is_unwritable() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "").unwrap();
        assert!(check_room(&folder.path().join("pocl/kcache")).is_ok());
        assert!(check_room(&folder.path().join("file/kcache")).is_err());
    }

    #[test]
    fn a_folder_that_others_can_write_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let folder = private_folder(parent.path()).unwrap();
        assert_eq!(private_folder(parent.path()).as_ref(), Some(&folder));
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(private_folder(parent.path()), None);
    }
}
