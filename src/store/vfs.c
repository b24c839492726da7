#include "store/vfs.h"

#include <sqlite3.h>
#include <stddef.h>

/* SQLite rewrites every page of a sector when one changes. This is the size that it assumes with
 * powersafe overwrite. The journal keeps its own sector size, which decides the padding. */
#define DATABASE_SECTOR_BYTES 512

/* SQLite keeps pointers to these for the life of the process. */
static sqlite3_vfs *plain_vfs, padding_vfs;
static const sqlite3_io_methods *plain_methods;
static sqlite3_io_methods padding_methods;

static int device_characteristics(sqlite3_file *file)
{
    return plain_methods->xDeviceCharacteristics(file) & ~SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static int sector_size(sqlite3_file *file)
{
    (void)file;
    return DATABASE_SECTOR_BYTES;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *out_flags)
{
    int code = plain_vfs->xOpen(plain_vfs, name, file, flags, out_flags);

    (void)vfs;
    if (code != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB))
        return code;
    if (!plain_methods) {
        plain_methods = file->pMethods;
        padding_methods = *plain_methods;
        padding_methods.xDeviceCharacteristics = device_characteristics;
        padding_methods.xSectorSize = sector_size;
    }
    if (file->pMethods == plain_methods)
        file->pMethods = &padding_methods;
    return code;
}

const char *vfs_name(void)
{
    if (!plain_vfs) {
        plain_vfs = sqlite3_vfs_find(NULL);
        padding_vfs = *plain_vfs;
        padding_vfs.zName = "aecron";
        padding_vfs.xOpen = open_file;
        sqlite3_vfs_register(&padding_vfs, 0);
    }
    return padding_vfs.zName;
}
