#pragma once
#include "recorder/request.h"

/* Runs the command under a recorder and returns its exit status, as a shell would give it.
 * `fatal_signal` gets the signal that killed it, or 0.
 * `asked->output` then names the tape, or is empty if none was made. */
int record_command(request *asked, char **command_line, int *fatal_signal);
