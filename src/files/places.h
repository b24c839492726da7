/* places.h - the requests that find and read the settings and the files of jobs. */
#pragma once

#include "files/worker.h"

void places_probe(struct file_worker *worker, const struct file_record *request);
void places_check_exists(struct file_worker *worker, const struct file_record *request);
void places_begin_scan(struct file_worker *worker, const struct file_record *request);
void places_read_settings(struct file_worker *worker, const struct file_record *request);
void places_read(struct file_worker *worker, const struct file_record *request);
void places_read_stamps(struct file_worker *worker, const struct file_record *request);
