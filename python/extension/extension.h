/* gputape._core: the C API for Python, on the stable ABI. _core.pyi describes each function.
 * All shared state here is guarded by the interpreter's lock. */
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "gputape/gputape.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Python's tables hold every kind of function as one type. */
#define FUNCTION(name, function, flags) \
    { name, (PyCFunction)(void (*)(void))(function), flags, NULL }
/* One that users call, with what help() shows. */
#define DOCUMENTED(function, flags, signature, text)               \
    {                                                              \
#function, (PyCFunction)(void (*)(void))(function), flags, \
            #function signature "\n--\n\n" text                    \
    }

extern PyMethodDef annotation_functions[], block_functions[], pair_functions[],
    recording_functions[], scope_functions[];
extern PyObject *error_type;
bool add_scope_type(PyObject *module);
bool add_pair_type(void);
bool add_scope_binder(PyMethodDef *method);
bool add_scoped_function_type(PyObject *module);

/* Annotated code often runs unrecorded, which the probe would count as misuse. */
extern bool under_other_tool;
static inline bool is_heard(void) {
    return gputape_is_recording() || under_other_tool;
}

/* Any object as a name. `utf8` lives as long as `string`, an exact str that the holder owns. */
typedef struct {
    PyObject *string;
    const char *utf8;
} name_text;
bool name_text_from(PyObject *object, name_text *name);

/* A name with its attributes. Threads and tasks can share one. */
typedef struct {
    PyObject ob_base;
    name_text name, domain;
    gputape_attributes attributes;
    bool has_attributes;
    uint8_t bindings; /* for binder.c */
    uint8_t pushes;   /* counted up to 2: a name is registered at its second, if there is one */
    gputape_name registered;
    PyObject *ranges; /* NULL, or the blocks that are open as ranges: see _blocks.py */
} scope_object;
extern PyTypeObject *scope_type;

static inline bool has_open_ranges(const scope_object *scope) {
    return scope->ranges && PyDict_Size(scope->ranges);
}

/* The references to a scope that only binder.c can reach. */
Py_ssize_t idle_bindings(const scope_object *scope);

/* A new reference, from (name, *, color, domain, payload, category, type) or from (scope). */
scope_object *scope_from(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *scope_attributes(PyObject *scope, void *unused);
bool color_from(PyObject *object, uint32_t *color);

PyObject *block_enter(PyObject *self, PyObject *unused);
PyObject *block_leave(PyObject *self, PyObject *const *exception, Py_ssize_t count);

/* False if an exception was raised. */
bool scope_push(scope_object *scope);
void scope_push_hooked(scope_object *scope);
/* Ends the thread's newest use of the scope and any left open inside it; false if it has none. */
bool scope_pop(scope_object *scope);
/* What the threads have open belongs to an earlier recording. */
void scopes_forget(void);

/* A function of one of the package's Python modules, imported on first use. Borrowed. */
PyObject *python_helper(PyObject **cached, const char *module, const char *function);

#pragma GCC visibility pop
