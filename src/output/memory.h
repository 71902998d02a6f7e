/* Who held memory: the report's section, its JSON, and the finding for a failed allocation. */
#pragma once
#include "output/findings.h"
#include "output/text/sections.h"

const char *memory_name(int64_t memory); /* an identifier; NULL if it is none of tape_memory */

void print_memory(const text_page *page);
finding_wording word_out_of_memory;

void json_write_memory(json_page *page);
json_t *json_out_of_memory(tape_report *report, const void *pool);
