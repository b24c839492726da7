/* signals.h - SIGHUP, children, and the two ways of stopping. */
#pragma once

#include "daemon/common/helper.h"
#include "daemon/notify/delivery.h"
#include "daemon/reload/reload.h"

struct signals_parts {
    struct engine *engine;
    const struct settings *settings;
    struct helpers *helpers;
    struct reload *reload;
    const struct delivery *delivery;
    int64_t drain_ms;   /* -1 for that of the settings */
    bool always_drains; /* on SIGTERM too, since the runs would not outlive the daemon */
};

struct signals;

struct signals *signals_new(const struct signals_parts *parts);
void signals_free(struct signals *signals);

/* Signals that come before the loop runs wait for it. */
bool signals_start(struct signals *signals, struct error *err);

/* Before each sleep: end the loop if a drain is complete. */
void signals_work(struct signals *signals);
