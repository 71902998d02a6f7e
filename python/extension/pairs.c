/* A start and its stop as a context manager: `state`, `capture` and `sampling`. */
#include "extension.h"

typedef struct {
    PyObject ob_base;
    void (*start)(void), (*stop)(void); /* NULL for a state */
    name_text stage;
    gputape_state state;
    uint64_t queue_length;
    gputape_range range;
    bool open;
} pair_object;

static PyTypeObject *pair_type;

static PyObject *enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
    pair_object *pair = (pair_object *)self;
    if (pair->open)
        return PyErr_Format(PyExc_RuntimeError,
                            "this block is open already: make one for each use");
    pair->open = true;
    if (pair->start)
        pair->start();
    else if (is_heard())
        pair->range = gputape_state_begin(pair->stage.utf8, pair->state, pair->queue_length);
    Py_RETURN_NONE;
}

static PyObject *leave(PyObject *self, PyObject *const *Py_UNUSED(exception),
                       Py_ssize_t Py_UNUSED(count)) {
    pair_object *pair = (pair_object *)self;
    if (pair->open && pair->stop)
        pair->stop();
    else if (pair->range && is_heard())
        gputape_range_end(pair->range);
    pair->open = false;
    pair->range = 0;
    Py_RETURN_NONE;
}

static void destroy(PyObject *self) {
    Py_XDECREF(((pair_object *)self)->stage.string);
    PyObject_Free(self);
    Py_DECREF(pair_type);
}

bool add_pair_type(void) {
    static PyMethodDef methods[] = {
        FUNCTION("__enter__", enter, METH_NOARGS), FUNCTION("__exit__", leave, METH_FASTCALL), {0}};
    PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, destroy}, {0}};
    PyType_Spec spec = {"gputape._core.Pair", sizeof(pair_object), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return (pair_type = (PyTypeObject *)PyType_FromSpec(&spec));
}

static PyObject *new_pair(void (*start)(void), void (*stop)(void)) {
    pair_object *pair = (pair_object *)PyType_GenericAlloc(pair_type, 0);
    if (pair) {
        pair->start = start;
        pair->stop = stop;
    }
    return (PyObject *)pair;
}

static PyObject *capture(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return new_pair(gputape_capture_start, gputape_capture_stop);
}

static PyObject *sampling(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return new_pair(gputape_sampling_start, gputape_sampling_stop);
}

static PyObject *state(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"stage", "doing", "queue_length", NULL};
    PyObject *stage = NULL;
    int doing = 0;
    unsigned long long queue_length = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "Oi|K:state", names, &stage, &doing,
                                     &queue_length))
        return NULL;
    pair_object *pair = (pair_object *)new_pair(NULL, NULL);
    if (pair && !name_text_from(stage, &pair->stage))
        Py_CLEAR(pair);
    if (pair) {
        pair->state = doing;
        pair->queue_length = queue_length;
    }
    return (PyObject *)pair;
}

PyMethodDef pair_functions[] = {
    DOCUMENTED(state, METH_VARARGS | METH_KEYWORDS, "(stage, doing, queue_length=0)",
               "The calling thread, a worker of `stage`, is in that State during a `with` block."),
    DOCUMENTED(capture, METH_NOARGS, "()", "capture_start and capture_stop around a `with` block."),
    DOCUMENTED(sampling, METH_NOARGS, "()",
               "With sample_when=\"scopes\", samples the system during a `with` block."),
    {0},
};
