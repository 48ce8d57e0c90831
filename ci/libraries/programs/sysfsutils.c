// link: -lsysfs
#include <sysfs/libsysfs.h>
#include <string.h>

int main(void) {
    char name[SYSFS_NAME_LEN];
    if (sysfs_get_name_from_path("/sys/class/infiniband/hns_0", name, sizeof name) != 0) return 1;
    return strcmp(name, "hns_0") != 0;
}
