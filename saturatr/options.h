/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line. */
#pragma once
#include "udp.h"

enum role { SERVER, CLIENT, COLLECT };
enum directions { BOTH, DOWN, UP, IN_TURN };

struct options {
	enum role role;
	const char *out, *interface, *feedback_interface, *token;
	const char *group, *operator, *place;
	struct address server, feedback_server;
	uint16_t port;
	enum directions directions;
	int64_t duration_ns, delay_every_ns, cap_bytes;
	int packet_bytes;
	bool compat;
};

extern const char *const direction_names[];

struct options read_options(int count, char **words);
