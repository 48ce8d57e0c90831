// link: -luring
#include <liburing.h>
#include <errno.h>

int main(void) {
    // A ring with no entries is invalid. A container may refuse the system call itself.
    struct io_uring ring;
    int result = io_uring_queue_init(0, &ring, 0);
    if (result != -EINVAL && result != -EPERM && result != -ENOSYS) return 1;
    return io_uring_major_version() != IO_URING_VERSION_MAJOR || io_uring_minor_version() != IO_URING_VERSION_MINOR;
}
