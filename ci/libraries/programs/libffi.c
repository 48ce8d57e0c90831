// link: -lffi
#include <ffi.h>

static int twice(int number) { return 2 * number; }

int main(void) {
    ffi_cif call;
    ffi_type *types[] = {&ffi_type_sint};
    int argument = 21;
    void *values[] = {&argument};
    ffi_arg result = 0;
    if (ffi_prep_cif(&call, FFI_DEFAULT_ABI, 1, &ffi_type_sint, types) != FFI_OK) return 1;
    ffi_call(&call, FFI_FN(twice), &result, values);
    return result != 42;
}
