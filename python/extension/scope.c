/* The Scope type: a context manager and a decorator. */
#include "extension.h"

#include <structmember.h>

#define DECORATORS "gputape._decorators"

PyTypeObject *scope_type;

static PyObject *decorate(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static PyObject *helper;
    static char *names[] = {"", NULL};
    PyObject *function = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:Scope", names, &function) ||
        !python_helper(&helper, DECORATORS, "decorate"))
        return NULL;
    return PyObject_CallFunctionObjArgs(helper, self, function, NULL);
}

/* So that a model that keeps a scope can still be copied and saved. */
static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    static PyObject *helper;
    if (!python_helper(&helper, DECORATORS, "scope_with"))
        return NULL;
    return Py_BuildValue("O(ON)", helper, ((scope_object *)self)->name.string,
                         scope_attributes(self, NULL));
}

static PyObject *describe(PyObject *self) {
    return PyUnicode_FromFormat("gputape.scope(%R)", ((scope_object *)self)->name.string);
}

static void destroy(PyObject *self) {
    scope_object *scope = (scope_object *)self;
    Py_XDECREF(scope->name.string);
    Py_XDECREF(scope->domain.string);
    Py_XDECREF(scope->ranges);
    PyObject_Free(self);
    Py_DECREF(scope_type);
}

static PyMethodDef enter_method = FUNCTION("__enter__", block_enter, METH_NOARGS);
static PyMethodDef exit_method = FUNCTION("__exit__", block_leave, METH_FASTCALL);
static PyMethodDef methods[] = {FUNCTION("__reduce__", reduce, METH_NOARGS), {0}};
static PyMemberDef members[] = {
    {"name", T_OBJECT_EX, offsetof(scope_object, name.string), READONLY, NULL},
    {0},
};
static PyGetSetDef getters[] = {{.name = "attributes", .get = scope_attributes}, {0}};

bool add_scope_type(PyObject *module) {
    PyType_Slot slots[] = {
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        {Py_tp_getset, getters},
        {Py_tp_doc, "What `scope` gives. It may be kept, nested and shared between threads."},
        {Py_tp_call, decorate},
        {Py_tp_repr, describe},
        {Py_tp_dealloc, destroy},
        {0},
    };
    PyType_Spec spec = {"gputape.Scope", sizeof(scope_object), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    scope_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return scope_type && add_scope_binder(&enter_method) && add_scope_binder(&exit_method) &&
           PyModule_AddType(module, scope_type) == 0;
}

static PyObject *scope(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                       PyObject *keywords) {
    static PyObject *helper;
    if (count == 1 && !keywords && !PyUnicode_CheckExact(arguments[0])) {
        PyObject *decorated = python_helper(&helper, DECORATORS, "decorate_unnamed")
                                  ? PyObject_CallFunctionObjArgs(helper, arguments[0], NULL)
                                  : NULL;
        if (decorated != Py_None)
            return decorated;
        Py_DECREF(decorated);
    }
    return (PyObject *)scope_from(arguments, count, keywords);
}

static scope_object *as_scope(PyObject *object) {
    if (Py_IS_TYPE(object, scope_type))
        return (scope_object *)object;
    PyErr_Format(PyExc_TypeError, "%R is no Scope", object);
    return NULL;
}

static PyObject *push(PyObject *Py_UNUSED(module), PyObject *object) {
    return as_scope(object) && scope_push((scope_object *)object) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *push_hooked(PyObject *Py_UNUSED(module), PyObject *object) {
    if (!as_scope(object))
        return NULL;
    scope_push_hooked((scope_object *)object);
    Py_RETURN_NONE;
}

static PyObject *pop(PyObject *Py_UNUSED(module), PyObject *object) {
    return as_scope(object) ? PyBool_FromLong(scope_pop((scope_object *)object)) : NULL;
}

PyMethodDef scope_functions[] = {
    DOCUMENTED(scope, METH_FASTCALL | METH_KEYWORDS,
               "(name, /, *, color=None, domain=None, payload=None, category=None, type=None)",
               "A context manager and a decorator that times its code and owns its GPU work."),
    FUNCTION("push", push, METH_O),
    FUNCTION("push_hooked", push_hooked, METH_O),
    FUNCTION("pop", pop, METH_O),
    {0},
};
