/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sockets that never block, move datagrams in batches, and stamp them in the kernel. */
#pragma once
#include <netinet/in.h>

#include "system.h"

#define BATCH 32
#define DATAGRAM_ROOM 1536

/* An IPv4 address is held in its IPv6 form, ::ffff:a.b.c.d. */
struct address {
	struct in6_addr host;
	uint32_t scope;
	uint16_t port;
};

struct udp {
	int fd, family;
	uint32_t overflows; /* datagrams that the kernel has dropped because we read too slowly */
	int64_t last_arrival_ns;
	int last_error; /* of a send, other than a full socket */
};

struct route {
	struct udp *udp;
	struct address peer;
	struct in6_addr local; /* a NAT lets in only answers from the address that was asked */
};

struct arrival {
	struct route from;
	int64_t time_ns;
	uint32_t overflows_before; /* since the arrival before it */
	size_t bytes;
	uint8_t datagram[DATAGRAM_ROOM];
};

bool parse_address(const char *text, uint16_t port, struct address *address);
const char *address_text(const struct address *address);
bool same_address(const struct address *one, const struct address *other);
int ip_overhead_bytes(const struct address *address);

void open_udp(struct udp *udp, const char *interface, uint16_t port, const char *flag);
void await_udp(struct udp *sockets, int count, int64_t timeout_ns);
void receive_all(struct udp *udp, void (*take)(void *, const struct arrival *), void *context);
int send_batch(const struct route *route, uint8_t (*datagrams)[DATAGRAM_ROOM], size_t bytes,
	       int count);
