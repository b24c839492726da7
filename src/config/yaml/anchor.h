/* anchor.h - the anchors of one YAML document. */
#pragma once

#include "config/yaml/node.h"

/* A zeroed set of anchors is empty. */
struct anchors {
    struct anchor *items;
    size_t count;
    struct index by_name;
};

/* Takes ownership of `name`. A later anchor hides an earlier one of the same name. */
void anchors_add(struct anchors *anchors, char *name, const struct node *node);

/* Find the node that an alias names, and mark its anchor as used; NULL if there is no such
 * anchor. */
const struct node *anchors_use(struct anchors *anchors, const char *name);

/* Warn of each anchor on a scalar that no alias used: it was more likely meant as text. */
void anchors_check_used(const struct anchors *anchors, const struct report *report);

/* Leaves the set empty and usable. */
void anchors_destroy(struct anchors *anchors);
