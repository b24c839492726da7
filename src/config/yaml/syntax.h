/* syntax.h - explain libyaml's syntax errors to the author of the file. */
#pragma once

#include <yaml.h>

#include "config/yaml/text.h"

static inline struct file_position syntax_place(yaml_mark_t mark)
{
    return (struct file_position){(uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}

/* Report the parser's error, with the likely fix. Values may be secrets, so the message quotes
 * only schedules and commands, and nothing if `in_env`. */
void syntax_explain(const yaml_parser_t *parser, struct yamltext *source, bool in_env,
                    const struct report *report);
