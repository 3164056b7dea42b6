/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Buffered files in the run's folder on the host. They work in any context and
 * take no virtual time, so recording cannot disturb what is recorded. This is
 * the only part of the module that is tied to User-Mode Linux.
 *
 * Any failure panics: a run with a hole in its records must give no number.
 */
#ifndef CELLBENCH_HOST_FILE_H
#define CELLBENCH_HOST_FILE_H

#include <linux/types.h>

struct host_file;

extern struct host_file *books; /* the paths and the flows both write it */

struct host_file *host_file_open(const char *stem, const char *suffix);
struct host_file *host_file_create(const char *stem, const char *suffix);
void host_file_read(struct host_file *file, void *data, size_t bytes);
void host_file_write(struct host_file *file, const void *data, size_t bytes);
__printf(2, 3) void host_file_printf(struct host_file *file, const char *format, ...);
void host_file_flush(struct host_file *file);

#endif
