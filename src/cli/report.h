#pragma once

/* Does what `gputape report TAPE` does, and returns its exit status. */
int print_report(const char *tape);
