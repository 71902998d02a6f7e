#include "output/export/spelling.h"

#include "base/text.h"
#include "output/json/values.h"

#define TEN(first)                                                                        \
    first "0" first "1" first "2" first "3" first "4" first "5" first "6" first "7" first \
          "8" first "9"
static const char PAIRS[] =
    TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");

static size_t digits_in(uint64_t number) {
    size_t digits = 1;
    for (; number >= 10000; number /= 10000)
        digits += 4;
    return digits + (number >= 10) + (number >= 100) + (number >= 1000);
}

/* In place: a copy of digits that were only just stored stalls the processor. */
void put_unsigned(byte_list *out, uint64_t number) {
    size_t digits = digits_in(number);
    uint8_t *first = bytes_extend(out, digits) + digits;
    for (; number >= 100; number /= 100)
        memcpy(first -= 2, PAIRS + 2 * (number % 100), 2);
    if (number >= 10)
        memcpy(first - 2, PAIRS + 2 * number, 2);
    else
        first[-1] = (uint8_t)('0' + number);
}

static uint64_t put_sign(byte_list *out, int64_t number) {
    if (number >= 0)
        return (uint64_t)number;
    put_raw(out, "-");
    return -(uint64_t)number;
}

void put_integer(byte_list *out, int64_t number) {
    put_unsigned(out, put_sign(out, number));
}

void put_thousandths(byte_list *out, int64_t number) {
    uint64_t size = put_sign(out, number);
    put_unsigned(out, size / 1000);
    uint8_t *fraction = bytes_extend(out, 4);
    fraction[0] = '.';
    fraction[1] = (uint8_t)('0' + size / 100 % 10);
    memcpy(fraction + 2, PAIRS + 2 * (size % 100), 2);
}

static void put_real(byte_list *out, double real) {
    int64_t thousandths = fabs(real) < 1e12 ? llround(real * 1000) : 0;
    if ((double)thousandths / 1000 == real) {
        put_thousandths(out, thousandths);
        for (int zeros = 0; zeros < 2 && out->items[out->count - 1] == '0'; zeros++)
            out->count--;
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", real);
    if (strtod(text, NULL) != real)
        snprintf(text, sizeof text, "%.17g", real);
    put_raw(out, text);
}

void put_number(byte_list *out, export_cell cell) {
    if (cell.type == CELL_REAL)
        put_real(out, cell.real);
    else if (cell.type == CELL_UINT)
        put_unsigned(out, (uint64_t)cell.number);
    else if (cell.type == CELL_BOOL)
        put_raw(out, cell.number ? "true" : "false");
    else if (cell.type == CELL_INT)
        put_integer(out, cell.number);
}

static int append_json(const char *text, size_t size, void *out) {
    bytes_append(out, text, size);
    return 0;
}

void put_json_text(byte_list *out, const char *text) {
    json_t *value = json_text(text);
    json_dump_callback(value, append_json, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

void put_json(byte_list *out, export_cell cell) {
    if (cell.type == CELL_TEXT)
        put_json_text(out, cell.text);
    else if (cell.type == CELL_NULL)
        put_raw(out, "null");
    else
        put_number(out, cell);
}

void put_json_key(byte_list *out, const char *key) {
    put_raw(out, ",\"");
    put_raw(out, key);
    put_raw(out, "\":");
}

static bool looks_like_formula(const char *text) {
    text += strspn(text, " ");
    return *text && strchr("=+-@", *text);
}

void put_csv_text(byte_list *out, const char *raw) {
    char *text = text_printable(raw);
    bool quoted = !*text || strpbrk(text, "\",; ");
    put_raw(out, quoted ? "\"" : "");
    put_raw(out, looks_like_formula(text) ? "'" : "");
    for (const char *at = text; *at; at++)
        bytes_append(out, *at == '"' ? "\"\"" : at, 1 + (*at == '"'));
    put_raw(out, quoted ? "\"" : "");
    free(text);
}
