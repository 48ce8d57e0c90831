// link: -lpciaccess
#include <pciaccess.h>
#include <errno.h>
#include <stddef.h>

int main(void) {
    // The checks of its arguments, which need no PCI bus.
    struct pci_device device = {0};
    void *address = NULL;
    return pci_device_map_range(&device, 0x1000, 0x1000, 0, &address) != ENOENT || pci_device_next(NULL) != NULL;
}
