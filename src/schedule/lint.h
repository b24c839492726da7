/* lint.h - warnings about valid cron expressions that probably do not do what was intended. */
#pragma once

#include "base/buf.h"

enum lint_kind {
    LINT_REVERSED,   /* 22-2 matches nothing */
    LINT_STEP,       /* a step that is wider than its range, or far from dividing it */
    LINT_NEVER,      /* 30 February */
    LINT_IN_A_ROW,   /* every minute of a few hours, where one run in each was likely meant */
    LINT_EITHER_DAY, /* both day fields are set, and how they combine surprises */
};

/* The message gives the cause and the fix. */
typedef void lint_report(void *context, enum lint_kind kind, const char *message);

/* Report each finding. An expression that does not parse has none. */
void lint_expression(const char *expression, lint_report *report, void *context);

/* Append an expression that has the same slots and no reversed range; "@manual" if that leaves
 * no slots. */
void lint_drop_reversed(struct buf *out, const char *expression);
