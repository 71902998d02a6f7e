#include "output/json/values.h"

#include "base/text.h"

json_t *json_with(json_t *object, const json_member *members, size_t count) {
    object = object ? object : json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new_nocheck(object, members[i].key, members[i].value);
    return object;
}

json_t *json_text(const char *text) {
    json_t *value = text ? json_string(text) : json_null();
    if (value)
        return value;
    char *valid = text_valid(text);
    value = json_string(valid);
    free(valid);
    return value;
}

json_t *json_amount(int64_t amount) {
    return amount < 0 ? json_null() : json_integer(amount);
}

json_t *json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_path(const tape_report *report, int64_t path) {
    char *text = path_text(report, path);
    json_t *value = json_text(path ? text : NULL);
    free(text);
    return value;
}

json_t *json_pid(const report_process *process) {
    return json_amount(process ? process->pid : UNKNOWN);
}

json_t *json_uuid(const report_device *device) {
    return json_text(device ? device->uuid : NULL);
}

json_t *json_with_numbers(json_t *object, const char *count_key, const report_numbers *numbers) {
    return JSON_WITH(object, {count_key, json_amount(numbers->count)},
                     {"min", json_number(numbers->min)}, {"mean", json_number(numbers->mean)},
                     {"max", json_number(numbers->max)}, {"last", json_number(numbers->last)});
}

static void begin_member(json_page *page, const char *key) {
    fprintf(page->out, "%s\n  \"%s\": ", page->has_members ? "," : "", key);
    page->has_members = true;
}

static void dump(json_page *page, json_t *value) {
    /* Straight to a file, jansson calls fwrite for every token. */
    char text[4096];
    size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII,
           size = json_dumpb(value, text, sizeof text, flags);
    if (size <= sizeof text)
        fwrite(text, 1, size, page->out);
    else
        json_dumpf(value, page->out, flags);
    json_decref(value);
}

void json_write(json_page *page, const char *key, json_t *value) {
    begin_member(page, key);
    dump(page, value);
}

void json_begin_rows(json_page *page, const char *key) {
    begin_member(page, key);
    fputc('[', page->out);
    page->has_rows = false;
}

void json_write_row(json_page *page, json_t *row) {
    fputs(page->has_rows ? ",\n    " : "\n    ", page->out);
    page->has_rows = true;
    dump(page, row);
}

void json_end_rows(json_page *page) {
    fputs(page->has_rows ? "\n  ]" : "]", page->out);
}

/* With this jansson cannot fail for want of memory and leave a row out. */
static void *allocate_or_stop(size_t size) {
    return allocate(1, size);
}

json_page json_begin_page(tape_report *report, FILE *out) {
    json_set_alloc_funcs(allocate_or_stop, free);
    fputc('{', out);
    return (json_page){report, .out = out};
}

void json_end_page(json_page *page) {
    fputs("\n}\n", page->out);
}
