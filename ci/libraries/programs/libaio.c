// link: -laio
#include <libaio.h>
#include <errno.h>

int main(void) {
    // A context for no events is invalid, and the library returns the error number negated.
    io_context_t context = 0;
    int result = io_setup(0, &context);
    return result != -EINVAL && result != -ENOSYS && result != -EPERM;
}
