// link:
#include <dlpack/dlpack.h>

int main(void) {
    // The header declares types and no function.
    DLTensor tensor = {.device = {kDLCPU, 0}, .dtype = {kDLFloat, 32, 1}};
    return DLPACK_MAJOR_VERSION != 1 || tensor.device.device_type != 1 || sizeof tensor.dtype != 4;
}
