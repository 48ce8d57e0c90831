// link: -llz4
#include <lz4.h>
#include <string.h>

int main(void) {
    const char text[] = "again and again and again and again";
    char packed[256], back[64];
    int size = LZ4_compress_default(text, packed, sizeof text, sizeof packed);
    return LZ4_decompress_safe(packed, back, size, sizeof back) != sizeof text || strcmp(text, back) != 0;
}
