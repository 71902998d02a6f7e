#include "extension.h"

#include "rings/environment.h"
#include <stdlib.h>
#include <string.h>

PyObject *error_type;
bool under_other_tool;

PyObject *python_helper(PyObject **cached, const char *module, const char *function) {
    PyObject *imported = *cached ? NULL : PyImport_ImportModule(module);
    if (imported)
        *cached = PyObject_GetAttrString(imported, function);
    Py_XDECREF(imported);
    return *cached;
}

static bool fill(PyObject *module) {
    error_type = PyErr_NewExceptionWithDoc(
        "gputape.Error",
        "A recording could not be started or finished, or a tape could not be read.",
        PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(module, "Error", error_type) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", GPUTAPE_VERSION) == 0 &&
           PyModule_AddFunctions(module, scope_functions) == 0 &&
           PyModule_AddFunctions(module, annotation_functions) == 0 &&
           PyModule_AddFunctions(module, block_functions) == 0 &&
           PyModule_AddFunctions(module, pair_functions) == 0 && add_pair_type() &&
           PyModule_AddFunctions(module, recording_functions) == 0 && add_scope_type(module) &&
           add_scoped_function_type(module);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gputape._core",
                                     .m_size = -1};
    const char *tool = getenv(NVTX_INJECTION_VARIABLE);
    under_other_tool = tool && *tool && !strstr(tool, "libgputape");
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
