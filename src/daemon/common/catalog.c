#include "daemon/common/catalog.h"

struct entry *catalog_find(const struct engine *engine, uint32_t owner, const char *name)
{
    struct entry *entry = registry_find(&engine->jobs, owner, name);

    return entry && !entry->gone ? entry : NULL;
}

const struct zone *catalog_zone(struct engine *engine, uint32_t owner, const char *name)
{
    const struct entry *entry = registry_find(&engine->jobs, owner, name);
    const char *zone = entry ? def_get(engine_def(engine, entry), FIELD_TIMEZONE) : NULL;

    return engine_zone(engine, zone && *zone ? zone : NULL);
}
