/* anchor.h - the anchors of one YAML document. */
#pragma once

#include "config/yaml/node.h"

/* Zeroed, it is empty. */
struct anchors {
    struct anchor *items;
    size_t count;
    struct index by_name;
};

/* Takes `name` over. A later anchor hides an earlier one of the same name. */
void anchors_add(struct anchors *anchors, char *name, const struct node *node);

/* For an alias; NULL if there is no such anchor. */
const struct node *anchors_use(struct anchors *anchors, const char *name);

/* Warn of each anchor on a scalar that no alias used: it was more likely meant as text. */
void anchors_check_used(const struct anchors *anchors, const struct report *report);

/* Leaves it empty and usable. */
void anchors_destroy(struct anchors *anchors);
