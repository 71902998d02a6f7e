/* What events were: dictionary entries, as arrays of a kind and its fields. A path also gets
 * the state of a pipeline that it names. */
#include "output/json/values.h"
#include "output/view/view.h"
#include "tape/stage_states.h"

static int64_t with_short_name(tape_view *view, int64_t mangled) {
    return mangled ? tape_put_text(view->shown,
                                   names_of_kernel(view->names, (tape_ref)mangled).short_name)
                   : 0;
}

static tape_ref show(tape_view *view, tape_ref site, bool for_many) {
    const tape_dict *dict = view->line->dict;
    tape_kind kind = tape_kind_of(dict, site);
    bool names_kernel = kind == TAPE_KERNEL || kind == TAPE_LAUNCH || kind == TAPE_HANG;
    const int64_t *original = tape_fields(dict, site);
    int64_t fields[TAPE_MAX_FIELDS];
    for (int i = 0; i < tape_kinds[kind].field_count; i++) {
        tape_kind target = tape_kinds[kind].fields[i].refers_to;
        bool says_where = target == TAPE_THREAD || target == TAPE_STREAM || target == TAPE_PROCESS;
        if (!target)
            fields[i] = original[i];
        else if (for_many && says_where)
            fields[i] = 0;
        else if (names_kernel && !strcmp(tape_kinds[kind].fields[i].name, "name"))
            fields[i] = with_short_name(view, original[i]);
        else
            fields[i] = tape_import(view->shown, dict, original[i]);
    }
    return tape_put(view->shown, kind, fields);
}

tape_ref view_shown(tape_view *view, tape_ref site, bool for_many) {
    uint64_t key = (uint64_t)site << 1 | for_many, ref = map_get(&view->shown_by_site, key);
    if (!ref)
        map_put(&view->shown_by_site, key, ref = show(view, site, for_many));
    return (tape_ref)ref;
}

size_t view_list_entries(tape_view *view, size_t known, view_list *list) {
    for (; known < tape_dict_count(view->shown); known++) {
        tape_kind kind = tape_kind_of(view->shown, (int64_t)known);
        if (!known || kind == TAPE_TEXT) {
            json_t *text = json_text(known ? tape_get_text(view->shown, (int64_t)known) : NULL);
            fputc(',', list->out);
            json_dumpf(text, list->out, JSON_ENCODE_ANY);
            json_decref(text);
            continue;
        }
        const int64_t *fields = tape_fields(view->shown, (int64_t)known);
        fprintf(list->out, ",[%d", kind);
        for (int i = 0; i < tape_kinds[kind].field_count; i++)
            fprintf(list->out, ",%lld", (long long)fields[i]);
        if (kind == TAPE_PATH)
            fprintf(list->out, ",%d", stage_state_of(view->shown, (int64_t)known));
        fputc(']', list->out);
    }
    return known;
}
