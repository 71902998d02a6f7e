#pragma once
#include "rings/settings.h"

/* Names on stderr the options that can do nothing beside the others. */
void warn_of_idle_options(const settings *chosen);
