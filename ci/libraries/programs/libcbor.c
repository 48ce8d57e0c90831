// link: -lcbor
#include <cbor.h>

int main(void) {
    const unsigned char encoded[] = {0x18, 42};
    struct cbor_load_result result;
    cbor_item_t *item = cbor_load(encoded, sizeof encoded, &result);
    return !item || cbor_get_int(item) != 42;
}
