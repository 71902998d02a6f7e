#pragma once
#include <stdint.h>

enum { MAX_UTF8_BYTES = 4 };

/* Writes a code point up to 0x10FFFF, and gives the end of its bytes. */
static inline char *put_utf8(char *out, uint32_t code) {
    static const unsigned char lead[MAX_UTF8_BYTES] = {0x00, 0xC0, 0xE0, 0xF0};
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(lead[trailing] | code >> 6 * trailing);
    while (trailing--)
        *out++ = (char)(0x80 | (code >> 6 * trailing & 0x3F));
    return out;
}
