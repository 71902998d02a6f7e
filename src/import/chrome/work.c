/* Kernels, copies and memsets, from Kineto's arguments or from the details that XLA writes. */
#include "import/chrome/trace.h"
#include "import/decimal.h"
#include <string.h>
#include <strings.h>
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
    return text && *text >= '0' && *text <= '9' ? amount(text) : -1;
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

/* "Memcpy HtoD (Pageable -> Device)", "MemcpyH2D", "MEMCPYHtoD" or "CopyHostToDevice". An A is an
 * array on the device. */
static tape_direction direction_of(const char *name) {
    const char *rest = name + (!strncasecmp(name, "Memcpy", 6) ? 6 : after(name, "Copy") ? 4 : 0);
    rest += *rest == ' ';
    if (strnlen(rest, 3) < 3)
        return TAPE_DIRECTION_UNKNOWN;
    char from = rest[0], to = *either(detail(rest, "To"), &rest[rest[1] == '2' ? 2 : 3]);
    if (from == 'P' && to == 'P')
        return TAPE_PEER_TO_PEER;
    if (!to || !strchr("HDA", from) || !strchr("HDA", to))
        return TAPE_DIRECTION_UNKNOWN;
    if (from == 'H')
        return to == 'H' ? TAPE_HOST_TO_HOST : TAPE_HOST_TO_DEVICE;
    return to == 'H' ? TAPE_DEVICE_TO_HOST : TAPE_DEVICE_TO_DEVICE;
}

static tape_host_memory host_memory_in(const char *name, const char *details,
                                       tape_direction direction) {
    if (detail(name, "Pageable") || detail(details, ":pageable"))
        return TAPE_PAGEABLE;
    bool known = detail(name, "Pinned") || detail(details, ":pinned") ||
                 direction == TAPE_DEVICE_TO_DEVICE || direction == TAPE_PEER_TO_PEER;
    return known ? TAPE_NOT_PAGEABLE : TAPE_MAYBE_PAGEABLE;
}

tape_kind trace_kind_by_name(const char *name) {
    if (!*name || !strchr("MCFa", *name))
        return TAPE_KERNEL;
    bool says_copy =
        !strncasecmp(name, "Memcpy", 6) || after(name, "CopyHost") || after(name, "CopyDevice");
    if ((says_copy && direction_of(name)) || after(name, "async-copy"))
        return TAPE_COPY;
    bool is_memset =
        !strcasecmp(name, "Memset") || after(name, "Memset ") || !strcmp(name, "FillBuffer");
    return is_memset ? TAPE_MEMSET : TAPE_KERNEL;
}

tape_ref trace_work_site(chrome_trace *trace, const chrome_object *event, tape_kind kind) {
    tape_memset common = {
        .estimated = trace->from_gputape && member(event, CHROME_ESTIMATED),
        .path =
            tape_put_text(trace->dict, trace->from_gputape ? member(event, CHROME_SCOPE) : NULL),
        .in_graph = integer_or(member(event, CHROME_GRAPH), 0) != 0};
    if (kind == TAPE_KERNEL)
        return kernel_site(trace, event, common);
    const char *name = member_or_empty(event, CHROME_NAME), *bytes = member(event, CHROME_BYTES);
    const char *details = member(event, CHROME_COPY_DETAILS);
    bytes = either(bytes, either(detail(details, "size:"),
                                 detail(member(event, CHROME_MEMSET_DETAILS), "num_bytes:")));
    common.bytes = amount_or_unknown(bytes);
    if (kind == TAPE_MEMSET)
        return tape_put_memset(trace->dict, common);
    return tape_put_copy(trace->dict,
                         (tape_copy){.path = common.path,
                                     .in_graph = common.in_graph,
                                     .direction = direction_of(name),
                                     .pageable = host_memory_in(name, details, direction_of(name)),
                                     .bytes = common.bytes,
                                     .estimated = common.estimated});
}
