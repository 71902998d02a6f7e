/* A scope's `with` block: it nests, or is a range if it may be suspended. _blocks.py tells which.
 */
#include "extension.h"

#include "base/memory.h"

#define BLOCKS "gputape._blocks"

enum { ANYWHERE = -1 };

/* As _blocks.py numbers them. */
typedef enum { FAILED = -1, DEPENDS, NESTS, AWAITS } block_kind;

static block_kind kind_at(PyObject *code, long offset) {
    static struct verdict {
        PyObject *code;
        long offset;
        block_kind kind;
    } recent[1021];
    static PyObject *judge;
    struct verdict *slot = &recent[((uintptr_t)code + offset) % COUNT_OF(recent)];
    if (slot->code == code && slot->offset == offset)
        return slot->kind;
    PyObject *answer = python_helper(&judge, BLOCKS, "kind_at")
                           ? PyObject_CallFunction(judge, "Ol", code, offset)
                           : NULL;
    if (!answer)
        return FAILED;
    block_kind kind = PyLong_AsLong(answer);
    PyObject *evicted = slot->code;
    *slot = (struct verdict){Py_NewRef(code), offset, kind};
    Py_XDECREF(evicted);
    Py_DECREF(answer);
    return kind;
}

static block_kind kind_here(PyObject *code, PyFrameObject *frame) {
    static PyObject *key;
    if (!key && !(key = PyUnicode_InternFromString("f_lasti")))
        return FAILED;
    PyObject *offset = PyObject_GetAttr((PyObject *)frame, key);
    block_kind kind = offset ? kind_at(code, PyLong_AsLong(offset)) : FAILED;
    Py_XDECREF(offset);
    return kind;
}

static block_kind kind_of_block(const scope_object *scope, PyFrameObject *frame) {
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    block_kind kind = kind_at(code, ANYWHERE);
    if (kind == DEPENDS && (kind = kind_here(code, frame)) == NESTS && has_open_ranges(scope))
        kind = DEPENDS;
    Py_DECREF(code);
    return kind;
}

static PyObject *begin_range(scope_object *scope, PyObject *frame) {
    if (!scope->ranges && !(scope->ranges = PyDict_New()))
        return NULL;
    gputape_range range =
        is_heard() ? gputape_range_begin(scope->name.utf8, &scope->attributes) : 0;
    PyObject *key = PyLong_FromVoidPtr(frame), *handle = PyLong_FromUnsignedLongLong(range);
    PyObject *outer = key && handle ? PyDict_GetItem(scope->ranges, key) : NULL;
    PyObject *open = key && handle ? PyTuple_Pack(2, handle, outer ? outer : Py_None) : NULL;
    bool added = open && PyDict_SetItem(scope->ranges, key, open) == 0;
    Py_XDECREF(open);
    Py_XDECREF(handle);
    Py_XDECREF(key);
    return added ? Py_NewRef(Py_None) : NULL;
}

/* Ends the newest range of the frame with that id. 1 if it had one, 0 if not, -1 on error. */
static int end_range(scope_object *scope, PyObject *key) {
    PyObject *open = scope->ranges ? PyDict_GetItem(scope->ranges, key) : NULL;
    if (!open)
        return 0;
    if (is_heard())
        gputape_range_end(PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(open, 0)));
    PyObject *outer = PyTuple_GetItem(open, 1);
    int status = outer == Py_None ? PyDict_DelItem(scope->ranges, key)
                                  : PyDict_SetItem(scope->ranges, key, outer);
    return status == 0 ? 1 : -1;
}

static PyObject *ask_blocks(PyObject **helper, const char *name, scope_object *scope) {
    if (!python_helper(helper, BLOCKS, name) || (!scope->ranges && !(scope->ranges = PyDict_New())))
        return NULL;
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    return PyObject_CallFunctionObjArgs(*helper, scope, scope->ranges, frame ? frame : Py_None,
                                        NULL);
}

PyObject *block_enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
    static PyObject *helper;
    if (!is_heard())
        Py_RETURN_NONE;
    PyFrameObject *frame = PyEval_GetFrame();
    block_kind kind = frame ? kind_of_block((scope_object *)self, frame) : NESTS;
    if (kind == AWAITS)
        return begin_range((scope_object *)self, (PyObject *)frame);
    if (kind != NESTS)
        return kind == FAILED ? NULL : ask_blocks(&helper, "enter", (scope_object *)self);
    return scope_push((scope_object *)self) ? Py_NewRef(Py_None) : NULL;
}

PyObject *block_leave(PyObject *self, PyObject *const *Py_UNUSED(exception),
                      Py_ssize_t Py_UNUSED(count)) {
    static PyObject *helper;
    scope_object *scope = (scope_object *)self;
    if (!has_open_ranges(scope)) {
        scope_pop(scope);
        Py_RETURN_NONE;
    }
    PyObject *key = PyLong_FromVoidPtr(PyEval_GetFrame());
    int ended = key ? end_range(scope, key) : -1;
    Py_XDECREF(key);
    if (!ended)
        return ask_blocks(&helper, "leave", scope);
    return ended > 0 ? Py_NewRef(Py_None) : NULL;
}

static PyObject *begin_block(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *scope = NULL, *frame = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O", scope_type, &scope, &frame))
        return NULL;
    return begin_range((scope_object *)scope, frame);
}

static PyObject *end_block(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *scope = NULL, *key = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", scope_type, &scope, &PyLong_Type, &key))
        return NULL;
    return end_range((scope_object *)scope, key) < 0 ? NULL : Py_NewRef(Py_None);
}

PyMethodDef block_functions[] = {
    FUNCTION("begin_block", begin_block, METH_VARARGS),
    FUNCTION("end_block", end_block, METH_VARARGS),
    {0},
};
