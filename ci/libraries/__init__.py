"""Builds real libraries with underpin and uses each. `ci/corpus` installs what this needs and starts it."""
