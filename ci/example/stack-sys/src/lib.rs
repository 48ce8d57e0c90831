//! Calls each of the native libraries once.

use std::ffi::{CStr, CString, c_char, c_int};

unsafe extern "C" {
    safe fn ibv_port_state_str(state: c_int) -> *const c_char;
    safe fn io_uring_major_version() -> c_int;
    safe fn io_uring_minor_version() -> c_int;
    safe fn XXH_versionNumber() -> u32;
    fn stack_log(text: *const c_char);
}

/// What the libraries answer, and the file that the answer of libibverbs lies in.
pub fn describe() -> String {
    // SAFETY: It returns a static string for any state.
    let state = unsafe { CStr::from_ptr(ibv_port_state_str(4)) }.to_string_lossy();
    let (maps, answer) = (
        std::fs::read_to_string("/proc/self/maps").unwrap_or_default(),
        ibv_port_state_str(4) as usize,
    );
    let starts_before = |line: &&str| {
        usize::from_str_radix(line.split('-').next().unwrap_or_default(), 16)
            .is_ok_and(|start| start <= answer)
    };
    let mapping = maps.lines().rfind(starts_before).unwrap_or_default();
    let file = mapping.find('/').map_or("", |start| &mapping[start..]);
    let (major, minor) = (io_uring_major_version(), io_uring_minor_version());
    format!("liburing {major}.{minor}, xxhash {}, port {state} in {file}", XXH_versionNumber())
}

/// Prints through spdlog.
pub fn log(text: &str) {
    let text = CString::new(text).unwrap_or_default();
    // SAFETY: The string ends in a zero byte, and outlives the call.
    unsafe { stack_log(text.as_ptr()) }
}

#[test]
fn every_library_is_the_vendored_one() {
    let text = describe();
    log(&text);
    assert!(text.starts_with("liburing 2.9, xxhash 803, port active in "), "{text}");
    assert!(text.contains("/third_party/"), "{text}");
}
