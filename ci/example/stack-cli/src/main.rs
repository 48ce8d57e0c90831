fn main() {
    stack_sys::log(&stack_sys::describe());
}
