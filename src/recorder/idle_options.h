#pragma once
#include "recorder/state.h"

/* Once the job has ended: names the options that turned out to have no effect. */
void note_idle_options(recorder *rec);
