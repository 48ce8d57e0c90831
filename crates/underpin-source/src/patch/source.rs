//! A file's content as lines, with a search for runs of whole lines that takes
//! linear time however much the file repeats itself.

use std::ops::{Range, RangeInclusive};

use memchr::memmem;

use super::hunk::Line;

pub(super) struct Source {
    /// The content after an extra LF, so that one stands before every line.
    text: Vec<u8>,
    /// Where each line starts in `text`, and then its length.
    starts: Vec<usize>,
}

/// Consecutive lines to look for, after an LF as in `Source`.
pub(super) struct Run {
    text: Vec<u8>,
    pub(super) len: usize,
}

impl Run {
    pub(super) fn new<'a>(lines: impl Iterator<Item = &'a Line<'a>>) -> Self {
        let mut run = Self { text: vec![b'\n'], len: 0 };
        for line in lines {
            run.text.extend_from_slice(line.text);
            run.text.extend(line.newline.then_some(b'\n'));
            run.len += 1;
        }
        run
    }

    pub(super) fn ends_in_newline(&self) -> bool {
        self.text.ends_with(b"\n")
    }
}

impl Source {
    pub(super) fn new(content: &[u8]) -> Self {
        let text = [b"\n", content].concat();
        let mut starts: Vec<usize> = memchr::memchr_iter(b'\n', &text).map(|at| at + 1).collect();
        if !text.ends_with(b"\n") {
            starts.push(text.len());
        }
        Self { text, starts }
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn bytes(&self, lines: Range<usize>) -> &[u8] {
        &self.text[self.starts[lines.start]..self.starts[lines.end]]
    }

    /// A line with its ending.
    pub(super) fn line(&self, index: usize) -> Option<&[u8]> {
        (index < self.len()).then(|| self.bytes(index..index + 1))
    }

    pub(super) fn ends_in_newline(&self) -> bool {
        self.text.ends_with(b"\n")
    }

    pub(super) fn has_at(&self, run: &Run, index: usize) -> bool {
        index + run.len <= self.len() && self.bytes(index..index + run.len) == &run.text[1..]
    }

    /// The match closest to `guess` that starts at `first` or later; of two
    /// equally close, the later. The run must end in a newline.
    pub(super) fn nearest(&self, run: &Run, guess: usize, first: usize) -> Option<usize> {
        let last = self.len().checked_sub(run.len).filter(|&last| last >= first)?;
        let guess = guess.clamp(first, last);
        if self.has_at(run, guess) {
            return Some(guess);
        }
        // A growing window keeps the cost near the distance, not the file's size.
        let mut radius = run.len.max(16);
        loop {
            let low = guess.saturating_sub(radius).max(first);
            let high = (guess + radius).min(last);
            let later = self.search(run, guess..=high, memmem::find);
            let earlier = self.search(run, low..=guess, memmem::rfind);
            let found = later.into_iter().chain(earlier).min_by_key(|at| at.abs_diff(guess));
            if found.is_some() || (low, high) == (first, last) {
                return found;
            }
            radius *= 2;
        }
    }

    fn search(
        &self,
        run: &Run,
        starts: RangeInclusive<usize>,
        find: fn(&[u8], &[u8]) -> Option<usize>,
    ) -> Option<usize> {
        let from = self.starts[*starts.start()] - 1;
        let window = &self.text[from..self.starts[starts.end() + run.len]];
        let found = from + find(window, &run.text)?;
        self.starts.binary_search(&(found + 1)).ok()
    }
}
