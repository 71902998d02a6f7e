/* SASS, through NVIDIA's disassembler. The binary reaches it as a file in memory, and nothing that
 * the tape says goes into its command line but a number. */
#include "analysis/code/listing.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define TOOL_VARIABLE "GPUTAPE_NVDISASM"
#define CURE                                                                        \
    "install the CUDA toolkit or conda-forge's cuda-nvdisasm, as new as the job's " \
    "CUDA; " TOOL_VARIABLE " names one that is not on the PATH"
#define MAX_MEMORY (UINT64_C(8) << 30)
enum { PATIENCE_SECONDS = 60, MAX_OUTPUT = 64 << 20, NOT_STARTED = 127 };

/* A relative folder could be one that came with the tape. */
static bool look_in(const char *folder, size_t length, const char *below, char path[PATH_MAX]) {
    return folder && *folder == '/' &&
           snprintf(path, PATH_MAX, "%.*s%s/nvdisasm", (int)strnlen(folder, length), folder,
                    below) < PATH_MAX &&
           access(path, X_OK) == 0;
}

static bool find_tool(char path[PATH_MAX], failure *why) {
    const char *named = getenv(TOOL_VARIABLE);
    if (named && *named) {
        snprintf(path, PATH_MAX, "%s", named);
        return access(path, X_OK) == 0 ||
               fail(why, TOOL_VARIABLE " names %.200s, which cannot be run: %m", named);
    }
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        size_t length = strcspn(rest, ":");
        if (look_in(rest, length, "", path))
            return true;
        rest += length;
    }
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CONDA_PREFIX"), "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (look_in(roots[i], PATH_MAX, "/bin", path))
            return true;
    return fail(why, "NVIDIA's disassembler, nvdisasm, was not found: " CURE);
}

typedef struct {
    char path[PATH_MAX], symbol[16];
    int input;
} question;

static void become_tool(const void *context, int output) {
    const question *asked = context;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_AS, &(struct rlimit){MAX_MEMORY, MAX_MEMORY});
    alarm(PATIENCE_SECONDS + 1); /* in case we are killed */
    if (dup2(asked->input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0)
        execl(asked->path, asked->path, "-c", "-ndf", "-fun", asked->symbol, "/proc/self/fd/0",
              NULL);
    _exit(NOT_STARTED);
}

static bool read_output(int pipe_end, byte_list *output, failure *why) {
    int64_t deadline = now_ns() + PATIENCE_SECONDS * SECOND;
    uint8_t part[1 << 16];
    for (ssize_t size = 1; size;) {
        int left = (int)((deadline - now_ns()) / MILLISECOND);
        int ready = left > 0 ? poll(&(struct pollfd){pipe_end, POLLIN, 0}, 1, left) : 0;
        if (!ready)
            return fail(why, "nvdisasm was stopped after %d s", PATIENCE_SECONDS);
        size = ready > 0 ? read(pipe_end, part, sizeof part) : -1;
        if (size < 0 && errno != EINTR)
            return fail(why, "cannot read from nvdisasm: %m");
        bytes_append(output, part, size > 0 ? (size_t)size : 0);
        if (output->count > MAX_OUTPUT)
            return fail(why, "nvdisasm was stopped after %d MiB of text", MAX_OUTPUT >> 20);
    }
    return true;
}

static bool await_tool(child_process *child, byte_list *output, failure *why) {
    bool complete = read_output(fileno(child->answer), output, why);
    if (!complete)
        kill(child->pid, SIGKILL);
    int status = child_finish(child);
    *LIST_PUSH(*output) = '\0';
    if (!complete || !status)
        return complete;
    const char *said = strstr((char *)output->items, "nvdisasm fatal");
    said = said ? said : (char *)output->items;
    return fail(why, "nvdisasm failed on this binary (%.*s): " CURE,
                *said ? (int)strnlen(said, strcspn(said, "\n") < 200 ? strcspn(said, "\n") : 200)
                      : 7,
                *said ? said : "no word");
}

static bool run_tool(const byte_list *binary, uint32_t symbol, byte_list *output, failure *why) {
    question asked;
    child_process child;
    if (!find_tool(asked.path, why))
        return false;
    snprintf(asked.symbol, sizeof asked.symbol, "%u", symbol);
    asked.input = memfd_create("cubin", MFD_CLOEXEC);
    bool started = asked.input >= 0 && file_write(asked.input, binary->items, binary->count, 0) &&
                   child_start(&child, become_tool, &asked);
    file_close(asked.input);
    return started ? await_tool(&child, output, why) : fail(why, "cannot start nvdisasm: %m");
}

/* Without its columns of spaces and its semicolon. */
static char *tidy(char *text) {
    char *end = text;
    for (const char *next = text; *next && *next != ';'; next++)
        if ((*next != ' ' && *next != '\t') || (end > text && end[-1] != ' '))
            *end++ = *next == '\t' ? ' ' : *next; // NOLINT(*narrowing*)
    end -= end > text && end[-1] == ' ';
    *end = '\0';
    return text;
}

/* A label maps to 1 + the index of the instruction that follows it. */
static void read_line(char *line, elf_function function, listing *into, map *labels) {
    char *start = line + strspn(line, " \t"), *rest = NULL;
    size_t length = strlen(line);
    if (!strncmp(start, "/*", 2)) {
        uint64_t offset = strtoull(start + 2, &rest, 16) - function.section_offset;
        if (!strncmp(rest, "*/", 2) && offset < function.size)
            *LIST_PUSH(into->instructions) =
                (instruction){(int64_t)offset, -1, .text = text_valid(tidy(rest + 2))};
    } else if (start == line && length > 1 && line[length - 1] == ':') {
        map_put(labels, hash_bytes(line, length - 1), into->instructions.count + 1);
    } else if (!strncmp(start, ".target", strlen(".target")) && !into->target) {
        into->target = text_valid(tidy(start + strlen(".target")));
    }
}

static void follow_labels(listing *code, const map *labels) {
    LIST_EACH(each, code->instructions) {
        const char *label = strstr(each->text, "`(");
        uint64_t place = label && !strstr(each->text, "RET")
                             ? map_get(labels, hash_bytes(label + 2, strcspn(label + 2, ")")))
                             : 0;
        if (place && place <= code->instructions.count)
            each->target = code->instructions.items[place - 1].offset;
    }
}

bool disassemble_nvidia(const byte_list *binary, elf_function function, listing *into,
                        failure *why) {
    byte_list output = {0};
    map labels = {0};
    bool good = run_tool(binary, function.symbol, &output, why);
    for (char *rest = good ? (char *)output.items : NULL; rest;)
        read_line(strsep(&rest, "\n"), function, into, &labels);
    follow_labels(into, &labels);
    map_free(&labels);
    LIST_FREE(output);
    return good && (into->instructions.count || fail(why, "nvdisasm listed nothing: " CURE));
}
