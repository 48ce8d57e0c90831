// link: -lbz2
#include <bzlib.h>
#include <string.h>

int main(void) {
    char text[] = "again and again and again and again";
    char packed[256], back[64];
    unsigned size = sizeof packed, length = sizeof back;
    if (BZ2_bzBuffToBuffCompress(packed, &size, text, sizeof text, 1, 0, 0) != BZ_OK) return 1;
    if (BZ2_bzBuffToBuffDecompress(back, &length, packed, size, 0, 0) != BZ_OK) return 2;
    return length != sizeof text || memcmp(text, back, length) != 0;
}
