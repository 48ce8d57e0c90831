//! Spreads work on many files over a few threads.

use std::thread::ScopedJoinHandle;

/// Waits for a thread, and passes its panic on.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Keeps the order. A short list is not worth a thread.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const THREADS: usize = 4;
    const SHORT: usize = 500;
    let all_of = |part: &[T]| Vec::from_iter(part.iter().map(&work));
    let mut parts = items.chunks(items.len().div_ceil(THREADS).max(SHORT));
    let first = parts.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others = Vec::from_iter(parts.map(|part| scope.spawn(|| all_of(part))));
        all_of(first).into_iter().chain(others.into_iter().flat_map(join)).collect()
    })
}
