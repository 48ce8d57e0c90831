// link: -largon2
#include <argon2.h>

int main(void) {
    char encoded[128];
    int status = argon2id_hash_encoded(1, 64, 1, "secret", 6, "some salt", 9, 16, encoded, sizeof encoded);
    if (status != ARGON2_OK) return 1;
    if (argon2id_verify(encoded, "secret", 6) != ARGON2_OK) return 2;
    return argon2id_verify(encoded, "wrong!", 6) == ARGON2_OK;
}
