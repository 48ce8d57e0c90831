// link: -lpqos
#include <pqos.h>
#include <stdlib.h>

int main(void) {
    // A description of its own, so that no hardware is asked.
    struct pqos_cpuinfo *cpu = calloc(1, sizeof *cpu + sizeof cpu->cores[0]);
    unsigned socket = 0;
    cpu->num_cores = 1;
    cpu->cores[0] = (struct pqos_coreinfo){.lcore = 7, .socket = 3};
    return pqos_cpu_get_socketid(cpu, 7, &socket) != PQOS_RETVAL_OK || socket != 3;
}
