/* settings_file.h - keep `daemon->settings` as their file has them, or as it last had them when it
 * was good. */
#pragma once

#include "daemon/daemon.h"

struct reload_pass;

void config_init(struct daemon *daemon);
void config_destroy(struct daemon *daemon);

/* At start. There must be good settings, if only the last ones. */
bool config_load(struct daemon *daemon, struct error *err);

/* The first stage of a reload; see pass.h. */
bool config_take(struct reload_pass *pass);
