"""Prints the file name of each source, for `corpus_sources` in ci/host.sh."""

from . import entries

if __name__ == "__main__":
    for entry in entries.read():
        print(entry.archive.name)
