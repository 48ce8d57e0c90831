//! Tests of the patch module, on real files.

mod applied;
mod confined;
mod judged;
mod refreshed;
mod refused;
mod round_trip;
mod scale;
mod series;
mod tree;
