/* pam_rules.h - notice that the PAM service "aecron" has no rules. PAM then takes those of the
 * service "other" without a word, and they seldom include pam_limits. */
#pragma once

#include "engine/engine.h"

/* Is this root's daemon, in a build with PAM? */
bool pam_rules_apply(void);

/* Are there no rules, although some job runs for another user? */
bool pam_rules_are_missed(struct engine *engine);
