/* aecrond: run jobs on their schedules, and keep a record of every slot. */
#include <stdlib.h>

#include "base/log.h"
#include "daemon/inspect.h"
#include "daemon/serve.h"

int main(int argc, char **argv)
{
    struct instance instance;
    struct service service;
    struct options options;
    struct error err;

    instance_prepare(&instance);
    service_init(&service);
    options_parse(&options, argc, argv);
    log_open(options.json_log, false);
    bool ok =
        options.inspect ? inspect(&options, &err) : serve(&options, &instance, &service, &err);
    if (!ok)
        log_error("%s", err.text);
    options_destroy(&options);
    service_destroy(&service);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
