#include "probe/dlopen_filter.h"

#include "probe/redirect.h"
#include <dlfcn.h>

#pragma GCC visibility push(hidden)
__attribute__((used)) const char *(*dlopen_chooser)(const char *path);
__attribute__((used)) void *dlopen_original;
void *filtered_dlopen(const char *path, int flags);
#pragma GCC visibility pop

/* dlopen searches the run path of its caller, whom it knows by the return address. So this must end
 * in a jump, which C does not promise. */
__asm__(".pushsection .text\n"
        ".globl filtered_dlopen\n"
        ".hidden filtered_dlopen\n"
        ".type filtered_dlopen, %function\n"
        ".p2align 4\n"
        "filtered_dlopen:\n"
#ifdef __x86_64__
        "    endbr64\n"
        "    push %rsi\n"
        "    call *dlopen_chooser(%rip)\n"
        "    pop %rsi\n"
        "    mov %rax, %rdi\n"
        "    jmp *dlopen_original(%rip)\n"
#else
        "    hint 34\n" /* bti c */
        "    stp x1, x30, [sp, -16]!\n"
        "    adrp x16, dlopen_chooser\n"
        "    ldr x16, [x16, :lo12:dlopen_chooser]\n"
        "    blr x16\n"
        "    ldp x1, x30, [sp], 16\n"
        "    adrp x16, dlopen_original\n"
        "    ldr x16, [x16, :lo12:dlopen_original]\n"
        "    br x16\n"
#endif
        ".popsection");

void dlopen_filter(const char *(*choose)(const char *path)) {
    dlopen_chooser = choose;
    dlopen_original = dlopen;
    redirect_symbol((redirection){dlopen_original, filtered_dlopen});
}
