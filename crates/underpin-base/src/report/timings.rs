//! `--timings`: the steps of a run as a trace for Perfetto.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Span {
    pub task: String,
    pub step: String,
    pub start: Duration,
    pub length: Duration,
}

/// The Trace Event Format, with a track for each dependency.
pub fn trace(spans: &[Span]) -> Value {
    let mut tracks: BTreeMap<&str, usize> = BTreeMap::new();
    let mut events = Vec::new();
    for span in spans {
        let next = tracks.len() + 1;
        let track = *tracks.entry(&span.task).or_insert_with(|| {
            events.push(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": next, "args": {"name": span.task}}));
            next
        });
        let (start, end) = (span.start.as_micros(), (span.start + span.length).as_micros());
        events.push(json!({"ph": "X", "name": span.step, "pid": 1, "tid": track, "ts": start, "dur": end - start}));
    }
    json!({"traceEvents": events})
}
