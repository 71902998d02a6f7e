#include "output/sql/duckdb_api.h"

#include "base/child.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libduckdb.so"
#define CURE "pip install duckdb, or set GPUTAPE_DUCKDB to a " LIBRARY

duckdb_calls duckdb;

typedef struct {
    char module[PATH_MAX], python[PATH_MAX];
} wheel_libraries;

/* The first line keeps the current folder from supplying modules. */
static const char WHERE_IS_THE_WHEEL[] =
    "import sys; sys.path = [folder for folder in sys.path if folder]\n"
    "from importlib.util import find_spec\n"
    "from sysconfig import get_config_var as setting\n"
    "print(find_spec('_duckdb').origin)\n"
    "print(f\"{setting('LIBDIR')}/libpython{setting('LDVERSION')}.so.1.0\")";

static bool read_line(FILE *in, char line[PATH_MAX]) {
    return fgets(line, PATH_MAX, in) && strtok(line, "\n");
}

static void become_python(const void *python, int answer) {
    dup2(answer, STDOUT_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    execlp(python, python, "-c", WHERE_IS_THE_WHEEL, NULL);
}

static bool ask_python(const char *python, wheel_libraries *found) {
    child_process child;
    if (!child_start(&child, become_python, python))
        return false;
    bool answered =
        read_line(child.answer, found->module) && read_line(child.answer, found->python);
    child_finish(&child);
    return answered;
}

/* In a wheel this program is PREFIX/lib/pythonX.Y/site-packages/gputape/bin/gputape. */
static bool find_wheel(wheel_libraries *found) {
    char program[PATH_MAX], python[PATH_MAX + 64];
    const char *folder = realpath("/proc/self/exe", program) ? dirname(program) : "";
    snprintf(python, sizeof python, "%s/../../../../../bin/python3", folder);
    return (strstr(folder, "-packages/gputape/bin") && ask_python(python, found)) ||
           ask_python("python3", found);
}

static void *open_path(const char *path, failure *why) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        fail(why, "DuckDB does not load (%s): " CURE, dlerror());
    return library;
}

/* The wheel's module has the whole C API. It refers to Python's symbols, but no Python runs. */
static void *open_wheel(const wheel_libraries *wheel, failure *why) {
    if (dlopen(wheel->python, RTLD_NOW | RTLD_GLOBAL))
        return open_path(wheel->module, why);
    fail(why,
         "DuckDB's wheel needs %s: install Python's shared library, or set GPUTAPE_DUCKDB to "
         "a " LIBRARY,
         wheel->python);
    return NULL;
}

static void *open_library(failure *why) {
    const char *named = getenv("GPUTAPE_DUCKDB"), *conda = getenv("CONDA_PREFIX");
    if (named && *named)
        return open_path(named, why);
    char in_conda[PATH_MAX];
    snprintf(in_conda, sizeof in_conda, "%s/lib/" LIBRARY, conda ? conda : "");
    void *library = conda ? dlopen(in_conda, RTLD_NOW) : NULL;
    if (library || (library = dlopen(LIBRARY, RTLD_NOW)))
        return library;
    wheel_libraries wheel;
    if (find_wheel(&wheel))
        return open_wheel(&wheel, why);
    fail(why, "SQL and Parquet need DuckDB: " CURE);
    return NULL;
}

#define LOAD(result, name, ...) \
    &&(duckdb.name = (__typeof__(duckdb.name))dlsym(library, "duckdb_" #name))

bool duckdb_load(failure *why) {
    if (duckdb.library_path)
        return true;
    void *library = open_library(why);
    if (!library)
        return false;
    if (!(library DUCKDB_CALLS(LOAD)))
        return fail(why, "this is not DuckDB 1.4 or newer (%s): " CURE, dlerror());
    Dl_info place = {.dli_fname = LIBRARY};
    dladdr((void *)duckdb.library_version, &place);
    duckdb.library_path = place.dli_fname;
    return true;
}
