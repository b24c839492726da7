/* children.h - what the end of a parent's slot means for one child. */
#pragma once

#include "engine/pipeline/ends.h"

/* The child's layout must be valid. */
void children_tell(struct engine *engine, const struct parent_link *link,
                   const struct slot_end *end);

/* The same for one of the child's former links, which this may free. */
void children_tell_former(struct engine *engine, struct parent_link *link,
                          const struct slot_end *end);
