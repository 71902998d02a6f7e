#include "base/parallel.h"

#include "base/thread.h"
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { MOST_THREADS = 8 };

typedef struct {
    size_t count;
    void (*work)(void *context, size_t number);
    void *context;
    atomic_size_t next;
} shared_loop;

size_t threads_to_use(size_t most) {
    cpu_set_t cores; /* too small only on a machine that has plenty */
    return sched_getaffinity(0, sizeof cores, &cores) ? most : MIN((size_t)CPU_COUNT(&cores), most);
}

static void *take_turns(void *argument) {
    shared_loop *loop = argument;
    for (size_t number; (number = loop->next++) < loop->count;)
        loop->work(loop->context, number);
    return NULL;
}

void parallel_for(size_t count, void (*work)(void *context, size_t number), void *context) {
    shared_loop loop = {count, work, context, 0};
    pthread_t helpers[MOST_THREADS];
    size_t started = 0, wanted = threads_to_use(MIN(count, MOST_THREADS));
    while (started + 1 < wanted && thread_start(&helpers[started], take_turns, &loop) == 0)
        started++;
    take_turns(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
}
