/* reader.h - the reader of a YAML file of jobs. */
#pragma once

#include "config/common/jobset.h"

struct yamlfile;

struct yamlfile *yamlfile_new(struct job_set *set, const char *content, size_t size);
void yamlfile_free(struct yamlfile *reader);

/* Do one piece of work and give its cost in bytes, or 0 if there is none left. */
size_t yamlfile_work(struct yamlfile *reader);
