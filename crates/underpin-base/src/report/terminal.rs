//! Progress bars, one for each dependency that is being worked on.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{Activity, Plain, Screen};

#[derive(Default)]
pub(super) struct Terminal(MultiProgress);

impl Screen for Terminal {
    fn line(&self, text: &str) {
        self.0.suspend(|| Plain.line(text));
    }

    fn activity(&self, title: &str) -> Box<dyn Activity> {
        let bar = self.0.add(ProgressBar::no_length().with_prefix(title.to_owned()));
        bar.enable_steady_tick(Duration::from_millis(120));
        Box::new(Bar(bar, self.0.clone()))
    }
}

struct Bar(ProgressBar, MultiProgress);

impl Bar {
    fn show(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style.progress_chars("=> "));
        }
    }
}

impl Activity for Bar {
    fn step(&self, step: &str) {
        self.show("{spinner} {prefix}: {wide_msg} {elapsed}");
        self.0.set_message(step.to_owned());
    }

    fn progress(&self, done: u64, total: Option<u64>, bytes: bool) {
        self.show(match (total, bytes) {
            (Some(_), false) => "{spinner} {prefix}: {msg} [{wide_bar}] {pos}/{len} {elapsed}",
            (Some(_), true) => "{spinner} {prefix}: download [{wide_bar}] {bytes}/{total_bytes}",
            (None, _) => "{spinner} {prefix}: download {bytes}",
        });
        self.0.set_length(total.unwrap_or(done));
        self.0.set_position(done);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        self.1.remove(&self.0);
    }
}
