/* vfs.h - SQLite's ordinary file layer, but with each commit ending on a block of the journal.
 *
 * The kernel writes files in blocks of 4 kB. A commit that starts in the block where the previous
 * one ended writes that block again, and so a small commit usually costs two blocks. SQLite pads
 * each commit to the end of a block if the database's device does not promise "powersafe
 * overwrite". This layer withholds that promise, and a commit of three pages then costs one block.
 */
#pragma once

/* For sqlite3_open_v2(). */
const char *vfs_name(void);
