// link: -ldeflate
#include <libdeflate.h>

int main(void) {
    return libdeflate_crc32(0, "123456789", 9) != 0xcbf43926;
}
