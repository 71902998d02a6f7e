/* A program that does not link with gputape is reached only through its environment. One that lost
 * it cannot be recorded, but must not go missing in silence. */
#pragma once
#include "recorder/state.h"

/* Now and then, looks among the root's descendants for such a process that uses a GPU. */
void strays_check(recorder *rec, const process_state *root);
