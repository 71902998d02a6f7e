#include "output/export/site_cache.h"

enum { USUAL_BYTES = 32 << 20, MOST_DOUBLINGS = 4 };

/* It grows only for sites that keep coming back, since preparing one takes as long as 20 events. */
static void make_room(site_cache *cache) {
    if (cache->repeats > cache->prepared.count / 4 && cache->doublings < MOST_DOUBLINGS) {
        cache->doublings++;
    } else {
        LIST_EACH(old, cache->prepared)
            cache->sites.items[*old].kind = TAPE_NONE;
        cache->prepared.count = cache->bytes.count = 0;
    }
    cache->repeats = 0;
}

void site_cache_prepare(site_cache *cache, export_names *names, tape_ref site,
                        site_renderer *render, void *context) {
    if (cache->bytes.count > (size_t)USUAL_BYTES << cache->doublings)
        make_room(cache);
    cache->repeats += LIST_AT(cache->sites, site)->size > 0;
    site_row row;
    describe_site(names, site, &row);
    size_t start = cache->bytes.count;
    render(context, &row, &cache->bytes);
    cache->sites.items[site] =
        (cached_site){(uint32_t)start, (uint32_t)(cache->bytes.count - start), (uint8_t)row.kind,
                      (uint8_t)row.reading};
    *LIST_PUSH(cache->prepared) = site;
}

void site_cache_free(site_cache *cache) {
    LIST_FREE(cache->sites);
    LIST_FREE(cache->prepared);
    LIST_FREE(cache->bytes);
}
