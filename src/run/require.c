#include "run/require.h"

#include <dirent.h>

#include "base/mem.h"
#include "sys/file.h"

/* Empty if the supply has no such attribute. */
static struct phrase attribute(const char *directory, const char *supply, const char *name)
{
    struct phrase value;
    char *path = mem_printf("%s/%s/%s", directory, supply, name);

    file_read_line(path, value.text, sizeof(value.text));
    free(path);
    return value;
}

static bool has(const char *directory, const char *supply, const char *name, const char *value)
{
    return strcmp(attribute(directory, supply, name).text, value) == 0;
}

/* A host with no battery of its own is on mains, whatever else it reports. */
static bool on_battery(const char *directory)
{
    bool battery = false, discharging = false, adapter = false, online = false;
    DIR *supplies = opendir(directory);

    if (!supplies)
        return false;
    for (const struct dirent *entry; (entry = readdir(supplies));) {
        const char *name = entry->d_name;
        /* The scope "Device" marks what powers a mouse or a headset. */
        if (name[0] == '.' || has(directory, name, "scope", "Device") ||
            has(directory, name, "present", "0"))
            continue;
        if (has(directory, name, "type", "Battery") || has(directory, name, "type", "UPS")) {
            battery = true;
            discharging |= has(directory, name, "status", "Discharging");
        } else if (!has(directory, name, "online", "")) {
            adapter |= has(directory, name, "type", "Mains");
            online |= !has(directory, name, "online", "0");
        }
    }
    closedir(supplies);
    return battery && !online && (adapter || discharging);
}

static bool load_is_within(int64_t thousandths, const char *load_file, struct error *why)
{
    char line[128];
    int64_t load;

    if (!file_read_line(load_file, line, sizeof(line)))
        return error_errno(why, "cannot read the load from %s", load_file);
    line[strcspn(line, " ")] = '\0';
    if (!decimal_parse(line, &load, why))
        return error_set(why, "cannot read the load from %s: %s", load_file, why->text);
    return load <= thousandths || error_set(why, "the load is %g, over %g", (double)load / 1000,
                                            (double)thousandths / 1000);
}

bool require_host(const struct job *job, const char *power_directory, const char *load_file,
                  struct error *why)
{
    if (job->require.ac_power && on_battery(power_directory))
        return error_set(why, "the host is on battery");
    return !job->require.max_load || load_is_within(job->require.max_load, load_file, why);
}
