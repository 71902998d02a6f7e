#include "tape/follower.h"

#include "base/hash.h"
#include "base/map.h"
#include "tape/attendance.h"
#include "tape/codec/unpacker.h"
#include "tape/folder.h"
#include "tape/track/head.h"
#include <fcntl.h>
#include <unistd.h>

/* A segment that has grown is unpacked from its start again, so one unpacker serves all tracks. */
typedef struct {
    track_id id;
    track_head head;
    int64_t segment;
    size_t bytes_read, events_given; /* of that segment */
} followed_track;

struct tape_follower {
    const char *tape;
    int folder;
    LIST(followed_track) tracks;
    map known_names;
    size_t current;
    int64_t missed;

    tape_unpacker *unpacker;
    byte_list bytes;
    bool unpacking, new_dict;
    size_t events_unpacked;
};

tape_follower *follower_open(const char *tape, failure *why) {
    int folder = tape_open_folder(tape, why);
    if (folder < 0)
        return NULL;
    tape_follower *follower = allocate(1, sizeof *follower);
    follower->tape = tape;
    follower->folder = folder;
    follower->unpacker = unpacker_new();
    return follower;
}

void follower_close(tape_follower *follower) {
    if (!follower)
        return;
    close(follower->folder);
    unpacker_free(follower->unpacker);
    LIST_FREE(follower->tracks);
    LIST_FREE(follower->bytes);
    map_free(&follower->known_names);
    free(follower);
}

static void find_new_tracks(tape_follower *follower) {
    name_list names = folder_tracks(follower->folder);
    LIST_EACH(name, names) {
        uint64_t key = hash_text(name->text);
        if (!map_get(&follower->known_names, key))
            *LIST_PUSH(follower->tracks) =
                (followed_track){{follower->folder, *name}, head_empty(), .segment = 1};
        map_put(&follower->known_names, key, 1);
    }
    LIST_FREE(names);
}

follower_outlook follower_look(tape_follower *follower) {
    find_new_tracks(follower);
    follower_outlook outlook = {0};
    LIST_EACH(track, follower->tracks) {
        int file = track_open(&track->id, FILE_HEAD, 0, O_RDONLY);
        bool has_writer = head_has_writer(file);
        bool has_only_rings = !has_writer && tape_has_rings(follower->tape, track->id.name.text);
        outlook.goes_on |= has_writer || has_only_rings;
        outlook.lacks_recorder |= has_only_rings;
        track_head head;
        if (!head_read(file, &head))
            track->head = head;
        file_close(file);
    }
    follower->current = 0;
    return outlook;
}

static void go_to_segment(followed_track *track, int64_t number) {
    track->segment = number;
    track->bytes_read = track->events_given = 0;
}

/* False when the track has nothing new. */
static bool begin_segment(tape_follower *follower, followed_track *track) {
    const track_head *head = &track->head;
    if (track->segment < head->first_segment) {
        follower->missed += head->first_segment - track->segment;
        go_to_segment(track, head->first_segment);
    }
    if (track->segment > head->last_segment ||
        (track->segment == head->last_segment && (int64_t)track->bytes_read == head->last_size))
        return false;
    int file = track_open(&track->id, FILE_SEGMENT, track->segment, O_RDONLY);
    follower->missed +=
        head_read_segment(head, file, track->segment, &follower->bytes) == DAMAGE_MISSING;
    file_close(file);
    unpacker_open_segment(follower->unpacker, track->segment, follower->bytes.items,
                          follower->bytes.count);
    follower->events_unpacked = 0;
    return follower->unpacking = true;
}

static bool unpack_news(tape_follower *follower, followed_track *track, tape_reading *reading) {
    while (unpacker_next(follower->unpacker, reading)) {
        follower->new_dict |= reading->new_dict;
        follower->events_unpacked += reading->batch.count;
        if (follower->events_unpacked <= track->events_given)
            continue;
        size_t news = follower->events_unpacked - track->events_given;
        reading->batch.events += reading->batch.count - news;
        reading->batch.count = news;
        reading->origin = TAPE_FROM_SEGMENT;
        reading->new_dict = follower->new_dict;
        follower->new_dict = false;
        track->events_given += news;
        return true;
    }
    if (track->segment < track->head.last_segment)
        go_to_segment(track, track->segment + 1);
    else
        track->bytes_read = (size_t)track->head.last_size;
    return follower->unpacking = false;
}

bool follower_next(tape_follower *follower, tape_reading *reading, const char **name) {
    while (follower->current < follower->tracks.count) {
        followed_track *track = &follower->tracks.items[follower->current];
        *name = track->id.name.text;
        if (!follower->unpacking && !begin_segment(follower, track))
            follower->current++;
        else if (unpack_news(follower, track, reading))
            return true;
    }
    return false;
}

int64_t follower_missed(const tape_follower *follower) {
    return follower->missed;
}
