/* order.h - comparisons for qsort() and bsearch(). */
#pragma once

/* For an array of `char *`. */
int order_texts(const void *a, const void *b);

/* For an array of int64_t, or of structures that start with one. */
int order_numbers(const void *a, const void *b);
