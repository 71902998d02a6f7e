/* Every annotation but scopes. Arguments are checked whether or not anything records, so that
 * recording a job never makes it fail. */
#include "extension.h"

/* For the "O&" of PyArg_ParseTuple, which calls again with NULL if a later argument is bad. */
static int convert_name(PyObject *object, void *name) {
    if (object)
        return name_text_from(object, name) ? Py_CLEANUP_SUPPORTED : 0;
    Py_DECREF(((name_text *)name)->string);
    return 1;
}

static PyObject *done_with(name_text name) {
    Py_DECREF(name.string);
    Py_RETURN_NONE;
}

static PyObject *mark(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                      PyObject *keywords) {
    scope_object *named = scope_from(arguments, count, keywords);
    if (!named)
        return NULL;
    if (is_heard())
        gputape_mark_with(named->name.utf8, &named->attributes);
    Py_DECREF(named);
    Py_RETURN_NONE;
}

static PyObject *range_begin(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                             Py_ssize_t count, PyObject *keywords) {
    scope_object *named = scope_from(arguments, count, keywords);
    if (!named)
        return NULL;
    gputape_range range =
        is_heard() ? gputape_range_begin(named->name.utf8, &named->attributes) : 0;
    Py_DECREF(named);
    return PyLong_FromUnsignedLongLong(range);
}

static PyObject *range_end(PyObject *Py_UNUSED(module), PyObject *handle) {
    gputape_range range = PyLong_AsUnsignedLongLongMask(handle);
    if (PyErr_Occurred())
        return NULL;
    if (is_heard())
        gputape_range_end(range);
    Py_RETURN_NONE;
}

static PyObject *time_edge(PyObject *object, void (*edge)(const char *title)) {
    name_text title;
    if (!name_text_from(object, &title))
        return NULL;
    if (is_heard())
        edge(title.utf8);
    return done_with(title);
}

static PyObject *time_begin(PyObject *Py_UNUSED(module), PyObject *title) {
    return time_edge(title, gputape_time_begin);
}

static PyObject *time_end(PyObject *Py_UNUSED(module), PyObject *title) {
    return time_edge(title, gputape_time_end);
}

static PyObject *counter(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                         Py_ssize_t count) {
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "give a name and a value; got %zd arguments", count);
    name_text name;
    double value = PyFloat_AsDouble(arguments[1]);
    if ((value == -1 && PyErr_Occurred()) || !name_text_from(arguments[0], &name))
        return NULL;
    if (is_heard())
        gputape_counter(name.utf8, value);
    return done_with(name);
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (count > 1)
        return PyErr_Format(PyExc_TypeError, "give at most a number; got %zd arguments", count);
    long long number = count ? PyLong_AsLongLong(arguments[0]) : GPUTAPE_NEXT_STEP;
    if (count && number == -1 && PyErr_Occurred())
        return NULL;
    if (is_heard())
        gputape_step(number);
    Py_RETURN_NONE;
}

static PyObject *name_numbered(PyObject *arguments, void (*give)(int number, const char *name)) {
    name_text name;
    int number = 0;
    if (!PyArg_ParseTuple(arguments, "iO&", &number, convert_name, &name))
        return NULL;
    give(number, name.utf8);
    return done_with(name);
}

static PyObject *name_handle(PyObject *arguments, void (*give)(void *handle, const char *name)) {
    name_text name;
    unsigned long long handle = 0;
    if (!PyArg_ParseTuple(arguments, "KO&", &handle, convert_name, &name))
        return NULL;
    give((void *)(uintptr_t)handle, name.utf8);
    return done_with(name);
}

static PyObject *name_thread(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return name_numbered(arguments, gputape_name_thread);
}

static PyObject *name_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return name_numbered(arguments, gputape_name_device);
}

static PyObject *name_stream(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return name_handle(arguments, gputape_name_stream);
}

static PyObject *name_event(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return name_handle(arguments, gputape_name_event);
}

static PyObject *name_category(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                               Py_ssize_t count, PyObject *keywords) {
    scope_object *named = scope_from(arguments, count, keywords);
    if (!named)
        return NULL;
    gputape_name_category(named->attributes.domain, named->attributes.category, named->name.utf8);
    Py_DECREF(named);
    Py_RETURN_NONE;
}

static PyObject *memory_released(PyObject *Py_UNUSED(module), PyObject *arguments,
                                 PyObject *keywords) {
    static char *names[] = {"stage", NULL};
    name_text stage;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&:memory_released", names, convert_name,
                                     &stage))
        return NULL;
    if (is_heard())
        gputape_state_begin(stage.utf8, GPUTAPE_MEMORY_RELEASED, 0);
    return done_with(stage);
}

static PyObject *state_color(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int state = 0;
    PyObject *given = NULL;
    uint32_t color = 0;
    if (!PyArg_ParseTuple(arguments, "iO:state_color", &state, &given) ||
        !color_from(given, &color))
        return NULL;
    gputape_state_color(state, color);
    Py_RETURN_NONE;
}

PyMethodDef annotation_functions[] = {
    DOCUMENTED(mark, METH_FASTCALL | METH_KEYWORDS, "(name, /, **attributes)",
               "Records a moment. The attributes are those of `scope`."),
    DOCUMENTED(range_begin, METH_FASTCALL | METH_KEYWORDS, "(name, /, **attributes)",
               "Begins a span that may overlap others, and gives its handle."),
    DOCUMENTED(range_end, METH_O, "(handle, /)", "Ends a range, on any thread."),
    DOCUMENTED(time_begin, METH_O, "(title, /)", "Begins a range that is found by its title."),
    DOCUMENTED(time_end, METH_O, "(title, /)", "Ends the range with that title, on any thread."),
    DOCUMENTED(counter, METH_FASTCALL, "(name, value, /)", "Records a value over time."),
    DOCUMENTED(step, METH_FASTCALL, "(number=-1, /)",
               "Ends the step with that number; by default, the one after the last."),
    FUNCTION("name_thread", name_thread, METH_VARARGS),
    DOCUMENTED(name_device, METH_VARARGS, "(ordinal, name, /)", "Names a GPU for the report."),
    DOCUMENTED(name_stream, METH_VARARGS, "(handle, name, /)",
               "Names a stream, such as torch.cuda.Stream().cuda_stream."),
    DOCUMENTED(name_event, METH_VARARGS, "(handle, name, /)",
               "Names an event by the vendor's handle."),
    FUNCTION("name_category", name_category, METH_FASTCALL | METH_KEYWORDS),
    DOCUMENTED(memory_released, METH_VARARGS | METH_KEYWORDS, "(stage)",
               "Marks that a worker of a pipeline's stage gave memory back."),
    DOCUMENTED(state_color, METH_VARARGS, "(state, color, /)",
               "Changes the colour of a pipeline state from now on; 0 restores it."),
    {0},
};
