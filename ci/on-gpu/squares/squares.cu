#include <cuda_runtime.h>

static __global__ void square(unsigned *values, unsigned count) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) values[index] *= values[index];
}

// Squares each value, which must be in the GPU's memory. Returns CUDA's status.
extern "C" int NAME(unsigned *values, unsigned count) {
    square<<<(count + 255) / 256, 256>>>(values, count);
    cudaError_t status = cudaGetLastError();
    return status != cudaSuccess ? status : cudaDeviceSynchronize();
}
