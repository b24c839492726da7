/* silent_paths.h - the paths that have given a helper no answer, and when each answers again.
 *
 * The helper that got stuck is left waiting, and its exit shows that the path is back. In case that
 * one call is lost for good, the helper is killed from time to time and another probes the path.
 * The next starts only when the last has gone, since some calls cannot be killed. So each path has
 * one helper at most. */
#pragma once

#include "ae/ae.h"
#include "base/buf.h"
#include "daemon/common/helper.h"

struct silent_paths;

/* `released` is called from the loop when a path is no longer to be avoided. */
struct silent_paths *silent_paths_new(aeEventLoop *loop, struct helpers *helpers,
                                      void (*released)(void *context), void *context);
void silent_paths_free(struct silent_paths *paths);

/* The helper `pid` is stuck on `path`. Takes its socket. */
void silent_paths_add(struct silent_paths *paths, const char *path, int socket, pid_t pid);

/* Start aecron-files, and put the paths that it must avoid at the start of its `request`. Gives its
 * socket, or -1. */
int silent_paths_start_helper(struct silent_paths *paths, struct buf *request, pid_t *pid,
                              struct error *err);
