// link: -lduktape -lm
#include <duktape.h>

int main(void) {
    duk_context *context = duk_create_heap_default();
    duk_eval_string(context, "6 * 7");
    return duk_get_int(context, -1) != 42;
}
