"""Prints the file name of each source that `ci/corpus` needs for its arguments."""

import sys

from . import entries

if __name__ == "__main__":
    corpus = entries.read()
    named = [entry for entry in corpus if entry.name in sys.argv[1:]]
    for entry in [entry for entry in corpus if any(entry.name in other.needs for other in named)] + (named or corpus):
        print(entry.archive.name)
