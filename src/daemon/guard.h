/* guard.h - keep the daemon's files where others look for them: the lock, the commit stamp, runs/
 * and the socket.
 *
 * The daemon holds these open, so it would not otherwise notice that one had been removed, or that
 * the whole state directory had been swapped for a copy. The next daemon, or a second one, would
 * then run slots again. The guard hears of such changes from inotify, or from a part that finds the
 * lock gone, and puts the files back. It waits a moment before it makes anything that is missing,
 * because `rm -r`, `cp -a` or a pair of `mv` may still be at work. This is rare, so it is the one
 * part that may wait for the disk.
 *
 * A copy that is written over the database leaves the same files in place. No aecron process closes
 * them in the normal course of things, so when any program that could write them does, the guard
 * checks their count of commits. The file without its journal must have as many as after the last
 * checkpoint, so the guard follows those too. An overwritten database is replaced like a damaged
 * one. */
#pragma once

#include "daemon/common/options.h"
#include "daemon/exec/launcher.h"
#include "daemon/server/server.h"

struct guard_parts {
    const struct options *options;
    const struct commit_parts *persist;
    struct events *events;
    struct run_files *run_files;
    struct launcher *launcher;
    struct server *server;
};

struct guard;

struct guard *guard_new(const struct guard_parts *parts);

/* Removes the socket, if that is still this daemon's. */
void guard_free(struct guard *guard);

/* Make the socket, and have the server listen on it. */
bool guard_listen(struct guard *guard, struct error *err);

/* Begin to watch. */
void guard_start(struct guard *guard);

/* Before each sleep. */
void guard_work(struct guard *guard);

/* The daemon is stopping: put back now what the next one needs. */
void guard_finish(struct guard *guard);

/* Why the guard has stopped the loop, or NULL: another daemon has taken the state directory. */
const char *guard_defeat(const struct guard *guard);
