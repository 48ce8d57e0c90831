//! Finds where each hunk belongs in a file, by GNU patch's rules, and builds
//! the new content.

use super::hunk::{Hunk, Role};
use super::mismatch;
use super::refusal::{Checked, Refusal};
use super::source::{Run, Source};

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The index of the first line that the hunk removes or inserts before.
    change: usize,
    /// The number of lines above the hunk.
    pub(super) index: usize,
    pub(super) offset: isize,
    pub(super) fuzz: usize,
}

/// Where the search for a hunk starts.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The previous hunk's offset, which the next one probably shares.
    offset: isize,
    /// The lines up to the previous hunk's last change.
    consumed: usize,
}

impl Progress {
    fn guess(self, hunk: &Hunk) -> usize {
        hunk.old.index().saturating_add_signed(self.offset)
    }
}

/// Returns the new content and the place of each hunk. `file` is only for messages.
pub(super) fn apply(
    content: &[u8],
    hunks: &[Hunk],
    crlf: bool,
    fuzz: usize,
    file: &str,
) -> Checked<(Vec<u8>, Vec<Place>)> {
    let source = Source::new(content);
    if !crlf {
        return apply_exactly(&source, hunks, fuzz, file);
    }
    // In a patch saved with CRLF, a line's one CR may be the source's own.
    let stripped: Vec<Hunk> = hunks.iter().map(Hunk::without_cr).collect();
    let doubled =
        (stripped.iter().flat_map(|hunk| &hunk.lines)).any(|line| line.text.ends_with(b"\r"));
    let crlf_source = source.line(0).is_some_and(|line| line.ends_with(b"\r\n"));
    let (likely, other) =
        if crlf_source && !doubled { (hunks, &stripped[..]) } else { (&stripped[..], hunks) };
    apply_exactly(&source, likely, fuzz, file).or_else(|refusal| {
        // Without its context, a hunk would match either way.
        let checked = other.iter().any(|hunk| hunk.old.count > 0);
        let result = checked.then(|| apply_exactly(&source, other, 0, file).ok());
        result.flatten().ok_or(refusal)
    })
}

fn apply_exactly(
    source: &Source,
    hunks: &[Hunk],
    fuzz: usize,
    file: &str,
) -> Checked<(Vec<u8>, Vec<Place>)> {
    let outcome = place_all(source, hunks, fuzz);
    if is_applied(source, hunks, outcome.as_deref().ok()) {
        let which = match hunks.len() {
            1 => format!("hunk 1 of {file}"),
            count => format!("hunks 1 to {count} of {file}"),
        };
        return Err(Refusal::already_applied(which));
    }
    match outcome {
        Ok(places) => Ok((splice(source, hunks, &places), places)),
        Err((failed, progress)) => {
            let hunk = &hunks[failed];
            let subject = format!("hunk {} of {file}", failed + 1);
            if has_context(hunk) && locate(source, &hunk.reversed(), progress, 0).is_some() {
                return Err(Refusal::already_applied(subject).redundant(hunks.len() == 1));
            }
            Err(mismatch::explain(source, hunk, progress.guess(hunk), progress.consumed)
                .about(subject))
        }
    }
}

/// On failure, returns the hunk that has no place and how far the search had come.
fn place_all(
    source: &Source,
    hunks: &[Hunk],
    max_fuzz: usize,
) -> Result<Vec<Place>, (usize, Progress)> {
    let mut progress = Progress::default();
    let mut places = Vec::with_capacity(hunks.len());
    for (number, hunk) in hunks.iter().enumerate() {
        let (leading, trailing) = hunk.context();
        let place = (0..=max_fuzz.min(leading.max(trailing)))
            .find_map(|fuzz| locate(source, hunk, progress, fuzz))
            .ok_or((number, progress))?;
        progress = Progress {
            offset: place.offset,
            consumed: place.change + hunk.old.count - leading - trailing,
        };
        places.push(place);
    }
    Ok(places)
}

/// Whether the file already is what the hunks would make it. Hunks can apply
/// a second time: at a similar block, with fuzz, or for lack of context.
fn is_applied(source: &Source, hunks: &[Hunk], forward: Option<&[Place]>) -> bool {
    let verified = hunks.iter().any(|hunk| hunk.old.count > 0);
    let exact = |places: &[Place]| places.iter().all(|place| place.offset == 0 && place.fuzz == 0);
    if verified && forward.is_some_and(exact) || hunks.iter().all(|hunk| hunk.new.count == 0) {
        return false;
    }
    let reversed: Vec<Hunk> = hunks.iter().map(Hunk::reversed).collect();
    let needs_fuzz = forward.is_none_or(|places| places.iter().any(|place| place.fuzz > 0));
    place_all(source, &reversed, 0)
        .is_ok_and(|places| exact(&places) || needs_fuzz && hunks.iter().all(has_context))
}

/// Without context, finding a hunk's new lines somewhere in a file proves nothing.
fn has_context(hunk: &Hunk) -> bool {
    hunk.context() != (0, 0)
}

fn locate(source: &Source, hunk: &Hunk, progress: Progress, fuzz: usize) -> Option<Place> {
    let (leading, trailing) = hunk.context();
    // A side with less context than the other has used up that much of the fuzz.
    let kept = leading.max(trailing) - fuzz;
    let (above, below) = (leading.min(kept), trailing.min(kept));
    let (skipped, dropped) = (leading - above, trailing - below);
    let run = Run::new(hunk.old_lines().take(hunk.old.count - dropped).skip(skipped));
    let guess = progress.guess(hunk) + skipped;
    let first = progress.consumed.saturating_sub(above);
    let at = |index: usize| (index >= first && source.has_at(&run, index)).then_some(index);
    let at_end = || at(source.len().checked_sub(run.len)?);

    // diff cuts context short only at the start or the end of a file.
    let index = if leading < kept && hunk.old.start <= 1 {
        at(0)
    } else if trailing == 0 && kept > 0 || !run.ends_in_newline() {
        at_end()
    } else if trailing < kept {
        // People also trim context by hand, which git accepts.
        at_end().or_else(|| source.nearest(&run, guess, first))
    } else if run.len == 0 {
        at(guess)
    } else {
        source.nearest(&run, guess, first)
    }?;
    let reaches_end = index + run.len == source.len();
    let unterminated = (hunk.lines.iter()).any(|line| line.role == Role::Added && !line.newline);
    // Either would run two lines together.
    if unterminated && !reaches_end || run.len == 0 && reaches_end && !source.ends_in_newline() {
        return None;
    }
    Some(Place {
        change: index + above,
        index: index.saturating_sub(skipped),
        offset: index as isize - (hunk.old.index() + skipped) as isize,
        fuzz,
    })
}

fn splice(source: &Source, hunks: &[Hunk], places: &[Place]) -> Vec<u8> {
    let mut content = Vec::new();
    let mut next = 0;
    for (hunk, place) in hunks.iter().zip(places) {
        content.extend_from_slice(source.bytes(next..place.change));
        next = place.change;
        let (leading, trailing) = hunk.context();
        for line in &hunk.lines[leading..hunk.lines.len() - trailing] {
            if line.role != Role::Removed {
                content.extend_from_slice(line.text);
                content.extend(line.newline.then_some(b'\n'));
            }
            next += usize::from(line.role != Role::Added);
        }
    }
    content.extend_from_slice(source.bytes(next..source.len()));
    content
}
