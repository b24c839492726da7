#include "unit/manager.h"

#include <poll.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/clock.h"

#define SERVICE_NAME "org.freedesktop.systemd1"
#define PATIENCE_MS (45 * SECOND_MS)
#define RETRY_MS 50

void manager_destroy(struct manager *manager)
{
    manager->bus = sd_bus_close_unref(manager->bus);
}

/* `name` in the directory where this systemd keeps its sockets. The caller frees the result. */
static char *runtime_path(const struct manager *manager, const char *name)
{
    return manager->system ? mem_printf("/run/%s", name)
                           : mem_printf("/run/user/%u/%s", geteuid(), name);
}

static bool is_running(const struct manager *manager)
{
    char *path = runtime_path(manager, manager->system ? "systemd/system" : "systemd");
    bool exists = access(path, F_OK) == 0;

    free(path);
    return exists;
}

/* The address is given outright, so that no variable of the job's can choose another. */
static int open_socket(struct manager *manager, const char *name, bool is_bus)
{
    char *path = runtime_path(manager, name), *address = mem_printf("unix:path=%s", path);
    int result = sd_bus_new(&manager->bus);

    if (result >= 0)
        result = sd_bus_set_address(manager->bus, address);
    if (result >= 0)
        result = sd_bus_set_bus_client(manager->bus, is_bus);
    if (result >= 0)
        result = sd_bus_start(manager->bus);
    if (result < 0)
        manager_destroy(manager);
    free(address);
    free(path);
    return result;
}

static bool ensure_connection(struct manager *manager, struct error *err)
{
    if (manager->bus && sd_bus_is_open(manager->bus) > 0)
        return true;
    manager_destroy(manager);
    if (!is_running(manager) && manager->system)
        return error_set(err, "systemd is not running on this host; give the job a command");
    if (!is_running(manager))
        return error_set(err,
                         "the job's user has no systemd of their own running; to keep one going: "
                         "loginctl enable-linger %u",
                         geteuid());
    int result = open_socket(manager, manager->system ? "dbus/system_bus_socket" : "bus", true);
    if (result < 0)
        result = open_socket(manager, "systemd/private", false);
    if (result < 0) {
        errno = -result;
        return error_errno(err, "cannot connect to systemd");
    }
    if (!manager->on_connect || manager->on_connect(manager->context, err))
        return true;
    manager_destroy(manager);
    return false;
}

static int keep_reply(sd_bus_message *message, void *context, sd_bus_error *error)
{
    (void)error;
    *(sd_bus_message **)context = sd_bus_message_ref(message);
    return 1;
}

/* sd_bus_call() would hold back the earlier signals, whose news would then undo the reply's. */
static int exchange(sd_bus *bus, sd_bus_message *call, sd_bus_message **reply)
{
    sd_bus_slot *slot = NULL;
    int result = sd_bus_call_async(bus, &slot, call, keep_reply, reply, 0);

    while (result >= 0 && !*reply) {
        result = sd_bus_process(bus, NULL);
        if (result == 0)
            result = sd_bus_wait(bus, UINT64_MAX);
    }
    sd_bus_slot_unref(slot);
    return *reply ? 0 : result;
}

/* The bus and the library answer for a systemd that is not there, with errors of their own. */
static bool is_refusal(const sd_bus_error *error)
{
    return !text_starts_with(error->name, "org.freedesktop.DBus.Error.") ||
           sd_bus_error_has_names(error, SD_BUS_ERROR_ACCESS_DENIED, SD_BUS_ERROR_INVALID_ARGS,
                                  SD_BUS_ERROR_NOT_SUPPORTED, SD_BUS_ERROR_FILE_NOT_FOUND);
}

struct method {
    const char *path, *interface, *name;
};

static bool call_method(struct manager *manager, struct method method, sd_bus_message **reply,
                        struct error *err, const char *types, va_list arguments)
{
    sd_bus_message *call = NULL, *answer = NULL;

    manager->was_refused = false;
    if (!ensure_connection(manager, err))
        return false;
    int result = sd_bus_message_new_method_call(manager->bus, &call, SERVICE_NAME, method.path,
                                                method.interface, method.name);
    if (result >= 0)
        result = sd_bus_message_appendv(call, types, arguments);
    if (result >= 0)
        result = exchange(manager->bus, call, &answer);
    sd_bus_message_unref(call);
    const sd_bus_error *error = answer ? sd_bus_message_get_error(answer) : NULL;
    manager->was_refused = error && is_refusal(error);
    if (error)
        error_format(err, 0, "systemd: %s", error->message ? error->message : error->name);
    else if (!answer)
        error_format(err, -result, "systemd did not answer");
    else if (reply)
        *reply = sd_bus_message_ref(answer);
    bool ok = answer && !error;
    sd_bus_message_unref(answer);
    return ok;
}

bool manager_call(struct manager *manager, sd_bus_message **reply, struct error *err,
                  const char *method, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    bool ok = call_method(manager, (struct method){MANAGER_PATH, MANAGER_INTERFACE, method}, reply,
                          err, types, arguments);
    va_end(arguments);
    return ok;
}

static bool get_all(struct manager *manager, const char *path, sd_bus_message **reply,
                    struct error *err, ...)
{
    va_list arguments;

    va_start(arguments, err);
    bool ok =
        call_method(manager, (struct method){path, "org.freedesktop.DBus.Properties", "GetAll"},
                    reply, err, "s", arguments);
    va_end(arguments);
    return ok;
}

bool manager_read_unit(struct manager *manager, const char *unit, struct unit_properties *out,
                       struct error *err)
{
    char *path = properties_path(unit);
    sd_bus_message *reply = NULL;
    /* The empty name stands for every interface. */
    bool ok = get_all(manager, path, &reply, err, "");

    if (ok) {
        *out = (struct unit_properties){0};
        ok = properties_read(reply, out) || error_set(err, "systemd's reply cannot be read");
    }
    sd_bus_message_unref(reply);
    free(path);
    return ok;
}

bool manager_read_unit_patiently(struct manager *manager, const char *unit,
                                 struct unit_properties *out, struct error *err)
{
    int64_t deadline_ms = clock_mono().ms + PATIENCE_MS;

    while (!manager_read_unit(manager, unit, out, err)) {
        if (manager->was_refused || !is_running(manager) || clock_mono().ms >= deadline_ms)
            return false;
        poll(NULL, 0, RETRY_MS);
    }
    return true;
}

void manager_dispatch(struct manager *manager)
{
    int result = 1;

    while (manager->bus && result > 0)
        result = sd_bus_process(manager->bus, NULL);
    if (result < 0)
        manager_destroy(manager);
}
