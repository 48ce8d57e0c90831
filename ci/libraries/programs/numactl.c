// link: -lnuma
#include <numa.h>

int main(void) {
    struct bitmask *mask = numa_bitmask_alloc(128);
    numa_bitmask_setbit(mask, 3);
    numa_bitmask_setbit(mask, 100);
    return numa_bitmask_weight(mask) != 2 || !numa_bitmask_isbitset(mask, 100);
}
