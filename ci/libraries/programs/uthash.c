// link:
#include <uthash.h>

struct item {
    int key;
    UT_hash_handle hh;
};

int main(void) {
    struct item *table = NULL, *found, item = {.key = 42};
    int key = 42;
    HASH_ADD_INT(table, key, &item);
    HASH_FIND_INT(table, &key, found);
    return found != &item;
}
