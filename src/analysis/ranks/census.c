/* A track is one recording, so it is of one job. Its processes may still name two: under srun,
 * torchrun has a rank of Slurm's, and its workers have their own. The job with most ranks in the
 * track counts, or else the larger, or the later. Workers that share a rank, such as data loaders,
 * are in one track with it. */
#include "analysis/ranks/census.h"

#include "base/hash.h"
#include "base/text.h"

static void add_claim(rank_census *census, const tape_dict *dict, tape_rank site) {
    const tape_process *process = tape_get_process(dict, site.process);
    if (!site.process || process->rank < 0 || process->rank > INT32_MAX)
        return;
    uint64_t identity = HASH_OF(process->pid, process->started) + (uint64_t)process->rank;
    size_t place = map_get(&census->claim_by_identity, identity);
    if (!place) {
        *LIST_PUSH(census->claims) =
            (rank_claim){process->rank, 0, process->pid, process->started, 0};
        map_put(&census->claim_by_identity, identity, place = census->claims.count);
    }
    rank_claim *claim = &census->claims.items[place - 1];
    claim->world_size = larger(claim->world_size, site.world_size);
    if (site.job) {
        census->names = census->names ? census->names : tape_dict_new();
        claim->job = tape_import(census->names, dict, site.job);
    }
}

void census_take(rank_census *census, const tape_reading *reading) {
    const tape_dict *dict = reading->batch.dict;
    if (reading->new_dict)
        census->refs_seen = 0;
    for (; dict && census->refs_seen < tape_dict_count(dict); census->refs_seen++) {
        int64_t ref = (int64_t)census->refs_seen;
        if (tape_kind_of(dict, ref) == TAPE_PROCESS)
            add_claim(census, dict, (tape_rank){.process = ref});
        else if (tape_kind_of(dict, ref) == TAPE_RANK)
            add_claim(census, dict, *tape_get_rank(dict, ref));
    }
}

static uint64_t job_of(const rank_claim *claim) {
    return HASH_OF(claim->job, claim->world_size);
}

static size_t place_of_job(rank_census *census, report_ranks *ranks, const rank_claim *claim) {
    uint64_t identity = job_of(claim);
    if (!map_get(&census->job_by_identity, identity)) {
        *LIST_PUSH(ranks->jobs) =
            (report_job){claim->job ? text_valid(tape_get_text(census->names, claim->job)) : NULL,
                         .world_size = claim->world_size};
        map_put(&census->job_by_identity, identity, ranks->jobs.count);
    }
    return map_get(&census->job_by_identity, identity) - 1;
}

static bool is_of_job(const rank_claim *claim, const rank_claim *leader) {
    return claim->job == leader->job && claim->world_size == leader->world_size;
}

static void enrol(rank_census *census, report_ranks *ranks, const rank_claim *claim, size_t track) {
    size_t place = place_of_job(census, ranks, claim);
    report_job *job = &ranks->jobs.items[place];
    uint64_t key = HASH_OF((int64_t)place, claim->rank);
    size_t other = map_get(&census->track_by_rank, key);
    map_put(&census->track_by_rank, key, track + 1);
    if (!other) {
        ranks_add(&job->present, claim->rank);
    } else if (other != track + 1) {
        if (!job->duplicated.runs.count)
            memcpy(job->duplicate_tracks, (size_t[]){other - 1, track},
                   sizeof job->duplicate_tracks);
        ranks_add(&job->duplicated, claim->rank);
    }
}

static map count_ranks_by_job(const rank_census *census) {
    map seen = {0}, counts = {0};
    LIST_EACH(claim, census->claims) {
        uint64_t job = job_of(claim), rank = HASH_OF((int64_t)job, claim->rank);
        map_put(&counts, job, map_get(&counts, job) + !map_get(&seen, rank));
        map_put(&seen, rank, 1);
    }
    map_free(&seen);
    return counts;
}

static bool outranks(const map *sizes, const rank_claim *one, const rank_claim *other) {
    int order = COMPARE(map_get(sizes, job_of(one)), map_get(sizes, job_of(other)));
    order = order ? order : COMPARE(one->world_size, other->world_size);
    return order ? order > 0 : one->started > other->started;
}

void census_end_track(rank_census *census, tape_report *report, const placed_track *track) {
    const rank_claim *leader = census->claims.items, *oldest = leader;
    map sizes = count_ranks_by_job(census);
    LIST_EACH(claim, census->claims) {
        leader = outranks(&sizes, claim, leader) ? claim : leader;
        oldest = claim->started < oldest->started ? claim : oldest;
    }
    map_free(&sizes);
    LIST_EACH(claim, census->claims)
        if (is_of_job(claim, leader))
            enrol(census, &report->ranks, claim, (size_t)(track - report->placed.tracks.items));
    if (census->claims.count && !is_of_job(oldest, leader))
        *LIST_PUSH(census->launchers) = (census_launcher){
            oldest->pid, oldest->started, capped_sum(leader->started, placed_shift(track))};
    if (census->claims.count)
        map_put(&census->ranked_tapes, (uintptr_t)track->tape, 1);
    census->claims.count = 0;
    map_free(&census->claim_by_identity);
}

/* A launcher's own rank would name another process than the one that the reader means by it. */
static void take_ranks_from_launchers(const rank_census *census, tape_report *report) {
    map launchers = {0};
    for (size_t i = 0; i < census->launchers.count; i++)
        map_put(&launchers,
                HASH_OF(census->launchers.items[i].pid, census->launchers.items[i].started), i + 1);
    LIST_EACH(process, report->processes) {
        int64_t started = tape_get_process(report->dict, process->ref)->started;
        size_t place = map_get(&launchers, HASH_OF(process->pid, started));
        if (place && process->ended_at >= census->launchers.items[place - 1].ranks_started)
            process->rank = UNKNOWN;
    }
    map_free(&launchers);
}

static const char *find_unrelated_tape(const rank_census *census, const placement *placed) {
    const char *found = NULL;
    bool several = false;
    LIST_EACH(track, placed->tracks) {
        several |= track->tape != placed->tracks.items->tape;
        if (!found && !map_get(&census->ranked_tapes, (uintptr_t)track->tape))
            found = track->tape;
    }
    return several ? found : NULL;
}

void census_finish(rank_census *census, tape_report *report) {
    report->ranks.unrelated_tape = find_unrelated_tape(census, &report->placed);
    LIST_EACH(job, report->ranks.jobs) {
        ranks_settle(&job->present);
        ranks_settle(&job->duplicated);
        job->missing = ranks_not_in(&job->present, job->world_size);
    }
    take_ranks_from_launchers(census, report);
}

void census_free(rank_census *census) {
    tape_dict_free(census->names);
    LIST_FREE(census->claims);
    LIST_FREE(census->launchers);
    map_free(&census->claim_by_identity);
    map_free(&census->job_by_identity);
    map_free(&census->track_by_rank);
    map_free(&census->ranked_tapes);
}
