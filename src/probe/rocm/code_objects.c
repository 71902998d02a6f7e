#include "probe/rocm/code_objects.h"

#include "base/paths.h"
#include "probe/channel_files.h"
#include "probe/names.h"
#include "probe/rocm/tracing.h"
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The symbol is that of the kernel's descriptor; its code has the name without this. */
#define DESCRIPTOR_SUFFIX ".kd"
enum { PAGE_KERNELS = 1024, PAGES = 1 << 14 };

/* Never freed: kernels refer to it. */
struct code_object {
    uint64_t id;
    const void *bytes; /* NULL once it is unloaded */
    size_t size;
    _Atomic uint32_t used_in; /* epochs, since each recording needs its own copy */
    uint32_t offered_in;
    code_object *older;
};

typedef struct {
    _Atomic(const char *) symbol; /* the SDK's; publishes the rest */
    _Atomic name_id name;         /* made on first use, as most kernels have none */
    uint16_t registers;
    uint32_t static_lds;
    code_object *object;
} kernel;

/* Keeps an object from being unloaded while it is copied. No launch takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(code_object *) newest;
static _Atomic bool any_to_offer;
static _Atomic(kernel *) pages[PAGES]; /* the SDK counts kernel ids up from 1 */

static void offer(code_object *object) {
    uint32_t epoch = atomic_load(&probe.epoch);
    if (object->used_in != epoch || object->offered_in == epoch || !epoch)
        return;
    object->offered_in = epoch;
    if (!object->bytes || !channel_offer_binary(object->bytes, object->size))
        probe_count(DROPPED_BINARIES, 1);
}

void code_objects_offer(void) {
    pthread_mutex_lock(&lock);
    if (atomic_exchange(&any_to_offer, false))
        for (code_object *object = newest; object; object = object->older)
            offer(object);
    pthread_mutex_unlock(&lock);
}

void code_object_was_used(code_object *object) {
    uint32_t epoch = atomic_load_explicit(&probe.epoch, memory_order_relaxed);
    if (object && atomic_load_explicit(&object->used_in, memory_order_relaxed) != epoch) {
        object->used_in = epoch;
        any_to_offer = true;
    }
}

/* The runtime has every object in memory, also one that came from a file. */
static code_object *load(const rocprofiler_callback_tracing_code_object_load_data_t *data) {
    code_object *object = calloc(1, sizeof *object);
    if (!object)
        return NULL;
    object->id = data->code_object_id;
    if (data->storage_type == ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_MEMORY) {
        object->bytes = (const void *)(uintptr_t)data->memory_base;
        object->size = data->memory_size;
    }
    object->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &object->older, object))
        continue;
    return object;
}

static void unload(code_object *object) {
    job_context entered = probe_enter();
    pthread_mutex_lock(&lock);
    offer(object);
    object->bytes = NULL;
    pthread_mutex_unlock(&lock);
    probe_leave(entered);
}

static kernel *place_for(rocprofiler_kernel_id_t id) {
    if (id / PAGE_KERNELS >= PAGES)
        return NULL;
    _Atomic(kernel *) *slot = &pages[id / PAGE_KERNELS];
    kernel *page = *slot, *fresh = page ? NULL : calloc(PAGE_KERNELS, sizeof *fresh);
    if (fresh && atomic_compare_exchange_strong(slot, &page, fresh))
        page = fresh;
    else
        free(fresh);
    return page ? &page[id % PAGE_KERNELS] : NULL;
}

static void
add_kernel(const rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *data) {
    kernel *added = place_for(data->kernel_id);
    if (!added || added->symbol)
        return;
    added->object = newest;
    while (added->object && added->object->id != data->code_object_id)
        added->object = added->object->older;
    added->registers = (uint16_t)MIN(data->arch_vgpr_count + data->accum_vgpr_count, UINT16_MAX);
    added->static_lds = data->group_segment_size;
    added->symbol = data->kernel_name;
}

void on_code_object(rocprofiler_callback_tracing_record_t event, rocprofiler_user_data_t *kept,
                    void *unused) {
    (void)unused;
    if (rocm_tracing_is_over())
        return;
    if (event.operation == ROCPROFILER_CODE_OBJECT_LOAD && is_entry(&event)) {
        rocm_tracing_join(); /* for programs that use HSA without HIP */
        kept->ptr = load(event.payload);
    } else if (event.operation == ROCPROFILER_CODE_OBJECT_LOAD && kept->ptr) {
        unload(kept->ptr);
    } else if (event.operation == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER &&
               is_entry(&event)) {
        add_kernel(event.payload);
    }
}

static name_id name_of(const char *symbol) {
    if (!has_suffix(symbol, DESCRIPTOR_SUFFIX))
        return name_intern(symbol);
    char *bare = strndup(symbol, strlen(symbol) - strlen(DESCRIPTOR_SUFFIX));
    name_id name = bare ? name_intern(bare) : NAME_LOST;
    free(bare);
    return name;
}

kernel_facts kernel_with_id(rocprofiler_kernel_id_t id) {
    kernel *known = place_for(id);
    const char *symbol = known ? known->symbol : NULL;
    if (!symbol)
        return (kernel_facts){.name = NAME_LOST};
    if (!known->name)
        known->name = name_of(symbol);
    return (kernel_facts){known->name, known->registers, known->static_lds, known->object};
}
