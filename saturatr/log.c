// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "log.h"

#define FLUSH_EVERY_NS (100 * MS) /* the most that kill -9 loses */

_Static_assert(sizeof(struct record) == 24, "a record has no padding");

/* Returns "SESSION.server.log", in a buffer that the next call overwrites. */
const char *server_log_name(int64_t session)
{
	static char name[32];

	snprintf(name, sizeof(name), "%016" PRIx64 ".server.log", session);
	return name;
}

bool write_all(int fd, const void *bytes, size_t count)
{
	for (size_t done = 0; done < count;) {
		ssize_t written = write(fd, (const char *)bytes + done, count - done);

		if (written < 0 && errno != EINTR)
			return false;
		done += MAX(written, 0);
	}
	return true;
}

/* Creates the log and writes its header. It never replaces a file. On failure, errno says why. */
bool open_log(struct log *log, const char *path, const char *end, int64_t session,
	      const char *settings)
{
	log->count = log->error = 0;
	log->flushed_ns = now_ns();
	log->fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	if (log->fd < 0)
		return false;
	if (dprintf(log->fd, "saturatr log 1\nend %s\nsession %016" PRIx64 "\nstart_ns %" PRId64 "\n%s\n",
		    end, session, log->flushed_ns, settings) > 0)
		return true;
	log->error = errno;
	close(log->fd);
	unlink(path);
	errno = log->error;
	return false;
}

/* Writes the pending records. After one failure nothing more is written, so the log has no hole. */
static void flush(struct log *log)
{
	if (!log->error && !write_all(log->fd, log->pending, log->count * sizeof(*log->pending)))
		log->error = errno;
	log->count = 0;
}

void add_record(struct log *log, struct record record)
{
	log->pending[log->count++] = (struct record){
		htole16(record.kind), htole16(record.packet_bytes), htole32(record.number),
		htole64(record.time_ns), htole64(record.value_ns),
	};
	if (log->count == COUNT(log->pending))
		flush(log);
}

void flush_log_if_due(struct log *log, int64_t now)
{
	if (now - log->flushed_ns >= FLUSH_EVERY_NS) {
		flush(log);
		log->flushed_ns = now;
	}
}

void close_log(struct log *log, uint64_t ignored_datagrams)
{
	add_record(log, (struct record){ .kind = LOG_END, .time_ns = now_ns(),
					 .number = MIN(ignored_datagrams, UINT32_MAX) });
	flush(log);
	if (close(log->fd) && !log->error)
		log->error = errno;
}
