//! Tests of downloads against real servers on the loopback interface.

mod credentials;
mod downloads;
mod server;
