// link: -lcap
#include <sys/capability.h>

int main(void) {
    cap_t set = cap_from_text("cap_ipc_lock=ep");
    cap_flag_value_t value = CAP_CLEAR;
    return cap_get_flag(set, CAP_IPC_LOCK, CAP_EFFECTIVE, &value) != 0 || value != CAP_SET;
}
