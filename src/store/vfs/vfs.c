#include "store/vfs/vfs.h"

#include <stddef.h>

#include "store/vfs/journal.h"

/* SQLite rewrites every page of a sector when one changes. This is the size that it assumes with
 * powersafe overwrite. The journal keeps its own sector size, which decides the padding. */
#define DATABASE_SECTOR_BYTES 512

/* Each open file has this after the ordinary layer's own structure. */
struct vfs_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *plain;
    struct shared_index index; /* of a database */
    struct journal journal;    /* of a journal */
};

/* SQLite keeps pointers to these for the life of the process. */
static sqlite3_vfs *plain_vfs, our_vfs;

static struct vfs_file *extra(sqlite3_file *file)
{
    return (struct vfs_file *)((char *)file + plain_vfs->szOsFile);
}

/* Without this promise, SQLite pads each commit to the end of a block. */
static int device_characteristics(sqlite3_file *file)
{
    return extra(file)->plain->xDeviceCharacteristics(file) & ~SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static int sector_size(sqlite3_file *file)
{
    (void)file;
    return DATABASE_SECTOR_BYTES;
}

/* The last connection to close makes its checkpoint under this lock alone. */
static int lock_database(sqlite3_file *file, int level)
{
    int code = extra(file)->plain->xLock(file, level);

    return code == SQLITE_OK ? shared_index_follow(&extra(file)->index) : code;
}

static int map_index(sqlite3_file *file, int region, int size, int extend, void volatile **address)
{
    return shared_index_map(&extra(file)->index, region, size, extend, address);
}

static int lock_index(sqlite3_file *file, int first, int count, int flags)
{
    return shared_index_lock(&extra(file)->index, first, count, flags);
}

static int unmap_index(sqlite3_file *file, int delete)
{
    return shared_index_unmap(&extra(file)->index, delete);
}

static void adopt_database(sqlite3_file *file)
{
    struct vfs_file *ours = extra(file);

    ours->index = (struct shared_index){.file = file, .plain = ours->plain};
    ours->methods.xDeviceCharacteristics = device_characteristics;
    ours->methods.xSectorSize = sector_size;
    ours->methods.xLock = lock_database;
    ours->methods.xShmMap = ours->plain->xShmMap ? map_index : NULL;
    ours->methods.xShmLock = lock_index;
    ours->methods.xShmUnmap = unmap_index;
}

static int read_journal(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    return journal_read(&extra(file)->journal, data, size, offset);
}

static int write_journal(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    return journal_write(&extra(file)->journal, data, size, offset);
}

static int sync_journal(sqlite3_file *file, int flags)
{
    return journal_sync(&extra(file)->journal, flags);
}

static void adopt_journal(sqlite3_file *file, sqlite3_file *database)
{
    struct vfs_file *ours = extra(file);

    ours->journal =
        (struct journal){.file = file, .plain = ours->plain, .index = &extra(database)->index};
    ours->methods.xRead = read_journal;
    ours->methods.xWrite = write_journal;
    ours->methods.xSync = sync_journal;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *out_flags)
{
    int code = plain_vfs->xOpen(plain_vfs, name, file, flags, out_flags);

    (void)vfs;
    if (code != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return code;
    *extra(file) = (struct vfs_file){.methods = *file->pMethods, .plain = file->pMethods};
    file->pMethods = &extra(file)->methods;
    if (flags & SQLITE_OPEN_WAL)
        adopt_journal(file, sqlite3_database_file_object(name));
    else
        adopt_database(file);
    return code;
}

const char *vfs_name(void)
{
    if (!plain_vfs) {
        plain_vfs = sqlite3_vfs_find(NULL);
        our_vfs = *plain_vfs;
        our_vfs.zName = "aecron";
        our_vfs.szOsFile += (int)sizeof(struct vfs_file);
        our_vfs.xOpen = open_file;
        sqlite3_vfs_register(&our_vfs, 0);
    }
    return our_vfs.zName;
}

int vfs_commit(sqlite3_stmt *commit)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(sqlite3_db_handle(commit), "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
    bool is_ours = file && file->pMethods && file->pMethods->xWrite == write_journal;
    return is_ours ? journal_commit(&extra(file)->journal, commit) : sqlite3_step(commit);
}
