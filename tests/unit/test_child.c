/* A child that answers through a pipe. */
#include "base/child.h"
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void answer_until_the_alarm(const void *text, int answer) {
    dprintf(answer, "%s", (const char *)text);
    raise(SIGALRM);
    dprintf(answer, ", and on after the alarm");
}

/* The threads of `gputape view` and of the recorder block every signal. */
static void an_alarm_ends_it_whatever_its_parent_does_with_signals(void **state) {
    (void)state;
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    signal(SIGALRM, SIG_IGN);
    child_process child;
    assert_true(child_start(&child, answer_until_the_alarm, "so far"));
    char text[64] = "";
    assert_int_equal(fread(text, 1, sizeof text - 1, child.answer), strlen("so far"));
    assert_string_equal(text, "so far");
    child_finish(&child);
    assert_int_equal(kill(child.pid, 0), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_alarm_ends_it_whatever_its_parent_does_with_signals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
