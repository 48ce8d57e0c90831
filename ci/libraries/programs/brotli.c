// link: -lbrotlienc -lbrotlidec
#include <brotli/encode.h>
#include <brotli/decode.h>
#include <string.h>

int main(void) {
    const uint8_t text[] = "again and again and again and again";
    uint8_t packed[256], back[64];
    size_t size = sizeof packed, length = sizeof back;
    if (!BrotliEncoderCompress(5, 22, BROTLI_MODE_TEXT, sizeof text, text, &size, packed)) return 1;
    if (BrotliDecoderDecompress(size, packed, &length, back) != BROTLI_DECODER_RESULT_SUCCESS) return 2;
    return length != sizeof text || memcmp(text, back, length) != 0;
}
