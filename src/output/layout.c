#include "output/layout.h"

#include "base/hash.h"
#include "base/text.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

phrase words(const char *format, ...) {
    phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

void add_words(phrase *sentence, const char *format, ...) {
    size_t used = strlen(sentence->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence->text + used, sizeof sentence->text - used, format, arguments);
    va_end(arguments);
}

/* Steps over one character of valid UTF-8 and returns its columns, counting at least one. */
static int step(const char **text) {
    if ((unsigned char)**text < 0x80)
        return (*text)++, 1;
    locale_t previous = uselocale(utf8_locale());
    wchar_t character = 0;
    size_t size = mbrtowc(&character, *text, 4, &(mbstate_t){0});
    int columns = wcwidth(character);
    uselocale(previous);
    *text += size > 4 ? 1 : size;
    return columns > 1 ? columns : 1;
}

int columns_of(const char *printable) {
    int columns = 0;
    while (*printable)
        columns += step(&printable);
    return columns;
}

/* The end of the longest beginning that fits. */
static const char *fitting_end(const char *text, int columns) {
    for (const char *next = text; *next && (columns -= step(&next)) >= 0;)
        text = next;
    return text;
}

int bytes_that_fit(const char *printable, int columns) {
    return (int)(fitting_end(printable, columns) - printable);
}

phrase fitted(const char *text, int columns) {
    char *printable = text_printable(text ? text : "unknown");
    int all = columns_of(printable);
    phrase result = words("%s", printable);
    if (all > columns) {
        int kept = columns - (int)strlen("... #1234abcd") - 1;
        const char *head_end = fitting_end(printable, kept / 2);
        result =
            words("%.*s...%s #%08" PRIx32, (int)(head_end - printable), printable,
                  fitting_end(printable, all - (kept - kept / 2)), (uint32_t)hash_text(printable));
    }
    free(printable);
    return result;
}

static const quantity NOT_KNOWN = {"-"};

quantity count_text(int64_t count) {
    if (count < 0)
        return NOT_KNOWN;
    quantity digits;
    quantity result = {""};
    int length = snprintf(digits.text, sizeof digits.text, "%" PRId64, count);
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits.text[i];
    }
    return result;
}

quantity duration_text(int64_t ns) {
    return ns < 0 ? NOT_KNOWN : format_duration(ns);
}

quantity size_text(int64_t bytes) {
    return bytes < 0 ? NOT_KNOWN : format_size(bytes);
}

quantity share_text(double share) {
    quantity result = NOT_KNOWN;
    if (share > 0 && share < 0.00005)
        result = (quantity){"<0.01%"};
    else if (isfinite(share))
        snprintf(result.text, sizeof result.text, share > 0 && share < 0.01 ? "%.2f%%" : "%.1f%%",
                 share * 100);
    return result;
}

quantity number_text(double number) {
    quantity result = NOT_KNOWN;
    if (number >= 1000 && number < 1e12)
        result = count_text((int64_t)round(number));
    else if (isfinite(number))
        snprintf(result.text, sizeof result.text, "%.4g", number);
    return result;
}

quantity estimate_text(quantity value) {
    quantity result = {""};
    if (strcmp(value.text, NOT_KNOWN.text) != 0)
        snprintf(result.text, sizeof result.text, "~%.30s", value.text);
    return result;
}

quantity marked_if(bool estimated, quantity value) {
    return estimated && strcmp(value.text, NOT_KNOWN.text) != 0 ? estimate_text(value) : value;
}

quantity lower_bound_text(int64_t count) {
    quantity result;
    snprintf(result.text, sizeof result.text, ">=%.29s", count_text(count).text);
    return result;
}

phrase counted(int64_t count, const char *one, const char *many) {
    return words("%s %s", count_text(count).text, count == 1 ? one : many);
}

void print_heading(FILE *out, const char *heading) {
    fputc('\n', out);
    print_line(out, 0, "%s", heading);
}

void print_line(FILE *out, int indent, const char *format, ...) {
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    char *printable = text_printable(line);
    int margin = indent;
    for (const char *rest = printable; *rest; margin = indent + 2) {
        const char *end = fitting_end(rest, PAGE_COLUMNS - margin);
        const char *space = *end ? memrchr(rest + 1, ' ', (size_t)(end - rest)) : NULL;
        end = space ? space : end;
        fprintf(out, "%*s%.*s\n", margin, "", (int)(end - rest), rest);
        rest = end + (*end == ' ');
    }
    free(printable);
}
