// link: -lkeyutils
#include <keyutils.h>
#include <errno.h>

int main(void) {
    // No key has the number 0. A container may refuse the system call itself.
    char text[64];
    if (keyctl_describe(0, text, sizeof text) != -1) return 1;
    return errno != EINVAL && errno != ENOKEY && errno != EPERM && errno != ENOSYS;
}
