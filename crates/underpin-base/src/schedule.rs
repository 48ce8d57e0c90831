//! Runs jobs that depend on each other, the longest chain first.

use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex, PoisonError};

/// Which job may start next. It does no I/O and knows no threads.
#[derive(Debug)]
pub struct Schedule {
    users: Vec<Vec<usize>>,
    waiting_for: Vec<usize>,
    /// Each job's cost plus that of the longest chain that waits for it.
    chain: Vec<u64>,
    ready: BinaryHeap<(u64, std::cmp::Reverse<usize>)>,
    running: usize,
    keep_going: bool,
    stopped: bool,
}

impl Schedule {
    /// Takes each job's cost and the earlier jobs that it needs.
    pub fn new(jobs: &[(u64, &[usize])], keep_going: bool) -> Self {
        let mut users = vec![Vec::new(); jobs.len()];
        let mut chain = vec![0; jobs.len()];
        for (job, (cost, needs)) in jobs.iter().enumerate().rev() {
            chain[job] =
                users[job].iter().map(|&user: &usize| chain[user]).max().unwrap_or(0) + cost;
            needs.iter().for_each(|&need| users[need].push(job));
        }
        let waiting_for: Vec<usize> = jobs.iter().map(|(_, needs)| needs.len()).collect();
        let free = (0..jobs.len()).filter(|&job| waiting_for[job] == 0);
        let ready = free.map(|job| (chain[job], std::cmp::Reverse(job))).collect();
        Self { users, waiting_for, chain, ready, running: 0, keep_going, stopped: false }
    }

    /// All jobs, those with the longest chain first.
    pub fn by_urgency(&self) -> Vec<usize> {
        let mut jobs: Vec<usize> = (0..self.chain.len()).collect();
        jobs.sort_by_key(|&job| std::cmp::Reverse(self.chain[job]));
        jobs
    }

    fn start(&mut self) -> Option<usize> {
        let (_, std::cmp::Reverse(job)) = self.ready.pop().filter(|_| !self.stopped)?;
        self.running += 1;
        Some(job)
    }

    fn finish(&mut self, job: usize, succeeded: bool) {
        self.running -= 1;
        self.stopped |= !succeeded && !self.keep_going;
        for &user in self.users[job].iter().filter(|_| succeeded) {
            self.waiting_for[user] -= 1;
            if self.waiting_for[user] == 0 {
                self.ready.push((self.chain[user], std::cmp::Reverse(user)));
            }
        }
    }

    /// Runs the jobs on `workers` threads. `run` returns whether its job succeeded.
    pub fn run(self, workers: usize, run: impl Fn(usize) -> bool + Sync) {
        let workers = workers.min(self.chain.len());
        let (state, changed) = (Mutex::new(self), Condvar::new());
        let work = || {
            let mut schedule = state.lock().unwrap_or_else(PoisonError::into_inner);
            loop {
                if let Some(job) = schedule.start() {
                    drop(schedule);
                    // A panic must not leave the other workers waiting for this job.
                    let outcome =
                        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(job)));
                    schedule = state.lock().unwrap_or_else(PoisonError::into_inner);
                    schedule.finish(job, matches!(outcome, Ok(true)));
                    changed.notify_all();
                    if let Err(panic) = outcome {
                        std::panic::resume_unwind(panic);
                    }
                } else if schedule.running == 0 {
                    return;
                } else {
                    schedule = changed.wait(schedule).unwrap_or_else(PoisonError::into_inner);
                }
            }
        };
        std::thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    fn order(jobs: &[(u64, &[usize])], keep_going: bool, failing: Option<usize>) -> Vec<usize> {
        let mut schedule = Schedule::new(jobs, keep_going);
        let mut order = Vec::new();
        while let Some(job) = schedule.start() {
            order.push(job);
            schedule.finish(job, Some(job) != failing);
        }
        order
    }

    const JOBS: [(u64, &[usize]); 4] = [(5, &[]), (1, &[]), (9, &[1]), (2, &[])];

    #[test]
    fn the_longest_chain_starts_first() {
        assert_eq!(order(&JOBS, false, None), [1, 2, 0, 3]);
    }

    #[test]
    fn a_failure_stops_everything_or_only_its_users() {
        assert_eq!(order(&JOBS, false, Some(1)), [1]);
        assert_eq!(order(&JOBS, true, Some(1)), [1, 0, 3]);
    }

    #[test]
    fn on_threads_each_job_of_a_random_graph_runs_once_after_its_needs() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..50 {
            let needs: Vec<Vec<usize>> =
                (0..30).map(|job| (0..job).filter(|_| random.u8(..8) == 0).collect()).collect();
            let jobs: Vec<(u64, &[usize])> =
                needs.iter().map(|needs| (random.u64(..9), &needs[..])).collect();
            let done = std::sync::Mutex::new(Vec::new());
            Schedule::new(&jobs, false).run(4, |job| {
                let mut done = done.lock().unwrap();
                assert!(needs[job].iter().all(|need| done.contains(need)) && !done.contains(&job));
                done.push(job);
                true
            });
            assert_eq!(done.into_inner().unwrap().len(), 30);
        }
    }
}
