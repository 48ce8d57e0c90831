// link: -lb2
#include <blake2.h>
#include <string.h>

int main(void) {
    uint8_t hash[BLAKE2B_OUTBYTES];
    return blake2b(hash, "abc", NULL, sizeof hash, 3, 0) != 0 || memcmp(hash, "\xba\x80\xa5\x3f", 4) != 0;
}
