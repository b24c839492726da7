/* host.h - the daemon as the engine's host: it passes each request of the engine's to the part that
 * carries it out, and turns the engine's reports into events. */
#pragma once

#include "config/settings.h"
#include "engine/engine.h"

/* Its context is the `struct daemon`. */
extern const struct engine_host host_of_daemon;

/* Give the engine the settings. `max_runs` is what the host can bear, whatever they say. */
void host_configure(struct engine *engine, const struct settings *settings, int64_t max_runs);
