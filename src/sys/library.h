/* library.h - a shared library that only the processes which need it load, with dlopen(). Linked
 * in, it would add to the cost of every fork and exec. */
#pragma once

#include <dlfcn.h>

/* A member of a struct: a pointer with the function's own name and type. */
#define LIBRARY_FUNCTION(name) __typeof__(name) *name

/* Fill in that member. Gives NULL if the library lacks the function, and dlerror() says so. */
#define LIBRARY_LOAD(holder, library, name) ((holder)->name = dlsym(library, #name))
