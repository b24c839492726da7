/* places.h - where files and programs are unless the user says otherwise.
 * The caller frees each result. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Names within the state directory. */
#define PLACES_DATABASE "aecron.db"
#define PLACES_OLD_CRONTABS "crontabs"

/* With `system`, these give the paths of root's daemon, and otherwise those of the caller's own. */
char *places_config_directory(bool system);
char *places_state_directory(bool system);
char *places_socket(bool system);

/* The socket of the caller's own daemon if that was started with no XDG_RUNTIME_DIR. */
char *places_socket_without_session(void);

/* The socket of a --container daemon that cannot write to the usual place. */
char *places_container_socket(void);

/* One of our programs, such as "aecrond" or "aecron-run": the copy that was built or installed with
 * the running one. */
char *places_program(const char *name);

/* A number that stands for this host, and stays the same across boots. */
uint64_t places_host_seed(void);
