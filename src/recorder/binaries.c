#include "recorder/binaries.h"

#include "base/units.h"
#include "recorder/rules.h"
#include "tape/binaries.h"
#include "tape/folder.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

_Static_assert(MAX_BINARY_BYTES == TAPE_MAX_BINARY, "the tape takes all that a probe offers");

typedef struct packed_binary {
    file_name offer, name;
    byte_list packed;
} packed_binary;

typedef struct {
    recorder *rec;
    int session, tape;
} intake;

static int open_session(const recorder *rec) {
    return open(rec->joined.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_known(const intake *from, const file_name *name) {
    const binary_intake *state = &from->rec->binaries;
    for (size_t i = 0; i < state->waiting.count; i++)
        if (!strcmp(state->waiting.items[i].name.text, name->text))
            return true;
    return binary_is_kept(from->tape, name);
}

static bool has_room(recorder *rec, size_t size) {
    int64_t share = binaries_share(rules_tape_bytes(&rec->chosen));
    if (rec->binaries.bytes + (int64_t)size <= share)
        return true;
    if (!rec->binaries.told_of_excess)
        emit_note(rec, NULL,
                  "some GPU binaries were not kept, so their kernels have no disassembly: they may "
                  "take %s, an eighth of --max-size",
                  format_size(share).text);
    rec->binaries.told_of_excess = true;
    return false;
}

static bool pack_if_new(const intake *from, packed_binary *binary) {
    byte_list content = {0};
    int file =
        openat(from->session, binary->offer.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 && file_read(file, MAX_BINARY_BYTES, &content) && content.count) {
        binary->name = binary_name(&content);
        if (!is_known(from, &binary->name))
            binary_pack(&content, &binary->packed);
    }
    file_close(file);
    LIST_FREE(content);
    return binary->packed.count;
}

static void take_offer(const char *name, void *context) {
    const intake *from = context;
    recorder *rec = from->rec;
    if (fnmatch("*" BINARY_SUFFIX, name, 0) != 0)
        return;
    packed_binary binary = {0};
    snprintf(binary.offer.text, sizeof binary.offer.text, "%s", name);
    if (pack_if_new(from, &binary) && has_room(rec, binary.packed.count)) {
        rec->binaries.bytes += (int64_t)binary.packed.count;
        *LIST_PUSH(rec->binaries.waiting) = binary;
    } else {
        LIST_FREE(binary.packed);
        unlinkat(from->session, name, 0);
    }
    rec->changed = true;
}

void binaries_prepare(recorder *rec) {
    uint32_t offers = atomic_load(&rec->joined.shared->binary_offers);
    if (offers != rec->binaries.offers_seen) {
        failure why;
        intake from = {rec, open_session(rec), tape_open_folder(rec->config.tape, &why)};
        rec->binaries.offers_seen = offers;
        rec->binaries.bytes = binaries_bytes(from.tape);
        folder_visit(from.session, take_offer, &from);
        file_close(from.session);
        file_close(from.tape);
    }
    tape_writer_reserve(rec->writer, rec->binaries.bytes);
}

/* An offer goes only once it is in the tape, so a recorder that takes over finds the rest. */
void binaries_store(recorder *rec) {
    if (!rec->binaries.waiting.count)
        return;
    failure why;
    int offers = open_session(rec), tape = tape_open_folder(rec->config.tape, &why);
    LIST_EACH(binary, rec->binaries.waiting) {
        if (!binary_write(tape, rec->track, &binary->name, &binary->packed))
            emit_note(rec, NULL, "a GPU binary was not kept: %s", strerror(errno));
        unlinkat(offers, binary->offer.text, 0);
        LIST_FREE(binary->packed);
    }
    LIST_FREE(rec->binaries.waiting);
    file_close(offers);
    file_close(tape);
}
