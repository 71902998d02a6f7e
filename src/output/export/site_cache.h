/* What a format writes for every event of a site, prepared once. It is emptied when it grows large,
 * so that a million distinct names need no more memory than a few. All zeros is an empty one. */
#pragma once
#include "output/export/columns.h"
#include "tape/codec/bytes.h"

typedef struct {
    uint32_t start, size;
    uint8_t kind, reading; /* TAPE_NONE: it has not been prepared */
} cached_site;

typedef struct {
    LIST(cached_site) sites;
    LIST(tape_ref) prepared;
    byte_list bytes;
    size_t repeats; /* sites prepared anew, since it was last full */
    int doublings;
} site_cache;

typedef void site_renderer(void *context, const site_row *row, byte_list *out);

void site_cache_prepare(site_cache *cache, export_names *names, tape_ref site,
                        site_renderer *render, void *context);
void site_cache_free(site_cache *cache);

static inline cached_site site_cache_get(site_cache *cache, export_names *names, tape_ref site,
                                         site_renderer *render, void *context) {
    if (site >= cache->sites.count || !cache->sites.items[site].kind)
        site_cache_prepare(cache, names, site, render, context);
    return cache->sites.items[site];
}

/* `site` must be the last that was got. */
static inline void put_cached(byte_list *out, const site_cache *cache, cached_site site) {
    if (site.size)
        bytes_append(out, cache->bytes.items + site.start, site.size);
}
