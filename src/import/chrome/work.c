/* Kernels, copies and memsets, from Kineto's arguments or from the details that XLA writes. */
#include "import/chrome/trace.h"
#include "import/decimal.h"
#include <string.h>
#include <sys/param.h>

/* What follows `label` in a text like "regs:16 grid:1,1,1". */
static const char *detail(const char *details, const char *label) {
    const char *found = details ? strstr(details, label) : NULL;
    return found ? found + strlen(label) : NULL;
}

static const char *either(const char *text, const char *other) {
    return text ? text : other;
}

static int64_t amount(const char *text) {
    int64_t value = text ? strtoll(text, NULL, 10) : 0;
    return MAX(value, 0);
}

static int64_t amount_or_unknown(const char *text) {
    return text ? amount(text) : -1;
}

static void read_extent(const char *text, int64_t *x, int64_t *y, int64_t *z) {
    *x = amount(text);
    text = detail(text, ",");
    *y = amount(text);
    *z = amount(detail(text, ","));
}

static tape_ref kernel_site(chrome_trace *trace, const chrome_object *event, tape_memset common) {
    const char *details = member(event, CHROME_KERNEL_DETAILS);
    tape_kernel kernel = {
        .path = common.path,
        .in_graph = common.in_graph,
        .estimated = common.estimated,
        .name = tape_put_text(trace->dict, either(member(event, CHROME_NAME), "")),
        .registers =
            amount_or_unknown(either(member(event, CHROME_REGISTERS), detail(details, "regs:"))),
        .static_shared = amount_or_unknown(
            either(member(event, CHROME_SHARED), detail(details, "static_shared:"))),
        .dynamic_shared = amount(detail(details, "dynamic_shared:")),
        .local_per_thread = -1};
    read_extent(either(member(event, CHROME_GRID), detail(details, "grid:")), &kernel.grid_x,
                &kernel.grid_y, &kernel.grid_z);
    read_extent(either(member(event, CHROME_BLOCK), detail(details, "block:")), &kernel.block_x,
                &kernel.block_y, &kernel.block_z);
    return tape_put_kernel(trace->dict, kernel);
}

/* "Memcpy HtoD (Pageable -> Device)" or "MemcpyH2D". An A is an array on the device. */
static tape_direction direction_of(const char *name) {
    const char *rest = either(detail(name, "emcpy"), "");
    rest += *rest == ' ';
    if (strnlen(rest, 3) < 3)
        return TAPE_DIRECTION_UNKNOWN;
    char from = rest[0], to = rest[rest[1] == '2' ? 2 : 3];
    if (from == 'P' && to == 'P')
        return TAPE_PEER_TO_PEER;
    if (!to || !strchr("HDA", from) || !strchr("HDA", to))
        return TAPE_DIRECTION_UNKNOWN;
    if (from == 'H')
        return to == 'H' ? TAPE_HOST_TO_HOST : TAPE_HOST_TO_DEVICE;
    return to == 'H' ? TAPE_DEVICE_TO_HOST : TAPE_DEVICE_TO_DEVICE;
}

tape_ref trace_work_site(chrome_trace *trace, const chrome_object *event, tape_kind kind) {
    tape_memset common = {
        .estimated = trace->from_gputape && member(event, CHROME_ESTIMATED),
        .path =
            tape_put_text(trace->dict, trace->from_gputape ? member(event, CHROME_SCOPE) : NULL),
        .in_graph = integer_or(member(event, CHROME_GRAPH), 0) != 0};
    if (kind == TAPE_KERNEL)
        return kernel_site(trace, event, common);
    const char *name = member(event, CHROME_NAME), *bytes = member(event, CHROME_BYTES);
    const char *details = member(event, CHROME_COPY_DETAILS);
    bytes = either(bytes, either(detail(details, "size:"),
                                 detail(member(event, CHROME_MEMSET_DETAILS), "num_bytes:")));
    common.bytes = bytes ? amount(bytes) : NO_NUMBER;
    if (kind == TAPE_MEMSET)
        return tape_put_memset(trace->dict, common);
    return tape_put_copy(trace->dict, (tape_copy){.path = common.path,
                                                  .in_graph = common.in_graph,
                                                  .direction = direction_of(name),
                                                  .pageable = detail(name, "Pageable") ||
                                                              detail(details, ":pageable"),
                                                  .bytes = common.bytes,
                                                  .estimated = common.estimated});
}
