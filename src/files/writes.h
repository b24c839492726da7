/* writes.h - the requests about users' crontabs, and those that write a text file. */
#pragma once

#include "files/worker.h"

void writes_set_backups(struct file_worker *worker, const struct file_record *request);

/* Any of the three requests about a crontab. */
void writes_serve_crontab(struct file_worker *worker, const struct file_record *request);

void writes_open_text(struct file_worker *worker, const struct file_record *request);
void writes_add_page(struct file_worker *worker, const struct file_record *request);
void writes_close_text(struct file_worker *worker, const struct file_record *request);

/* Remove the temporary file of a text that was not closed. */
void writes_drop_text(struct file_worker *worker);
