/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Host I/O: buffered files in the run's folder, a program's streams, and the host's
 * clock. All of it works in any context and takes no virtual time, so recording
 * cannot disturb what is recorded. host.c is the only part of the module that is
 * tied to User-Mode Linux.
 */
#ifndef CELLBENCH_HOST_H
#define CELLBENCH_HOST_H

#include <linux/poll.h>

struct host_file {
	char name[32];
	int fd;
	size_t position, length;
	u8 buffer[32000];
};

/* Any failure of these panics: a run with a hole in its records must give no number. */
struct host_file *host_file_open(const char *stem, const char *suffix);
struct host_file *host_file_create(const char *stem, const char *suffix);
void host_file_refill(struct host_file *file, size_t least_bytes);
void host_file_flush(struct host_file *file);

/* These are called for each packet and millisecond, so their copies are inlined. */
static __always_inline void host_file_read(struct host_file *file, void *data, size_t bytes)
{
	if (file->length - file->position < bytes)
		host_file_refill(file, bytes);
	__builtin_memcpy(data, file->buffer + file->position, bytes);
	file->position += bytes;
}

/* Adds so many bytes to the file, and returns them for the caller to fill. */
static __always_inline void *host_file_extend(struct host_file *file, size_t bytes)
{
	if (file->length + bytes > sizeof(file->buffer))
		host_file_flush(file);
	file->length += bytes;
	return file->buffer + file->length - bytes;
}

static __always_inline void host_file_write(struct host_file *file, const void *data, size_t bytes)
{
	__builtin_memcpy(host_file_extend(file, bytes), data, bytes);
}

/* These are the host's system calls of the same names, and return a negative number on failure. */
int host_read(int fd, void *data, int bytes);
int host_write(int fd, const void *data, int bytes);
int host_poll(struct pollfd *fds, int count, int timeout_ms);
int host_ioctl(int fd, unsigned int request, void *data);

s64 host_now_ns(void);
void host_sleep_ns(s64 time_ns);

#endif
