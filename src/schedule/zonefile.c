#include "schedule/zonefile.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/order.h"
#include "base/text.h"
#include "sys/file.h"

#define MAGIC "TZif"
#define DEPTH_MAX 3 /* America/Argentina/Salta */

/* Each guess scans every zone name, so their number is limited in case a file has many different
 * mistakes. */
#define GUESSES_MAX 256

bool zonefile_is_name(const char *name)
{
    if (strnlen(name, ZONE_NAME_MAX + 1) > ZONE_NAME_MAX)
        return false;
    /* Each part starts with a capital. That leaves out localtime, which is a link to /etc, and
     * right/, whose seconds are not Unix seconds. */
    for (const char *at = name;; at++) {
        if (!isupper((unsigned char)*at))
            return false;
        while (isalnum((unsigned char)*at) || *at == '_' || *at == '+' || *at == '-')
            at++;
        if (*at != '/')
            return *at == '\0';
    }
}

bool zonefile_is_readable(const char *path)
{
    char magic[sizeof(MAGIC)] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0) {
        errno = errno == ENOTDIR ? ENOENT : errno;
        return false;
    }
    bool is_zone = pread(fd, magic, sizeof(magic) - 1, 0) > 0 && strcmp(magic, MAGIC) == 0;
    file_close(&fd);
    errno = ENOENT;
    return is_zone;
}

uint64_t zonefile_stamp(const char *path)
{
    struct stat info;

    if (stat(path, &info) != 0)
        return 0;
    const uint64_t identity[] = {info.st_dev, info.st_ino, (uint64_t)info.st_size,
                                 (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
    return hash_bytes(0, identity, sizeof(identity));
}

/* `prefix` is empty or ends in a slash. */
static void list_names(struct zone_guesses *guesses, const char *directory, const char *prefix,
                       int depth)
{
    char *path = mem_printf("%s/%s", directory, prefix);
    DIR *dir = opendir(path);

    free(path);
    if (!dir)
        return;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (!zonefile_is_name(entry->d_name))
            continue;
        char *name =
            mem_printf("%s%s%s", prefix, entry->d_name, entry->d_type == DT_DIR ? "/" : "");
        if (entry->d_type != DT_DIR) {
            *ARRAY_PUSH(guesses->names, guesses->name_count) = name;
            continue;
        }
        if (depth < DEPTH_MAX)
            list_names(guesses, directory, name, depth + 1);
        free(name);
    }
    closedir(dir);
}

static const char *last_part(const char *name)
{
    const char *slash = strrchr(name, '/');

    return slash ? slash + 1 : name;
}

/* The city counts most, so that "Berlin" and "Asia/Berlin" both find Europe/Berlin. The whole
 * name settles ties. An abbreviation must match exactly: CET is no help to someone who wrote PET.
 */
static size_t find_nearest(const struct zone_guesses *guesses, const char *typed)
{
    size_t best = guesses->name_count, best_cost = SIZE_MAX;

    for (size_t i = 0; i < guesses->name_count; i++) {
        struct suggestion city = {.typed = last_part(typed)}, whole = {.typed = typed};
        suggestion_offer(&city, last_part(guesses->names[i]));
        if (!city.best || (city.distance > 0 && strlen(city.best) <= 4 && !strchr(typed, '/')))
            continue;
        suggestion_offer(&whole, guesses->names[i]);
        size_t cost = city.distance * 8 + (whole.best ? whole.distance : 7);
        if (cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

const char *zone_guess(struct zone_guesses *guesses, const char *directory, const char *typed)
{
    uint64_t hash = hash_text(0, typed);
    uint32_t probe = 0, place;

    if (!index_next(&guesses->answers, hash, &probe, &place)) {
        if (guesses->answers.count >= GUESSES_MAX)
            return NULL;
        if (!guesses->names) {
            *ARRAY_PUSH(guesses->names, guesses->name_count) = mem_strdup("UTC");
            list_names(guesses, directory, "", 1);
            qsort(guesses->names, guesses->name_count, sizeof(char *), order_texts);
        }
        place = (uint32_t)find_nearest(guesses, typed);
        index_add(&guesses->answers, hash, place);
    }
    return place < guesses->name_count ? guesses->names[place] : NULL;
}

void zone_guesses_destroy(struct zone_guesses *guesses)
{
    for (size_t i = 0; i < guesses->name_count; i++)
        free(guesses->names[i]);
    free(guesses->names);
    index_destroy(&guesses->answers);
    *guesses = (struct zone_guesses){0};
}
