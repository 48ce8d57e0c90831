//! The same as a shared library, for Python.

/// Prints what the native libraries answer.
#[unsafe(no_mangle)]
pub extern "C" fn stack_report() {
    stack_sys::log(&stack_sys::describe());
}
