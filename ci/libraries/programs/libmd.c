// link: -lmd
#include <sha256.h>
#include <string.h>

int main(void) {
    char hex[SHA256_DIGEST_STRING_LENGTH];
    return strncmp(SHA256Data((const uint8_t *)"abc", 3, hex), "ba7816bf8f01cfea", 16) != 0;
}
