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

#[cfg(test)]
mod tests {
    use super::{Duration, Pace};

    #[test]
    fn a_fast_start_does_not_excuse_a_drip() {
        let mut pace = Pace::new(1024, Duration::from_secs(30));
        let mut period_with = |bytes: usize| {
            pace.began -= Duration::from_secs(31);
            pace.note(bytes).map_err(|error| error.to_string())
        };
        assert_eq!(period_with(1 << 30), Ok(()));
        assert_eq!(period_with(100), Err("it sends less than 1 KiB a second".to_owned()));
    }
}
