// link: -llmdb -pthread
#include <lmdb.h>
#include <string.h>

int main(void) {
    MDB_env *store;
    MDB_txn *change;
    MDB_dbi table;
    MDB_val key = {6, "answer"}, value = {2, "42"}, found;
    if (mdb_env_create(&store) || mdb_env_open(store, "store", MDB_NOSUBDIR | MDB_NOSYNC, 0600)) return 1;
    if (mdb_txn_begin(store, NULL, 0, &change) || mdb_dbi_open(change, NULL, 0, &table)) return 2;
    if (mdb_put(change, table, &key, &value, 0) || mdb_get(change, table, &key, &found)) return 3;
    return found.mv_size != 2 || memcmp(found.mv_data, "42", 2) != 0;
}
