// link: -lcpu_features
#include <cpu_features/cpu_features_macros.h>

#ifdef CPU_FEATURES_ARCH_X86
#include <cpu_features/cpuinfo_x86.h>
#else
#include <cpu_features/cpuinfo_aarch64.h>
#endif

int main(void) {
#ifdef CPU_FEATURES_ARCH_X86
    return !GetX86Info().features.sse2;
#else
    return !GetAarch64Info().features.fp;
#endif
}
