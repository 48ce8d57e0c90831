// link: -lcap-ng
#include <cap-ng.h>

int main(void) {
    return capng_name_to_capability("ipc_lock") != CAP_IPC_LOCK;
}
