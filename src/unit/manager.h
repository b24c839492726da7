/* manager.h - the connection to a systemd, and calls to it.
 *
 * The message bus is preferred, because only a client of the bus can keep a unit in systemd's
 * memory after it has ended. A host with no bus is reached through systemd's private socket. Either
 * connection can break, and the private one does at each daemon-reexec; the next call then makes a
 * new one. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/error.h"
#include "unit/properties.h"

#define MANAGER_PATH "/org/freedesktop/systemd1"
#define MANAGER_INTERFACE "org.freedesktop.systemd1.Manager"
#define UNIT_INTERFACE "org.freedesktop.systemd1.Unit"

struct manager {
    bool system;
    sd_bus *bus; /* NULL while there is no connection */

    /* Called for each new connection; may be NULL. */
    bool (*on_connect)(void *context, struct error *err);
    void *context;

    bool was_refused; /* systemd itself answered the latest call with an error */
};

void manager_destroy(struct manager *manager);

/* Call a method of the manager object. The signals that systemd sent before its reply are handled
 * first, and none that it sent later. The caller unreferences `*reply`; `reply` may be NULL. */
bool manager_call(struct manager *manager, sd_bus_message **reply, struct error *err,
                  const char *method, const char *types, ...);

/* Read all the properties of a unit, which systemd loads if need be. */
bool manager_read_unit(struct manager *manager, const char *unit, struct unit_properties *out,
                       struct error *err);

/* The same, but it waits for a systemd that is being executed again. */
bool manager_read_unit_patiently(struct manager *manager, const char *unit,
                                 struct unit_properties *out, struct error *err);

/* Handle the signals that have arrived. */
void manager_dispatch(struct manager *manager);
