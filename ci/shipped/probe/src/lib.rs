//! Reports what the native libraries find, for a program and for Python.

unsafe extern "C" {
    safe fn survey();
}

/// Prints the devices, transports and providers.
#[unsafe(no_mangle)]
pub extern "C" fn probe_report() {
    survey();
}
