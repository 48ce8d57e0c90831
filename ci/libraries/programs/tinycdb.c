// link: -lcdb
#include <cdb.h>

int main(void) {
    // The format's hash starts at 5381, and takes each byte as (hash * 33) ^ byte.
    return cdb_hash("a", 1) != ((5381 * 33) ^ 'a');
}
