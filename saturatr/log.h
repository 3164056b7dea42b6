/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One end's log: lines of "key value", an empty line, then records of 24 bytes, little-endian.
 * It is only ever appended to, so whatever cuts it short leaves whole records and part of one.
 * runner/cellbench/traces/formats/saturatr.py reads it.
 */
#pragma once
#include "system.h"

/*			   number	time_ns		value_ns */
enum record_kind {
	LOG_PACKET = 1, /* sequence	arrival		send time, by the peer's clock */
	LOG_PAUSE, /*	   -		next arrival	how long the peer sent nothing */
	LOG_LATE, /*	   -		a batch's stamp	when it had left; both by the peer's clock */
	LOG_OVERFLOW, /*   datagrams	next arrival */
	LOG_MOVE, /*	   -		when the client's address was seen to have changed */
	LOG_INWARD, /*	   -		now		the least transit of feedback to us, in a second */
	LOG_OUTWARD, /*	   -		now		the same from us, as the peer tells it */
	LOG_STALL, /*	   -		now		since when we had not run */
	LOG_END, /*	   ignored datagrams	now */
};

struct record {
	uint16_t kind, packet_bytes;
	uint32_t number;
	int64_t time_ns, value_ns;
};

struct log {
	int fd, error;
	int64_t flushed_ns;
	size_t count;
	struct record pending[4096];
};

const char *server_log_name(int64_t session);
bool write_all(int fd, const void *bytes, size_t count);
bool open_log(struct log *log, const char *path, const char *end, int64_t session,
	      const char *settings);
void add_record(struct log *log, struct record record);
void flush_log_if_due(struct log *log, int64_t now);
void close_log(struct log *log, uint64_t ignored_datagrams);
