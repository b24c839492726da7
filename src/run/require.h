/* require.h - the conditions of `require` that concern the host. */
#pragma once

#include "job/job.h"

#define REQUIRE_POWER_DIRECTORY "/sys/class/power_supply"
#define REQUIRE_LOAD_FILE "/proc/loadavg"

/* Do require.ac_power and require.max_load hold? If not, `why` says which does not. */
bool require_host(const struct job *job, const char *power_directory, const char *load_file,
                  struct error *why);
