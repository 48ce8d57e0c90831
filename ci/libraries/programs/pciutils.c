// link: -lpci
#include <pci/pci.h>

int main(void) {
    struct pci_filter filter;
    char text[] = "15b3:1017";
    pci_filter_init(NULL, &filter);
    return pci_filter_parse_id(&filter, text) != NULL || filter.vendor != 0x15b3 || filter.device != 0x1017;
}
