/* Host stacks as text and JSON. `names` are those of name_frames. */
#pragma once
#include "analysis/stacks.h"
#include "output/json/values.h"

phrase frame_phrase(const tape_dict *dict, const kernel_names *names, int64_t frame);
json_t *json_stack(const tape_dict *dict, const kernel_names *names, int64_t stack);

void print_launch_stacks(const tape_report *report, const report_kernel *kernel,
                         const launch_stacks *found, FILE *out);
void json_write_launch_stacks(json_page *page, const launch_stacks *found);
