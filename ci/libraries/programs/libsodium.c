// link: -lsodium
#include <sodium.h>
#include <string.h>

int main(void) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    if (sodium_init() < 0 || crypto_hash_sha256(hash, (const unsigned char *)"abc", 3) != 0) return 1;
    return memcmp(hash, "\xba\x78\x16\xbf", 4) != 0;
}
