// The C, C++ and NVTX columns of api_cost.py. Usage: api_cost FOLDER ROUNDS
// A line of output: face, case, state, and the nanoseconds of each round; tabs between them.
#include "base/clock.h"
#include "rings/ticks.h"
#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <gputape/gputape.hpp>
#include <nvtx3/nvToolsExt.h>
#include <thread>
#include <vector>

namespace {

constexpr int64_t SLICE = 200 * MICROSECOND, PACED_RATE = 10000000;
constexpr size_t DEPTH = 200, THREADS = 80, CATEGORIES = 1000, OPEN_RANGES = 1000;

struct measure {
    const char *face, *title;
    std::function<double(size_t)> run; // so many uses; gives the nanoseconds of one
    size_t count = 0;
    std::vector<double> ns = {};
};

template <class Use> double time_uses(size_t count, Use use) {
    static size_t done;
    const size_t first = done;
    const int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = first; i < first + count; i++) {
        use(i);
        __asm__ volatile("" ::: "memory");
    }
    const int64_t spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    done += count;
    return double(spent) / double(count);
}

#define PER(uses, ...)                                                                         \
    [](size_t count) {                                                                         \
        return time_uses(count / (uses) + 1, []([[maybe_unused]] size_t i) { __VA_ARGS__; }) / \
               double(uses);                                                                   \
    }
#define EACH(...) PER(1, __VA_ARGS__)

std::vector<std::string> numbered(const char *stem, size_t count) {
    std::vector<std::string> names;
    while (names.size() < count)
        names.push_back(stem + std::to_string(names.size()));
    return names;
}

std::string usual = "model.layers.7.attention", long_name(240, 'n'), huge_name(10000, 'n');
const std::wstring wide = L"model.layers.7.attention";
const std::vector<std::string> many = numbered("model.layers.", 10000),
                               endless = numbered("request ", 200000);
const gputape_attributes styled = {.domain = "loader",
                                   .color = GPUTAPE_RED,
                                   .payload_type = GPUTAPE_UINT,
                                   .payload = {.as_uint = 7}};
gputape_name registered;
nvtxDomainHandle_t domain;
nvtxEventAttributes_t event;

// All are alive together. Each times its `later` scopes, or its first if there are none.
double on_threads(size_t later) {
    std::atomic<int64_t> spent = 0;
    std::barrier all(THREADS);
    auto work = [&] {
        if (later)
            gputape_mark("first");
        const int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < std::max<size_t>(later, 1); i++)
            GPUTAPE_SCOPE("threaded") {
            }
        spent += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        all.arrive_and_wait();
    };
    std::vector<std::jthread> threads;
    while (threads.size() < THREADS)
        threads.emplace_back(work);
    threads.clear();
    return double(spent) / double(THREADS * std::max<size_t>(later, 1));
}

void nest() {
    for (size_t level = 0; level < DEPTH; level++)
        gputape_push("level");
    for (size_t level = 0; level < DEPTH; level++)
        gputape_pop();
}

void overlap() {
    static gputape_range open[OPEN_RANGES];
    for (gputape_range &range : open)
        range = gputape_range_begin("request", nullptr);
    for (const gputape_range range : open)
        gputape_range_end(range);
}

double percent[4096];

// clang-format off
std::vector<measure> measures = {
    {"C", "two clock reads", EACH(volatile auto a = ticks_now(true), b = ticks_now(true); (void)a, (void)b)},
    {"C", "scope", EACH(GPUTAPE_SCOPE_HERE("literal"))},
    {"C++", "scope", EACH(const gputape::scope scope("literal"))},
    {"NVTX", "scope", EACH(nvtxRangePushA("literal"); nvtxRangePop())},
    {"C", "scope, registered or kept", EACH(gputape_push_registered(registered); gputape_pop())},
    {"NVTX", "scope, registered or kept", EACH(nvtxDomainRangePushEx(domain, &event); nvtxDomainRangePop(domain))},
    {"C", "scope, name in a variable", EACH(GPUTAPE_SCOPE_HERE(usual.c_str()))},
    {"C++", "scope, name in a variable", EACH(const gputape::scope scope(usual))},
    {"C++", "scope, wide name", EACH(const gputape::scope scope(wide))},
    {"C", "scope with attributes", EACH(gputape_push_with("styled", &styled); gputape_pop())},
    {"C++", "scope with attributes", EACH(const gputape::scope scope("styled", gputape::attributes().domain("loader").color(GPUTAPE_RED).payload(7U)))},
    {"C", "benchmark, a run", PER(100, GPUTAPE_BENCHMARK("timed", 0, 100) {})},
    {"C", "benchmark, a warm-up", PER(100, GPUTAPE_BENCHMARK("timed", 100, 0) {})},
    {"C", "range", EACH(gputape_range_end(gputape_range_begin("range", nullptr)))},
    {"C++", "range", EACH(const gputape::range range("range"))},
    {"NVTX", "range", EACH(nvtxRangeEnd(nvtxRangeStartA("range")))},
    {"C", "range by title", EACH(gputape_time_begin("title"); gputape_time_end("title"))},
    {"C++", "range by title", EACH(gputape::time_begin("title"); gputape::time_end("title"))},
    {"C", "pipeline state", EACH(gputape_range_end(gputape_state_begin("stage", GPUTAPE_EXECUTING, 0)))},
    {"C++", "pipeline state", EACH(const gputape::state state("stage", GPUTAPE_EXECUTING))},
    {"C", "mark", EACH(gputape_mark("mark"))},
    {"C++", "mark", EACH(gputape::mark("mark"))},
    {"NVTX", "mark", EACH(nvtxMarkA("mark"))},
    {"C", "counter", EACH(gputape_counter("counter", 1.5))},
    {"C++", "counter", EACH(gputape::counter("counter", 1.5))},
    {"C", "step", EACH(gputape_step(GPUTAPE_NEXT_STEP))},
    {"C++", "step", EACH(gputape::step())},
    {"C", "name a thread", EACH(gputape_name_thread(0, "worker"))},
    {"C++", "name a thread", EACH(gputape::name_thread("worker"))},
    {"C", "name a stream", EACH(gputape_name_stream(nullptr, "copies"))},
    {"C++", "name a stream", EACH(gputape::name_stream(nullptr, "copies"))},
    {"C", "capture, start and stop", EACH(gputape_capture_stop(); gputape_capture_start())},
    {"C", "sampling, start and stop", EACH(gputape_sampling_start(); gputape_sampling_stop())},
    {"C++", "sampling, start and stop", EACH(const gputape::sampling sampled)},
    {"C", "read memory", EACH(gputape_read_memory())},
    {"C", "read cores", EACH(gputape_read_cores(percent, std::size(percent)))},
    {"C", "scope, name of 240 bytes", EACH(GPUTAPE_SCOPE_HERE(long_name.c_str()))},
    {"C++", "scope, name of 240 bytes", EACH(const gputape::scope scope(long_name))},
    {"C", "scope, name of 10,000 bytes", EACH(GPUTAPE_SCOPE_HERE(huge_name.c_str()))},
    {"C++", "scope, name of 10,000 bytes", EACH(const gputape::scope scope(huge_name))},
    {"C", "scope, 200 deep", PER(DEPTH, nest())},
    {"C", "scope, on 80 threads", [](size_t) { return on_threads(500); }},
    {"C", "a thread's first scope", [](size_t) { return on_threads(0); }},
    {"C", "range, 1,000 open", PER(OPEN_RANGES, overlap())},
    {"C", "name one of 1,000 categories", EACH(gputape_name_category(nullptr, i % CATEGORIES, "category"))},
    {"C", "scope, 10,000 names", EACH(GPUTAPE_SCOPE_HERE(many[i % many.size()].c_str()))},
    {"C++", "scope, 10,000 names", EACH(const gputape::scope scope(many[i % many.size()]))},
    {"C", "scope, 200,000 names", EACH(GPUTAPE_SCOPE_HERE(endless[i % endless.size()].c_str()))},
    {"C++", "scope, 200,000 names", EACH(const gputape::scope scope(endless[i % endless.size()]))},
};
// clang-format on

void take_turns(const char *state, int rounds) {
    for (measure &each : measures) {
        each.run(1);
        each.count = size_t(SLICE / std::max(each.run(20), 1.0)) + 1;
        each.ns.clear();
    }
    for (const auto *names : {&many, &endless}) // from here on the table of names is full
        for (const std::string &name : *names)
            gputape_register(gputape_is_recording() ? name.c_str() : "");
    for (int round = 0; round < rounds; round++)
        for (measure &each : measures) {
            each.ns.push_back(each.run(each.count));
            sleep_ns(MILLISECOND); // the recorder's turn, where cores are few
        }
    for (const measure &each : measures)
        for (const double ns : each.ns)
            printf("%s\t%s\t%s\t%f\n", each.face, each.title, state, ns);
}

void must(int status) {
    if (status != 0) {
        fprintf(stderr, "%s\n", gputape_last_error());
        exit(1);
    }
}

int start(const std::string &tape) {
    gputape::options options;
    options.output = tape.c_str();
    return gputape_init(&options);
}

template <class Call> void time_once(const std::string &title, Call call) {
    const int64_t before = now_ns();
    must(call());
    printf("C\t%s\trecording\t%f\n", title.c_str(), double(now_ns() - before));
}

void time_a_recording(const std::string &tape, size_t scopes, const std::string &size) {
    time_once("start", [&] { return start(tape); });
    for (size_t i = 0; i < scopes; i++) {
        GPUTAPE_SCOPE("scope") {
        }
        if (i % 10000 == 9999)
            sleep_ns(MILLISECOND);
    }
    time_once("stop, " + size, gputape_shutdown);
    time_once("report, " + size,
              [&] { return gputape_report(nullptr, (tape + ".txt").c_str(), GPUTAPE_TEXT); });
}

void run_paced(int64_t duration) {
    const int64_t begun = now_ns();
    for (int64_t done = 0; done * (SECOND / PACED_RATE) < duration; done++) {
        while (done % 10000 == 0 && now_ns() - begun < done * (SECOND / PACED_RATE))
            continue;
        GPUTAPE_SCOPE("paced") {
        }
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3)
        return fputs("usage: api_cost FOLDER ROUNDS; bench/api_cost.py runs it\n", stderr), 2;
    const std::string folder = argv[1];
    const int rounds = atoi(argv[2]);
    registered = gputape_register("registered");
    domain = nvtxDomainCreateA("bench");
    event.version = NVTX_VERSION;
    event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");

    for (int round = 0; round < rounds; round += 10) {
        time_a_recording(folder + "/small" + std::to_string(round), 1000, "1,000 scopes");
        time_a_recording(folder + "/large" + std::to_string(round), 1000000, "a million scopes");
    }
    must(start(folder + "/paced"));
    run_paced(3 * SECOND);
    must(gputape_shutdown());

    gputape_capture_start();
    take_turns("idle", rounds);
    must(start(folder + "/native"));
    take_turns("recording", rounds);
    must(gputape_shutdown());
}
