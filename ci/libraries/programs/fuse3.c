// link: -lfuse3
#include <fuse3/fuse_opt.h>
#include <string.h>

int main(void) {
    char *options = NULL;
    if (fuse_opt_add_opt(&options, "ro") != 0 || fuse_opt_add_opt_escaped(&options, "a,b") != 0) return 1;
    return strcmp(options, "ro,a\\,b") != 0;
}
