/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The client and the server of open-loop transfers. They are in the kernel since a
 * transfer takes some twenty system calls, and from init each is a trip through ptrace.
 * All their work runs on one ordered queue, and so needs no locks.
 */
#ifndef CELLBENCH_ARRIVALS_H
#define CELLBENCH_ARRIVALS_H

#include <net/sock.h>

#include "module.h"

/* One flow of open-loop transfers */
struct arrivals {
	u32 flow;
	u64 zero_ns;
	bool autotunes;
	struct socket *pattern; /* the client's sockets take its namespace and options */
	struct sockaddr_in server_address;

	struct host_file *schedule, *log;
	struct arrival_record next; /* the first that has not begun */
	u32 begun;
	struct hrtimer timer;
	struct work_struct work;

	u32 pool_size; /* 0: a connection for each transfer */
	u32 open_count;
	struct list_head idle; /* the clients' ends, with the one last used first */
};

/* What a client sends first, padded to the size of a real request */
union request {
	struct {
		u64 bytes;
		u32 number;
		struct end *client;
	};
	u8 on_wire[REQUEST_BYTES];
};

/* One end of a connection, or a listener */
struct end {
	struct arrivals *arrivals;
	struct socket *socket;
	struct watched *watched;
	wait_queue_entry_t wait;
	struct work_struct work;
	struct list_head idle_node;
	bool is_client, has_received, is_closing;

	union request request;
	u32 request_left_bytes; /* for a client to send, or a server to receive */
	u64 unsent_bytes, unreceived_bytes;
};

/* arrivals.c */
extern struct workqueue_struct *arrivals_queue;
void arrivals_finish(struct end *client);

/* connections.c */
void connections_listen(struct arrivals *arrivals, struct socket *listener);
struct end *connection_open(struct arrivals *arrivals);
void connection_request(struct end *client, u32 number, u64 bytes);
void connection_close(struct end *end);

#endif
