/* The scopes that each thread has pushed in this recording. Knowing them, a block that began before
 * the recording pops nothing, and one whose inner scopes were abandoned still ends in its place. */
#include "extension.h"

/* Deeper than a tape can nest; beyond it, scopes are only counted. */
enum { KNOWN_DEPTH = 256 };

typedef struct {
    uint32_t recording, depth;
    const scope_object *scopes[KNOWN_DEPTH]; /* compared, never followed */
    bool hooked[KNOWN_DEPTH];                /* by a PyTorch hook, whose closing twin may not run */
} scope_stack;

static _Thread_local scope_stack thread_stack;
static uint32_t current_recording;

void scopes_forget(void) {
    current_recording++;
}

static scope_stack *own_stack(void) {
    scope_stack *stack = &thread_stack;
    __asm__("" : "+r"(stack)); /* or the compiler looks the address up again at each use */
    if (stack->recording != current_recording) {
        stack->recording = current_recording;
        stack->depth = 0;
    }
    return stack;
}

static void push(scope_stack *stack, scope_object *scope, bool hooked) {
    if (stack->depth < KNOWN_DEPTH) {
        stack->scopes[stack->depth] = scope;
        stack->hooked[stack->depth] = hooked;
    }
    stack->depth++;
    if (!scope->has_attributes && scope->pushes < 2 && ++scope->pushes == 2)
        scope->registered = gputape_register(scope->name.utf8);
    if (scope->has_attributes)
        gputape_push_with(scope->name.utf8, &scope->attributes);
    else if (scope->registered)
        gputape_push_registered(scope->registered);
    else
        gputape_push(scope->name.utf8);
}

static bool close_abandoned_hooks(void) {
    static PyObject *helper;
    PyObject *result = python_helper(&helper, "gputape.torch", "_close_abandoned_here")
                           ? PyObject_CallNoArgs(helper)
                           : NULL;
    Py_XDECREF(result);
    return result;
}

bool scope_push(scope_object *scope) {
    if (!is_heard())
        return true;
    scope_stack *stack = own_stack();
    uint32_t depth = stack->depth;
    if (depth && depth <= KNOWN_DEPTH && stack->hooked[depth - 1] && !close_abandoned_hooks())
        return false;
    push(stack, scope, false);
    return true;
}

void scope_push_hooked(scope_object *scope) {
    if (is_heard())
        push(own_stack(), scope, true);
}

bool scope_pop(scope_object *scope) {
    scope_stack *stack = own_stack();
    uint32_t place = stack->depth;
    while (place && place <= KNOWN_DEPTH && stack->scopes[place - 1] != scope)
        place--;
    for (; place && stack->depth >= place; stack->depth--)
        if (is_heard())
            gputape_pop();
    return place;
}
