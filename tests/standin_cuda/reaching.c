/* Reaches the driver in each way that programs do, and takes its addresses before cuInit. Each way
 * launches a kernel named for it. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef __typeof__(cuLaunchKernel) *launcher;

static launcher volatile in_data;

static launcher handed_out(void) {
    void *found = NULL;
    cuGetProcAddress("cuLaunchKernel", &found, CUDA_VERSION, 0, NULL);
    return found;
}

static void launch(launcher through, const char *name) {
    if (through((CUfunction)name, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != CUDA_SUCCESS)
        abort();
}

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    launcher volatile *on_heap = sbrk(sizeof *on_heap); /* as malloc does, but not ASan's */
    launcher in_register = dlsym(driver, "cuLaunchKernel");
    launcher volatile on_stack = handed_out();
    in_data = handed_out();
    *on_heap = handed_out();

    CUcontext context = NULL;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    launch(cuLaunchKernel, "linked");
    launch(in_register, "in_register");
    launch(on_stack, "on_stack");
    launch(in_data, "in_data");
    launch(*on_heap, "on_heap");
    launch(dlsym(driver, "cuLaunchKernel"), "looked_up_later");
    launch(handed_out(), "handed_out_later");
    return (int)cuCtxSynchronize();
}
