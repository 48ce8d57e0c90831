// link: -lck
#include <ck_array.h>
#include <stdlib.h>

static void *grow(void *block, size_t before, size_t after, bool defer) { return realloc(block, after); }
static void release(void *block, size_t size, bool defer) { free(block); }

int main(void) {
    struct ck_malloc allocator = {.malloc = malloc, .realloc = grow, .free = release};
    ck_array_t array;
    int item = 0;
    if (!ck_array_init(&array, CK_ARRAY_MODE_SPMC, &allocator, 4)) return 1;
    if (!ck_array_put(&array, &item) || !ck_array_commit(&array)) return 2;
    return ck_array_length(&array) != 1;
}
