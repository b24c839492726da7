/* pam_rules.h - notice that the PAM service "aecron" has no rules. PAM then takes those of the
 * service "other" without a word, and they seldom include pam_limits. */
#pragma once

#include "engine/engine.h"

/* Are there no rules, although some job runs for another user? False in a build without PAM. */
bool pam_rules_are_missed(struct engine *engine);
