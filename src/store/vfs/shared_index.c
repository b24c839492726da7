#include "store/vfs/shared_index.h"

#include <assert.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "sys/clock.h"

/* A region indexes 4,096 frames. Only those that are used take memory. */
#define REGION_BYTES (32 * KIB)
#define REGIONS_MAX 2047

#define HEADER_WORDS 12

/* The start of the -shm file, as https://sqlite.org/walformat.html gives it. */
struct index_head {
    _Atomic uint32_t headers[2][HEADER_WORDS]; /* two copies, each beginning with a version */
    uint32_t checkpoint[6];

    /* SQLite locks these bytes, but never reads or writes them. Here they hold the segment's id,
     * above 32 bits that tell it from any other with that id; or 0. */
    _Atomic uint64_t segment_name;
};
static_assert(offsetof(struct index_head, segment_name) == 120, "the bytes of the locks");

struct index_segment {
    union {
        struct {
            uint64_t name;
            atomic_bool is_abandoned; /* this stays set even if the file is overwritten */
            struct journal_tail tail;
        };
        char first_pages[REGION_BYTES];
    };
    char regions[REGIONS_MAX][REGION_BYTES];
};

static bool file_is_in_use(const struct index_head *head)
{
    return head->headers[0][0] || head->headers[1][0];
}

static struct index_segment *attach(int id)
{
    struct shmid_ds info;

    if (shmctl(id, IPC_STAT, &info) < 0 || info.shm_perm.cuid != geteuid() ||
        info.shm_segsz != sizeof(struct index_segment))
        return NULL;
    void *address = shmat(id, NULL, 0);
    return (intptr_t)address == -1 ? NULL : address;
}

/* Unlike shmdt(), this also removes what has been mapped over the segment. */
static void detach(struct shared_index *index)
{
    if (index->segment)
        munmap(index->segment, sizeof(*index->segment));
    index->segment = NULL;
    index->is_in_memory = false;
}

/* The segment is marked as removed at once, so that it goes with its last user. Linux lets others
 * attach it until then. */
static void create_segment(struct shared_index *index)
{
    int id = shmget(IPC_PRIVATE, sizeof(*index->segment), SHM_NORESERVE | 0600);

    if (id < 0)
        return;
    index->segment = attach(id);
    shmctl(id, IPC_RMID, NULL);
    if (!index->segment)
        return;
    index->segment->name = (uint64_t)id << 32 | (uint32_t)clock_mono_us() | 1;
    if (!atomic_compare_exchange_strong(&index->head->segment_name, &(uint64_t){0},
                                        index->segment->name))
        detach(index);
}

static void find_segment(struct shared_index *index)
{
    /* With larger pages, a region could not be mapped by itself. */
    if (file_is_in_use(index->head) || sysconf(_SC_PAGESIZE) > REGION_BYTES)
        return;
    if (!index->head->segment_name)
        create_segment(index);
    uint64_t name = index->head->segment_name;
    if (name && !index->segment)
        index->segment = attach((int)(name >> 32));
    index->is_in_memory = index->segment && index->segment->name == name;
    if (!index->is_in_memory)
        detach(index);
}

/* The file grows in step with the segment, so that a move to it needs no room on the disk. */
int shared_index_map(struct shared_index *index, int region, int size, int extend,
                     void volatile **address)
{
    int code = index->plain->xShmMap(index->file, region, size, extend, address);

    if (code != SQLITE_OK || !*address)
        return code;
    if (!index->head) {
        assert(region == 0 && size == REGION_BYTES);
        index->head = (struct index_head *)*address;
        find_segment(index);
    }
    if (!index->is_in_memory)
        return SQLITE_OK;
    *address = region < REGIONS_MAX ? index->segment->regions[region] : NULL;
    if (!*address)
        return SQLITE_IOERR_SHMSIZE;
    index->regions = MAX(index->regions, region + 1);
    return SQLITE_OK;
}

/* SQLite remembers the address of each region. A mapping with an old size of 0 is duplicated. */
static int move_to_file(struct shared_index *index)
{
    index->segment->is_abandoned = true;
    for (int region = 0; region < index->regions; region++) {
        void volatile *in_file;
        int code = index->plain->xShmMap(index->file, region, REGION_BYTES, true, &in_file);
        if (code != SQLITE_OK)
            return code;
        if (mremap((void *)in_file, 0, REGION_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
                   index->segment->regions[region]) == MAP_FAILED)
            return SQLITE_IOERR_SHMMAP;
    }
    index->is_in_memory = false;
    return SQLITE_OK;
}

int shared_index_follow(struct shared_index *index)
{
    if (index->is_in_memory && (file_is_in_use(index->head) || index->segment->is_abandoned ||
                                index->head->segment_name != index->segment->name))
        return move_to_file(index);
    return SQLITE_OK;
}

int shared_index_lock(struct shared_index *index, int first, int count, int flags)
{
    int code = index->plain->xShmLock(index->file, first, count, flags);

    if (code != SQLITE_OK || (flags & SQLITE_SHM_UNLOCK))
        return code;
    code = shared_index_follow(index);
    if (code != SQLITE_OK)
        index->plain->xShmLock(index->file, first, count,
                               (flags & ~SQLITE_SHM_LOCK) | SQLITE_SHM_UNLOCK);
    return code;
}

int shared_index_unmap(struct shared_index *index, int delete)
{
    detach(index);
    index->head = NULL;
    index->regions = 0;
    return index->plain->xShmUnmap(index->file, delete);
}

struct journal_tail *shared_index_tail(const struct shared_index *index)
{
    return index->is_in_memory ? &index->segment->tail : NULL;
}
