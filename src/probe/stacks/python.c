/* Only a thread itself changes its chain of frames, and it is here now. Each frame keeps its code
 * alive, and code and strings never change. Nothing here writes to an object or allocates one.
 * The one exception is the interpreter's end, which frees the frames of daemon threads. */
#include "probe/stacks/python.h"

#include "base/memory.h"
#include "probe/utf8.h"
#include <dlfcn.h>
#include <string.h>

#define EXIT_PATIENCE SECOND

/* Offsets in CPython's 64-bit structures, from its headers. */
typedef struct {
    int minor;
    int thread_frame, cframe_frame; /* the second is -1 where the first is the frame itself */
    int frame_previous, frame_code, frame_instruction, frame_owner;
    int code_file, code_name, code_line, code_instructions; /* 0: frames have an index */
    int ascii_data, compact_data;
} python_layout;

static const python_layout layouts[] = {
    {10, 24, -1, 24, 32, 96, 0, 104, 112, 40, 0, 48, 72},
    {11, 56, 8, 48, 32, 56, 69, 112, 128, 72, 184, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 112, 128, 68, 192, 40, 56},
    {13, 72, -1, 8, 0, 56, 70, 112, 128, 68, 200, 40, 56},
    {14, 72, -1, 8, 0, 56, 74, 112, 128, 68, 208, 40, 56},
};

/* What they all share. */
enum { OBJECT_TYPE = 8, STRING_LENGTH = 16, STRING_HASH = 24, STRING_STATE = 32 };
enum { STATE_KIND_SHIFT = 2, STATE_KIND_MASK = 7, STATE_COMPACT = 1 << 5, STATE_ASCII = 1 << 6 };
enum { FIRST_FOREIGN_OWNER = 3, REFERENCE_TAGS = 3, INSTRUCTION_BYTES = 2, METHOD_NO_ARGS = 4 };

typedef struct {
    const char *name;
    void *(*function)(void *self, void *arguments);
    int flags;
    const char *help;
} method_definition;

static struct {
    const char *(*Py_GetVersion)(void);
    int (*Py_IsInitialized)(void);
    const char *(*PyGILState_GetThisThreadState)(void);
    int (*PyCode_Addr2Line)(const void *code, int offset);
    const void *PyCode_Type, *PyUnicode_Type;
    int (*Py_AddPendingCall)(int (*function)(void *), void *argument);
    /* These need the GIL. */
    void *(*PyImport_ImportModule)(const char *name);
    void *(*PyCFunction_NewEx)(method_definition *method, void *self, void *module);
    void *(*PyObject_CallMethod)(void *object, const char *name, const char *format, ...);
    void *(*PyBool_FromLong)(long value);
    void (*Py_DecRef)(void *object);
    void (*PyErr_Clear)(void);
} python;

static const python_layout *layout;
static _Atomic int readers;
static _Atomic bool ending;

#define AT(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

static void *stop_reading(void *self, void *arguments) {
    (void)self, (void)arguments;
    atomic_store(&ending, true);
    for (int64_t start = now_ns(); atomic_load(&readers) && now_ns() - start < EXIT_PATIENCE;)
        sleep_ns(MILLISECOND);
    return python.PyBool_FromLong(true);
}

/* The main thread runs this with the GIL, at the latest just before Python's exit handlers. */
static int register_at_exit(void *unused) {
    (void)unused;
    static method_definition method = {"gputape_stop", stop_reading, .flags = METHOD_NO_ARGS};
    void *module = python.PyImport_ImportModule("atexit");
    void *function = module ? python.PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    void *result = function ? python.PyObject_CallMethod(module, "register", "O", function) : NULL;
    if (!result)
        python.PyErr_Clear();
    python.Py_DecRef(result);
    python.Py_DecRef(function);
    python.Py_DecRef(module);
    return 0;
}

static void forget_other_threads(void) {
    atomic_store(&readers, 0);
}

static bool resolve(void) {
#define FIND(name) (python.name = dlsym(RTLD_DEFAULT, #name))
    return FIND(Py_GetVersion) && FIND(Py_IsInitialized) && FIND(PyGILState_GetThisThreadState) &&
           FIND(PyCode_Addr2Line) && FIND(PyCode_Type) && FIND(PyUnicode_Type) &&
           FIND(Py_AddPendingCall) && FIND(PyImport_ImportModule) && FIND(PyCFunction_NewEx) &&
           FIND(PyObject_CallMethod) && FIND(PyBool_FromLong) && FIND(Py_DecRef) &&
           FIND(PyErr_Clear);
}

/* A version such as "3.12.4 (main, ...". Pre-releases may lay things out otherwise. */
static const python_layout *layout_for(const char *version) {
    char *rest = NULL;
    long minor = strncmp(version, "3.", 2) ? 0 : strtol(version + 2, &rest, 10);
    if (!minor || !strchr(" +", rest[strspn(rest, ".0123456789")]))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}

bool python_load(failure *why) {
    if (layout)
        return true;
    if (!resolve() || !python.Py_IsInitialized())
        return fail(why, "this process runs no CPython; use --stacks native");
    if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared") || dlsym(RTLD_DEFAULT, "_Py_NegativeRefcount"))
        return fail(why, "this Python is a free-threaded or a debug build; use a regular one");
    const char *version = python.Py_GetVersion();
    if (!(layout = layout_for(version)))
        return fail(why, "this is Python %.*s, and gputape reads the releases of 3.10 to 3.14",
                    (int)strcspn(version, " "), version);
    pthread_atfork(NULL, NULL, forget_other_threads);
    python.Py_AddPendingCall(register_at_exit, NULL);
    return true;
}

/* A function's own symbol may be the program's stub for it. */
const void *python_code_address(void) {
    return AT(const void *, python.PyCode_Type, 6 * sizeof(void *)); /* its tp_dealloc */
}

bool python_enter(void) {
    atomic_fetch_add(&readers, 1);
    if (!atomic_load(&ending) && python.Py_IsInitialized())
        return true;
    python_leave();
    return false;
}

void python_leave(void) {
    atomic_fetch_sub(&readers, 1);
}

static const char *innermost_frame(void) {
    const char *thread = python.PyGILState_GetThisThreadState();
    const char *frame = thread ? AT(const char *, thread, layout->thread_frame) : NULL;
    return frame && layout->cframe_frame >= 0 ? AT(const char *, frame, layout->cframe_frame)
                                              : frame;
}

static uint64_t identity_of(const char *code) {
    const char *file = AT(const char *, code, layout->code_file);
    const char *name = AT(const char *, code, layout->code_name);
    return ((uintptr_t)file * 31 + AT(uint64_t, file, STRING_HASH)) * 31 + (uintptr_t)name * 7 +
           AT(uint64_t, name, STRING_HASH) * 3 + AT(uint32_t, code, layout->code_line);
}

/* False for the frames that only mark where C called Python. */
static bool read_frame(const char *frame, python_frame *read) {
    if (layout->frame_owner && AT(char, frame, layout->frame_owner) >= FIRST_FOREIGN_OWNER)
        return false;
    const char *code = AT(const char *, frame, layout->frame_code);
    code -= (uintptr_t)code & REFERENCE_TAGS;
    if (!code || AT(const void *, code, OBJECT_TYPE) != python.PyCode_Type)
        return false;
    /* From 3.13 on, a hot __init__ returns through code that has no file but its name. */
    if (AT(const void *, code, layout->code_file) == AT(const void *, code, layout->code_name))
        return false;
    int64_t offset = layout->code_instructions
                         ? AT(const char *, frame, layout->frame_instruction) -
                               (code + layout->code_instructions)
                         : (int64_t)AT(int, frame, layout->frame_instruction) * INSTRUCTION_BYTES;
    *read = (python_frame){code, offset, identity_of(code)};
    return true;
}

size_t python_walk(python_frame *frames, size_t room) {
    size_t count = 0;
    for (const char *frame = innermost_frame(); frame && count < room;
         frame = AT(const char *, frame, layout->frame_previous))
        count += read_frame(frame, &frames[count]);
    return count;
}

/* A file name's bytes that were no UTF-8 are surrogates, and become those bytes again. */
static char *put_character(char *out, uint32_t point) {
    if (point < 0xDC80 || point > 0xDCFF)
        return put_utf8(out, point == '\n' || !point ? ' ' : point);
    *out = (char)point;
    return out + 1;
}

static char *put_string(char *out, const char *end, const char *string) {
    uint32_t state = AT(uint32_t, string, STRING_STATE);
    if (AT(const void *, string, OBJECT_TYPE) != python.PyUnicode_Type || !(state & STATE_COMPACT))
        return put_character(out, '?');
    const char *data = string + (state & STATE_ASCII ? layout->ascii_data : layout->compact_data);
    int64_t width = state >> STATE_KIND_SHIFT & STATE_KIND_MASK;
    for (int64_t i = 0; i < AT(int64_t, string, STRING_LENGTH) && out + MAX_UTF8_BYTES < end; i++)
        out = put_character(out, width == 1   ? AT(uint8_t, data, i)
                                 : width == 2 ? AT(uint16_t, data, i * width)
                                              : AT(uint32_t, data, i * width));
    return out;
}

void python_describe(const python_frame *frame, char *text, size_t size) {
    int line = python.PyCode_Addr2Line(frame->code, (int)frame->offset);
    char *end = text + sprintf(text, "%c%x ", FRAME_PYTHON, line > 0 ? line : 0);
    end = put_string(end, text + size / 4, AT(const char *, frame->code, layout->code_name));
    *end++ = '\n';
    *put_string(end, text + size, AT(const char *, frame->code, layout->code_file)) = '\0';
}
