//! The guardian: this program again, which stops a run's child processes when the run dies.
//!
//! The run writes `+ID` for each child that it starts, and `-ID` when that has ended. The end of
//! that input is the end of the run, whichever signal caused it.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_current_process_group, kill_process};

/// The first argument that makes this program a guardian.
pub const ARGUMENT: &str = "__guardian";

/// How long a process has to clean up before it is killed.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);

pub fn guard() -> io::Result<()> {
    let mut children = BTreeSet::new();
    for line in io::stdin().lines() {
        match line?.parse::<i32>() {
            Ok(id @ 1..) => _ = children.insert(id),
            Ok(id) => _ = children.remove(&id.saturating_neg()),
            Err(_) => {}
        }
    }
    let mut family = freeze(children);
    send(&family, Signal::TERM);
    send(&family, Signal::CONT);
    let mut waited = Duration::ZERO;
    while !family.is_empty() && waited < GRACE {
        std::thread::sleep(POLL);
        waited += POLL;
        family.retain(|id| parent_of(*id).is_some());
    }
    send(&freeze(family), Signal::KILL);
    // Build tools share the guardian's group, which also holds what they have left in the background.
    Ok(kill_current_process_group(Signal::TERM)?)
}

/// Suspends these processes and their descendants, so that none starts another unseen. Returns them all.
fn freeze(mut found: BTreeSet<i32>) -> BTreeSet<i32> {
    let mut family = BTreeSet::new();
    while !found.is_empty() {
        send(&found, Signal::STOP);
        family.append(&mut found);
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        found.extend(all.filter(|id| {
            !family.contains(id) && parent_of(*id).is_some_and(|parent| family.contains(&parent))
        }));
    }
    family
}

/// `None` for a process that has ended.
fn parent_of(id: i32) -> Option<i32> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z").and(fields.next())?.parse().ok()
}

fn send(ids: &BTreeSet<i32>, signal: Signal) {
    for id in ids.iter().filter_map(|id| Pid::from_raw(*id)) {
        _ = kill_process(id, signal);
    }
}
