//! Seeded random patches, with `git apply` and GNU patch as the judges.

use fastrand::Rng;

use super::tree::{STRICT, Tree};
use crate::patch::{PatchOptions, apply, refresh};

const CASES: u64 = 200;

/// Few distinct lines make repeats, and some read as patch syntax once they have their sign.
fn random_line(rng: &mut Rng) -> String {
    const AWKWARD: [&str; 8] = ["", "}", "- ", "-- a/f", "++ b/f", "@@ -1 +1 @@", "\\ x", "\tx\r"];
    match rng.u8(..4) {
        0 => format!("{}\n", AWKWARD[rng.usize(..AWKWARD.len())]),
        _ => format!("line {}\n", rng.u8(..25)),
    }
}

fn edited(rng: &mut Rng, lines: &[String], edits: usize) -> Vec<String> {
    let mut lines = lines.to_vec();
    for _ in 0..edits {
        let start = rng.usize(..=lines.len());
        let end = (start + rng.usize(..3)).min(lines.len());
        let added: Vec<String> = (0..rng.usize(..4)).map(|_| random_line(rng)).collect();
        lines.splice(start..end, added);
    }
    lines
}

struct Case {
    patch: Vec<u8>,
    /// The file that is patched, which may have drifted from the one that was diffed.
    target: String,
    context: u8,
}

fn random_case(rng: &mut Rng) -> Case {
    let old: Vec<String> = (0..rng.usize(..50)).map(|_| random_line(rng)).collect();
    let (edits, drift) = (rng.usize(1..5), rng.usize(..3));
    let (new, target) = (edited(rng, &old, edits), edited(rng, &old, drift));
    let join = |lines: &[String], cut: bool| {
        let mut text = lines.concat();
        text.truncate(text.len().saturating_sub(usize::from(cut)));
        text
    };
    let (cut_old, cut_new, context) = (rng.u8(..6) == 0, rng.u8(..6) == 0, rng.u8(..4));
    let pair = Tree::new(&[("a/f", &join(&old, cut_old)), ("b/f", &join(&new, cut_new))]);
    let command = format!("git diff --no-index --no-prefix -U{context} a/f b/f");
    Case { patch: pair.run(&command, b"").stdout, target: join(&target, cut_old), context }
}

fn judge(case: &Case, command: &str) -> Option<String> {
    let tree = Tree::new(&[("f", &case.target)]);
    tree.run(command, &case.patch).status.success().then(|| tree.read("f"))
}

#[test]
#[ignore = "needs git and GNU patch"]
fn results_match_the_judges() {
    let (mut moved, mut refused) = (0, 0);
    for seed in 0..CASES {
        let case = random_case(&mut Rng::with_seed(seed));
        if case.patch.is_empty() {
            continue;
        }
        let git =
            judge(&case, if case.context == 0 { "git apply --unidiff-zero" } else { "git apply" });
        let gnu = judge(&case, "patch -p1 --fuzz=0 --force --binary");
        let tree = Tree::new(&[("f", &case.target)]);
        let outcome = apply(tree.root(), "p", &case.patch, STRICT);
        let ours = Some(tree.read("f"));
        let story = format!(
            "seed {seed}: {outcome:?}\n{}\ntarget {:?}\nours {ours:?}\ngit {git:?}\ngnu {gnu:?}",
            String::from_utf8_lossy(&case.patch),
            case.target
        );
        match outcome {
            Ok(notes) => {
                assert!(
                    ours == gnu || gnu.is_none() && ours == git || case.context == 0 && ours == git,
                    "{story}"
                );
                moved += u64::from(!notes.is_empty());
            }
            Err(error) => {
                // Both judges apply a hunk without context twice, and past the end of the file.
                let message = error.to_string();
                let stricter = case.context == 0
                    && ["already applied", "adds lines after"]
                        .iter()
                        .any(|why| message.contains(why));
                assert!(git.is_none() || git != gnu || stricter, "{story}");
                refused += 1;
            }
        }
    }
    assert!(moved > CASES / 10 && refused > CASES / 10, "{moved} moved, {refused} refused");
}

#[test]
#[ignore = "needs git and GNU patch"]
fn fuzz_matches_gnu_patch() {
    let mut fuzzed = 0;
    for seed in 0..CASES {
        let case = random_case(&mut Rng::with_seed(seed));
        let tree = Tree::new(&[("f", &case.target)]);
        let notes = apply(tree.root(), "p", &case.patch, PatchOptions { fuzz: 1, ..STRICT });
        if case.context == 3 && notes.is_ok_and(|notes| notes.concat().contains("fuzz")) {
            let gnu = judge(&case, "patch -p1 --fuzz=1 --force --binary");
            assert!(gnu.is_none_or(|gnu| gnu == tree.read("f")), "seed {seed}");
            fuzzed += 1;
        }
    }
    assert!(fuzzed > 0);
}

#[test]
#[ignore = "needs git"]
fn refreshed_patches_apply_without_offsets() {
    for seed in 0..CASES {
        let case = random_case(&mut Rng::with_seed(seed));
        let [first, second] = [(); 2].map(|()| Tree::new(&[("f", &case.target)]));
        if let Ok(patch) = refresh(first.root(), "p", &case.patch, STRICT) {
            assert_eq!(second.apply(patch), [""; 0], "seed {seed}");
            assert_eq!(second.read("f"), first.read("f"), "seed {seed}");
        }
    }
}

#[test]
#[ignore = "needs git"]
fn damaged_patches_apply_whole_or_not_at_all() {
    for seed in 0..CASES {
        let mut rng = Rng::with_seed(seed);
        let case = random_case(&mut rng);
        for _ in 0..10 {
            let mut patch = case.patch.clone();
            let start = rng.usize(..=patch.len());
            let end = (start + rng.usize(..4).pow(3)).min(patch.len());
            patch.splice(start..end, rng.choice(*b"\n\r\\+-@ 019,\"/\xff"));
            let tree = Tree::new(&[("f", &case.target)]);
            let before = tree.snapshot();
            if refresh(tree.root(), "p", &patch, PatchOptions { fuzz: rng.usize(..4), ..STRICT })
                .is_err()
            {
                assert_eq!(tree.snapshot(), before, "seed {seed}");
            }
        }
    }
}
