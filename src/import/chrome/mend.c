#include "import/chrome/mend.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { LOOKAHEAD = 64 << 10, LONGEST_KEY = 200, SECOND_GUESS = 4096 };

static bool is_one_of(char letter, const char *letters) {
    return letter && strchr(letters, letter);
}

static bool starts_with(const char *at, const char *end, const char *word) {
    return (size_t)(end - at) >= strlen(word) && !memcmp(at, word, strlen(word));
}

static const char *skip_space(const char *at, const char *end) {
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at;
}

/* Here and below, text that ends too early to tell may be anything. */
static bool may_be_key(const char *at, const char *end) {
    if (*at++ != '"')
        return false;
    const char *quote = memchr(at, '"', (size_t)MIN(end - at, LONGEST_KEY));
    if (!quote)
        return end - at < LONGEST_KEY;
    at = skip_space(quote + 1, end);
    return at == end || *at == ':';
}

/* Whether JSON can go on like this after the string that is being read. */
static bool may_follow(const json_mender *self, const char *at, const char *end) {
    int depth = self->depth;
    at = skip_space(at, end);
    if (self->closers[depth] == '}' && self->previous != ':')
        return at == end || *at == ':';
    for (; at < end && depth && *at == self->closers[depth]; depth--)
        at = skip_space(at + 1, end);
    if (at == end || !depth || *at != ',')
        return at == end;
    at = skip_space(at + 1, end);
    if (at == end || *at == self->closers[depth] || *at == ',')
        return true;
    return self->closers[depth] == '}' ? may_be_key(at, end) : is_one_of(*at, "\"{[-0123456789tfn");
}

/* Where backslashes are bare, the one in "torch\nn" is too. */
static bool is_escape(const json_mender *self, const char *at, const char *end) {
    for (int i = 1; *at == 'u' && i <= 4 && at + i < end; i++)
        if (!isxdigit((unsigned char)at[i]))
            return false;
    return is_one_of(*at, self->has_bare_backslashes ? "\"u" : "\"u\\/bfnrt");
}

typedef struct {
    const char *quote; /* that ends it as JSON; `end` if there is none */
    bool has_control, has_bare_backslash;
} strict_string;

static strict_string read_strictly(const json_mender *self, const char *at, const char *end) {
    strict_string found = {0};
    for (; at < end && *at != '"'; at++) {
        found.has_control |= (unsigned char)*at < ' ';
        if (*at == '\\' && at + 1 < end)
            found.has_bare_backslash |= !is_escape(self, ++at, end);
    }
    found.quote = at;
    return found;
}

static bool opens_quotation(const char *quote, const char *end) {
    return !isalnum((unsigned char)quote[-1]) && quote + 1 < end &&
           isalnum((unsigned char)quote[1]);
}

/* The quote that ends a string in which nothing is escaped. One that closes a quotation, or a pair
 * inside brackets as in `{"a": "", "c": "d"}`, is only the second guess. No string runs into the
 * next event. */
static const char *likeliest_end(const json_mender *self, const char *at, const char *limit,
                                 const char *end) {
    const char *second_guess = NULL;
    int brackets = 0;
    bool quotes = false;
    for (bool in_pair = false; at < limit && !(second_guess && *at == '\n'); at++) {
        if (!second_guess)
            brackets += is_one_of(*at, "{[(") - is_one_of(*at, "}])");
        if (*at != '"')
            continue;
        if (starts_with(at, end, "\"ph\":"))
            break;
        bool may_end = may_follow(self, at + 1, end);
        if (may_end && (!in_pair || (brackets <= 0 && !quotes)))
            return at;
        if (may_end && !second_guess) {
            second_guess = at;
            limit = at + MIN(limit - at, SECOND_GUESS);
        }
        in_pair = !in_pair;
        quotes = in_pair && opens_quotation(at, end);
    }
    return second_guess;
}

static mended_text escaped(json_mender *self, const char *opening, const char *closing) {
    enum { ESCAPE_BYTES = 6 };
    size_t used = (size_t)(closing + 1 - opening);
    LIST_RESERVE(self->replacement, used * ESCAPE_BYTES);
    char *out = self->replacement.items;
    *out++ = '"';
    for (const char *at = opening + 1; at < closing; at++) {
        if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\')
            out += snprintf(out, ESCAPE_BYTES + 1, "\\u%04x", *at);
        else
            *out++ = *at;
    }
    *out++ = '"';
    return (mended_text){self->replacement.items, (size_t)(out - self->replacement.items), used};
}

static mended_text unchanged(const char *from, const char *to) {
    return (mended_text){from, (size_t)(to - from), (size_t)(to - from)};
}

static bool lacks_comma(const char *at, const char *end) {
    at = skip_space(at, end);
    return end - at > 1 && isalpha((unsigned char)at[1]) && may_be_key(at, end);
}

static mended_text next_string(json_mender *self, const char *at, const char *end, bool is_last) {
    strict_string strict = read_strictly(self, at + 1, end);
    if (!is_last && end - strict.quote < LOOKAHEAD)
        return (mended_text){0};
    const char *after = strict.quote + (strict.quote < end);
    if (strict.quote < end && !strict.has_control && !strict.has_bare_backslash &&
        (may_follow(self, after, end) || lacks_comma(after, end)))
        return unchanged(at, after);
    const char *closing = likeliest_end(self, at + 1, after + MIN(end - after, LOOKAHEAD), end);
    if (closing) {
        self->has_bare_backslashes |= strict.has_bare_backslash;
        return escaped(self, at, closing);
    }
    bool is_cut_off = is_last && self->mended && !memchr(at, '\n', (size_t)(end - at));
    return is_cut_off ? (mended_text){"", 0, (size_t)(end - at)} : unchanged(at, after);
}

static mended_text next_token(json_mender *self, const char *at, const char *end, bool is_last) {
    static const char *const no_values[] = {"inf",      "-inf",      "nan",  "-nan", "NaN",  "N/A",
                                            "Infinity", "-Infinity", "None", "True", "False"};
    if (*at == '"')
        return next_string(self, at, end, is_last);
    if (self->previous == ':' && is_one_of(*at, ",}"))
        return (mended_text){"null", 4, 0};
    const char *next = *at == ',' ? skip_space(at + 1, end) : end;
    if (*at == ',' && (self->previous == '{' || (next < end && is_one_of(*next, ",]}"))))
        return (mended_text){"", 0, 1};
    for (size_t i = 0; is_one_of(self->previous, ":,[") && i < COUNT_OF(no_values); i++)
        if (*at == *no_values[i] && starts_with(at, end, no_values[i]))
            return (mended_text){"null", 4, strlen(no_values[i])};
    return unchanged(at, at + 1);
}

static void follow(json_mender *self, char token) {
    self->previous = token;
    if ((token == '{' || token == '[') && self->depth <= CHROME_MAX_DEPTH)
        self->closers[++self->depth] = token == '{' ? '}' : ']';
    else if ((token == '}' || token == ']') && self->depth)
        self->depth--;
}

mended_text mend_next(json_mender *self, const char *text, size_t size, bool is_last) {
    const char *at = text, *end = text + size;
    while ((at = skip_space(at, end)) < end && (is_last || end - at >= LOOKAHEAD)) {
        mended_text token = next_token(self, at, end, is_last);
        if (!token.text || (token.text != at && at > text))
            break;
        if (token.size)
            follow(self, *token.text);
        if (token.text != at) {
            self->mended++;
            return token;
        }
        at += token.used;
    }
    return unchanged(text, at);
}
