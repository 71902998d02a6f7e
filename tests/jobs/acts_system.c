/* Acts with threads, processes, signals and descriptors. */
#include "acts.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_THREADS = 64, MAX_WORDS = 64 };

static pthread_t threads[MAX_THREADS];
static int thread_count;

static void repeat(char **operands) {
    for (long left = number(operands[0]); left > 0; left--)
        perform_block(operands + 1);
}

static void *run_thread(void *argument) {
    char **operands = argument;
    prctl(PR_SET_NAME, operands[0]);
    perform_block(operands + 1);
    return NULL;
}

static void start_thread(char **operands) {
    REQUIRE(thread_count < MAX_THREADS);
    REQUIRE(pthread_create(&threads[thread_count++], NULL, run_thread, operands) == 0);
}

static void join_threads(char **operands) {
    (void)operands;
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
}

static void perform_if_child(pid_t child, char **block) {
    REQUIRE(child >= 0);
    if (child == 0) {
        perform_block(block);
        exit(0);
    }
}

static void fork_child(char **block) {
    perform_if_child(fork(), block);
}

/* Neither of these runs the handlers of pthread_atfork. */
static void fork_bare(char **block) {
    perform_if_child(_Fork(), block);
}

static void clone_child(char **block) {
    perform_if_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), block);
}

static void become_user(char **operands) {
    REQUIRE(setuid(number(operands[0])) == 0);
}

static void use_up_descriptors(char **operands) {
    (void)operands;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
}

/* Prints how many children there were, of any kind. */
static void reap(char **operands) {
    (void)operands;
    int count = 0;
    while (waitpid(-1, NULL, __WALL) > 0)
        count++;
    printf("reaped %d\n", count);
}

/* The block is a command line, with no block inside it. */
static void copy_command(char **block, char **argv) {
    for (int i = 0; strcmp(block[i + 1], "]") != 0; i++) {
        REQUIRE(i + 1 < MAX_WORDS);
        argv[i] = block[i + 1];
    }
    REQUIRE(argv[0]);
}

static void exec(char **block) {
    char *argv[MAX_WORDS] = {0};
    copy_command(block, argv);
    REQUIRE(execvp(argv[0], argv) == 0);
}

static void spawn(char **block) {
    char *argv[MAX_WORDS] = {0};
    copy_command(block, argv);
    REQUIRE(posix_spawnp(&(pid_t){0}, argv[0], NULL, NULL, argv, environ) == 0);
}

static void detach(char **operands) {
    (void)operands;
    REQUIRE(daemon(0, 0) == 0);
}

static void close_all(char **operands) {
    (void)operands;
    closefrom(0);
}

static void limit_file_size(char **operands) {
    rlim_t bytes = number(operands[0]);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) == 0);
}

static void end_at_once(char **operands) {
    _exit((int)number(operands[0]));
}

static void end(char **operands) {
    exit((int)number(operands[0]));
}

/* By the real thing, where there is one. A sanitizer's handler would make an exit of it. */
static void die(char **operands) {
    int signal_number = (int)number(operands[0]);
    prctl(PR_SET_DUMPABLE, 0);
    signal(signal_number, SIG_DFL);
    if (signal_number == SIGSEGV)
        *(volatile char *)(void *)die = 0;
    if (signal_number == SIGABRT)
        abort();
    raise(signal_number);
}

static void use_memory(char **operands) {
    size_t size = (size_t)number(operands[0]) << 20;
    volatile char *memory = malloc(size);
    for (size_t at = 0; memory && at < size; at += 4096)
        memory[at] = 1;
    free((void *)memory);
}

static void print_signal(int signal_number) {
    char line[] = {(char)('0' + signal_number / 10), (char)('0' + signal_number % 10), '\n'};
    (void)!write(STDOUT_FILENO, line, sizeof line);
}

static void print_signals(char **operands) {
    (void)operands;
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, print_signal);
}

static void sleep_ms(char **operands) {
    usleep(number(operands[0]) * 1000);
}

/* Prints the pid, then waits for a line or the end of the input. */
static void pause_for_input(char **operands) {
    (void)operands;
    printf("paused %d\n", getpid());
    for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) == 1;)
        continue;
}

static void await_file(char **operands) {
    for (int tries = 0; access(operands[0], F_OK) != 0; tries++) {
        REQUIRE(tries < 6000);
        usleep(10000);
    }
}

const act system_acts[] = {
    {"repeat", 1, repeat},
    {"thread", 1, start_thread},
    {"join", 0, join_threads},
    {"fork", 0, fork_child},
    {"_Fork", 0, fork_bare},
    {"clone", 0, clone_child},
    {"setuid", 1, become_user},
    {"no-descriptors", 0, use_up_descriptors},
    {"reap", 0, reap},
    {"exec", 0, exec},
    {"spawn", 0, spawn},
    {"detach", 0, detach},
    {"close-all", 0, close_all},
    {"limit-file-size", 1, limit_file_size},
    {"_exit", 1, end_at_once},
    {"exit", 1, end},
    {"die", 1, die},
    {"use-memory", 1, use_memory},
    {"print-signals", 0, print_signals},
    {"sleep", 1, sleep_ms},
    {"pause", 0, pause_for_input},
    {"await-file", 1, await_file},
    {0},
};
