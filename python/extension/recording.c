/* Starting and stopping, reports and readings. */
#include "extension.h"

#include "base/memory.h"
#include "rings/environment.h"
#include "rings/nccl_plugin.h"
#include <string.h>

static PyObject *raise_last_error(void) {
    PyObject *text = PyUnicode_DecodeFSDefault(gputape_last_error());
    if (text)
        PyErr_SetObject(error_type, text);
    Py_XDECREF(text);
    return NULL;
}

/* The interpreter's lock stays held: it keeps other threads off the environment meanwhile. */
static PyObject *init(PyObject *Py_UNUSED(module), PyObject *options) {
    Py_ssize_t count = PyTuple_Size(options);
    if (count < 0)
        return NULL;
    char **lines = PyMem_Calloc(count + 1, sizeof *lines);
    if (!lines)
        return PyErr_NoMemory();
    bool good = true, was_recording = gputape_is_recording();
    for (Py_ssize_t i = 0; good && i < count; i++)
        good = PyBytes_AsStringAndSize(PyTuple_GetItem(options, i), &lines[i], NULL) == 0;
    gputape_options chosen = {.size = sizeof chosen, .more = (const char *const *)lines};
    int status = good ? gputape_init(&chosen) : -1;
    PyMem_Free(lines);
    if (status != 0)
        return good ? raise_last_error() : NULL;
    if (!was_recording)
        scopes_forget();
    return PyUnicode_DecodeFSDefault(gputape_tape());
}

static PyObject *shut_down(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyThreadState *thread = PyEval_SaveThread();
    int status = gputape_shutdown();
    PyEval_RestoreThread(thread);
    return status == 0 ? Py_NewRef(Py_None) : raise_last_error();
}

static PyObject *write_report(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *file = NULL, *tape = NULL;
    int as_json = 0;
    if (!PyArg_ParseTuple(arguments, "yp|y", &file, &as_json, &tape))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int status = gputape_report(tape, file, as_json ? GPUTAPE_JSON : GPUTAPE_TEXT);
    PyEval_RestoreThread(thread);
    return status == 0 ? Py_NewRef(Py_None) : raise_last_error();
}

static PyObject *variables(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
#define WITH_VALUE(name) name, getenv(name)
    return Py_BuildValue("{yyyyyyyyyyyyyyyy}", WITH_VALUE(TAPE_VARIABLE),
                         WITH_VALUE(SHARE_VARIABLE), WITH_VALUE(OPTIONS_VARIABLE),
                         WITH_VALUE(CUDA_INJECTION_VARIABLE), WITH_VALUE(NVTX_INJECTION_VARIABLE),
                         WITH_VALUE("LD_PRELOAD"), WITH_VALUE("ASAN_OPTIONS"),
                         WITH_VALUE(NCCL_PLUGIN_VARIABLE));
}

static PyObject *is_recording(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(gputape_is_recording());
}

#define ACTION(name)                                                                  \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) { \
        gputape_##name();                                                             \
        Py_RETURN_NONE;                                                               \
    }
ACTION(capture_start)
ACTION(capture_stop)

static PyObject *read_memory(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    gputape_memory memory = gputape_read_memory();
    return Py_BuildValue("lllllll", memory.resident, memory.shared, memory.total, memory.available,
                         memory.free, memory.container_used, memory.container_limit);
}

static PyObject *read_cores(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    int count = gputape_read_cores(NULL, 0);
    double *percent = PyMem_Calloc(count, sizeof *percent);
    if (!percent)
        return PyErr_NoMemory();
    gputape_read_cores(percent, count);
    PyObject *list = PyList_New(count);
    for (int core = 0; list && core < count; core++) {
        PyObject *value = PyFloat_FromDouble(percent[core]);
        if (!value || PyList_SetItem(list, core, value) != 0)
            Py_CLEAR(list);
    }
    PyMem_Free(percent);
    return list;
}

/* An open region travels as its bytes. Both calls wait for the GPU. */
static PyObject *pc_region_begin(PyObject *Py_UNUSED(module), PyObject *object) {
    name_text name;
    gputape_pc_region region;
    if (!name_text_from(object, &name))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int status = gputape_pc_region_begin(&region, name.utf8);
    PyEval_RestoreThread(thread);
    Py_DECREF(name.string);
    return status ? raise_last_error() : PyBytes_FromStringAndSize((char *)&region, sizeof region);
}

static PyObject *pc_region_end(PyObject *Py_UNUSED(module), PyObject *bytes) {
    gputape_pc_region region = {0};
    if (PyBytes_Check(bytes) && PyBytes_Size(bytes) == sizeof region)
        memcpy(&region, PyBytes_AsString(bytes), sizeof region);
    PyThreadState *thread = PyEval_SaveThread();
    int status = gputape_pc_region_end(&region);
    PyEval_RestoreThread(thread);
    PyObject *stalls = status ? raise_last_error() : PyList_New(region.stall_count);
    for (int i = 0; stalls && i < region.stall_count; i++) {
        PyObject *pair = Py_BuildValue("sk", region.stalls[i].reason, region.stalls[i].samples);
        if (!pair || PyList_SetItem(stalls, i, pair) != 0)
            Py_CLEAR(stalls);
    }
    return stalls ? Py_BuildValue("Nk", stalls, region.dropped) : NULL;
}

PyMethodDef recording_functions[] = {
    FUNCTION("init", init, METH_O),
    FUNCTION("shutdown", shut_down, METH_NOARGS),
    FUNCTION("write_report", write_report, METH_VARARGS),
    FUNCTION("variables", variables, METH_NOARGS),
    DOCUMENTED(is_recording, METH_NOARGS, "()", "Whether anything records this process."),
    DOCUMENTED(capture_start, METH_NOARGS, "()",
               "Resumes the capture. With capture_range=True, a recording begins paused."),
    DOCUMENTED(capture_stop, METH_NOARGS, "()", "Pauses the capture of annotations and GPU work."),
    FUNCTION("pc_region_begin", pc_region_begin, METH_O),
    FUNCTION("pc_region_end", pc_region_end, METH_O),
    FUNCTION("read_memory", read_memory, METH_NOARGS),
    FUNCTION("read_cores", read_cores, METH_NOARGS),
    {0},
};
