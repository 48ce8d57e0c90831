//! Gives up a transfer that only drips.

use std::time::{Duration, Instant};

use underpin_base::{Result, bail};

/// Judges period by period, so that a fast start earns no credit.
pub(super) struct Pace {
    least_bytes_per_second: u64,
    period: Duration,
    began: Instant,
    bytes: u64,
}

impl Pace {
    pub(super) fn new(least_bytes_per_second: u64, period: Duration) -> Self {
        Self { least_bytes_per_second, period, began: Instant::now(), bytes: 0 }
    }

    /// Counts bytes that have just arrived.
    pub(super) fn note(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes as u64;
        if self.began.elapsed() <= self.period {
            return Ok(());
        }
        if (self.bytes as f64) < self.least_bytes_per_second as f64 * self.period.as_secs_f64() {
            bail!("it sends less than {} KiB a second", self.least_bytes_per_second >> 10);
        }
        (self.began, self.bytes) = (Instant::now(), 0);
        Ok(())
    }
}
