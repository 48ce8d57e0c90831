//! Bounds the compilers of all builds together.
//!
//! Ninja before 1.13 joins no jobserver, and make before 4.4 takes no named one.
//! So each compile and link goes through the compiler wrapper, which
//! takes a token from a FIFO first, and from an outer jobserver if there is one.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use serde::{Deserialize, Serialize};
use underpin_base::{Host, Result};

use crate::cache::Cache;

/// A job needs a token from each group, out of any FIFO in it.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Pools(Vec<Vec<PathBuf>>);

#[derive(Debug)]
pub struct Slots {
    pub jobs: usize,
    pub pools: Pools,
    /// A FIFO keeps its tokens only while it is open.
    _open: Vec<File>,
    _scratch: tempfile::TempDir,
}

/// Gives its tokens back when dropped.
#[derive(Debug)]
pub struct Slot(Vec<(File, u8)>);

impl Drop for Slot {
    fn drop(&mut self) {
        for (fifo, token) in &mut self.0 {
            _ = fifo.write_all(&[*token]);
        }
    }
}

fn open(fifo: &Path) -> io::Result<File> {
    let mut options = std::fs::OpenOptions::new();
    options.read(true).write(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    options.open(fifo)
}

/// The jobserver that `MAKEFLAGS` names, as a path that our children can open too.
/// Call it before opening any file: make closes the pipe for recipes that are not marked recursive.
pub fn outer_jobserver(host: &Host) -> Option<PathBuf> {
    let flags = host.text("CARGO_MAKEFLAGS").or(host.text("MAKEFLAGS"))?;
    let mut words = flags.split(' ').rev();
    let auth = words.find_map(|word| {
        word.strip_prefix("--jobserver-auth=").or(word.strip_prefix("--jobserver-fds="))
    })?;
    let path = match auth.strip_prefix("fifo:") {
        Some(path) => PathBuf::from(path),
        None => {
            PathBuf::from(format!("/proc/self/fd/{}", auth.split_once(',')?.0.parse::<u32>().ok()?))
        }
    };
    open(&path).ok()?.metadata().ok()?.file_type().is_fifo().then_some(path)
}

impl Slots {
    pub fn new(jobs: usize, outer: Option<&Path>, cache: &Cache) -> Result<Self> {
        let scratch = cache.scratch()?;
        let mut held = Vec::new();
        let mut fifo = |name: &str, tokens: usize| -> io::Result<PathBuf> {
            let path = scratch.path().join(name);
            mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
            let mut file = open(&path)?;
            file.write_all(&vec![b'+'; tokens])?;
            held.push(file);
            Ok(path)
        };
        let mut pools = vec![vec![fifo("jobs", jobs)?]];
        if let Some(outer) = outer {
            // Each client of a jobserver has one token without asking.
            pools.push(vec![fifo("implicit", 1)?, outer.to_owned()]);
        }
        Ok(Self { jobs, pools: Pools(pools), _open: held, _scratch: scratch })
    }

    /// For a step that is one job by itself, such as configuring.
    pub fn acquire(&self) -> Result<Slot> {
        Ok(self.pools.acquire()?)
    }
}

impl Pools {
    pub fn fifos(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().flatten().map(PathBuf::as_path)
    }

    pub(super) fn acquire(&self) -> io::Result<Slot> {
        let mut slot = Slot(Vec::new());
        for pool in &self.0 {
            let mut fifos: Vec<File> =
                pool.iter().map(|path| open(path)).collect::<io::Result<_>>()?;
            let mut token = [0];
            let index = loop {
                if let Some(index) =
                    fifos.iter_mut().position(|fifo| matches!(fifo.read(&mut token), Ok(1)))
                {
                    break index;
                }
                let mut waiting: Vec<PollFd<'_>> =
                    fifos.iter().map(|fifo| PollFd::new(fifo, PollFlags::IN)).collect();
                rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
            };
            slot.0.push((fifos.swap_remove(index), token[0]));
        }
        Ok(slot)
    }
}
