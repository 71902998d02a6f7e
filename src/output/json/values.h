/* Values for jansson, with null for what is unknown, and a writer that holds one row at a time. */
#pragma once
#include "output/wording.h"
#include <jansson.h>

typedef struct {
    const char *key;
    json_t *value;
} json_member;

/* Takes over the values. With `object` NULL it makes one. */
json_t *json_with(json_t *object, const json_member *members, size_t count);
#define JSON_WITH(object, ...)                      \
    json_with(object, (json_member[]){__VA_ARGS__}, \
              sizeof((json_member[]){__VA_ARGS__}) / sizeof(json_member))
#define JSON_OBJECT(...) JSON_WITH(NULL, __VA_ARGS__)

json_t *json_text(const char *text);
json_t *json_amount(int64_t amount); /* null when it is negative */
json_t *json_number(double number);
json_t *json_path(const tape_report *report, int64_t path);
json_t *json_pid(const report_process *process);
json_t *json_uuid(const report_device *device);
json_t *json_with_numbers(json_t *object, const char *count_key, const report_numbers *numbers);

/* The members of the report's one object. */
typedef struct {
    tape_report *report;
    FILE *out;
    bool has_members, has_rows;
} json_page;

json_page json_begin_page(tape_report *report, FILE *out);
void json_end_page(json_page *page);
void json_write(json_page *page, const char *key, json_t *value);
void json_begin_rows(json_page *page, const char *key);
void json_write_row(json_page *page, json_t *row);
void json_end_rows(json_page *page);

/* `row` is an expression of `item`, which points to each of the list in turn. */
#define JSON_ROWS(page, key, list, row)       \
    do {                                      \
        json_begin_rows(page, key);           \
        LIST_EACH(item, (page)->report->list) \
            json_write_row(page, row);        \
        json_end_rows(page);                  \
    } while (0)

/* One file each. */
void json_write_endings(json_page *page);
void json_write_work(json_page *page);
void json_write_pipelines(json_page *page);
void json_write_findings(json_page *page);
void json_write_idle(json_page *page); /* and energy */

json_t *json_kernel(tape_report *report, const report_kernel *kernel);

/* The evidence of findings that have a subject. */
json_t *json_fault(tape_report *report, const void *subject);
json_t *json_hang(tape_report *report, const void *subject);
json_t *json_death(tape_report *report, const void *process);
json_t *json_throttle(tape_report *report, const void *subject);
json_t *json_bottleneck(tape_report *report, const void *subject);
