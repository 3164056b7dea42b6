// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The flows. The client opens each at trace time 0, since only the inside of
 * nested shells can, and the server then sends.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "guest.h"

/* Every system call is a trip through ptrace, so each moves a great deal. */
#define BYTES_PER_CALL (16 << 20)
/* Enough unsent data that the sender is never short, without copying gigabytes ahead. */
#define UNSENT_BYTES (1 << 20)
/*
 * These two make the receiver acknowledge every second segment, at once. It would
 * acknowledge each one while its window grew, and wait for a reader that lagged.
 */
#define WINDOW_BYTES 900000000
#define UNREAD_BYTES (1 << 20)
#define IP_UDP_HEADER_BYTES 28

struct flow {
	unsigned int index;
	const char *argument;
	int server_fd, client_fd;
	struct sockaddr_in address;
	uint64_t start_ns;
	bool autotunes;
};

static char *zeros;

static void watch(enum command_kind kind, const struct flow *flow, int fd)
{
	tell_link(&(struct command){ .kind = kind, .watch = { flow->index, fd } });
}

static void set_option(int fd, int level, int name, int value)
{
	must(setsockopt(fd, level, name, &value, sizeof(value)), "set a socket option");
}

static void connect_at_start(struct flow *flow)
{
	sleep_until(flow->start_ns);
	must(connect(flow->client_fd, &flow->address, sizeof(flow->address)), "connect");
}

_Noreturn static void *send_stream(void *argument)
{
	struct flow *flow = argument;
	int fd = must(accept(flow->server_fd, NULL, NULL), "accept");

	watch(COMMAND_WATCH_SENDER, flow, fd);
	for (;;)
		must(send(fd, zeros, BYTES_PER_CALL, MSG_NOSIGNAL), "send");
}

static void *receive_stream(void *argument)
{
	struct flow *flow = argument;

	connect_at_start(flow);
	if (!flow->autotunes) {
		/* TCP sets its own clamp from the first segment, so ours must come after that. */
		must(recv(flow->client_fd, zeros, 1, MSG_TRUNC), "receive");
		set_option(flow->client_fd, SOL_TCP, TCP_WINDOW_CLAMP, WINDOW_BYTES);
		set_option(flow->client_fd, SOL_SOCKET, SO_RCVLOWAT, UNREAD_BYTES);
	}
	while (must(recv(flow->client_fd, zeros, BYTES_PER_CALL, MSG_TRUNC | MSG_WAITALL), "receive"))
		;
	fail("flow %u was closed", flow->index);
}

/* Each line of the schedule is a time in ms and an IP length in bytes. */
static void *send_schedule(void *argument)
{
	struct flow *flow = argument;
	FILE *schedule = fopen(flow->argument, "r");
	struct sockaddr_in client;
	socklen_t length = sizeof(client);
	unsigned int time_ms, ip_bytes;

	if (!schedule)
		fail("there is no schedule %s", flow->argument);
	must(recvfrom(flow->server_fd, NULL, 0, 0, &client, &length), "await the client");
	while (fscanf(schedule, "%u %u", &time_ms, &ip_bytes) == 2) {
		sleep_until(flow->start_ns + time_ms * NS_PER_MS);
		must(sendto(flow->server_fd, zeros, ip_bytes - IP_UDP_HEADER_BYTES, 0, &client, length),
		     "send");
	}
	return NULL;
}

_Noreturn static void *receive_datagrams(void *argument)
{
	struct flow *flow = argument;

	connect_at_start(flow);
	must(send(flow->client_fd, NULL, 0, 0), "greet the server");
	for (;;)
		must(recv(flow->client_fd, NULL, 0, 0), "receive");
}

/* Both ends run the algorithm, because some choose how the receiver echoes ECN. */
static void prepare_tcp(const struct flow *flow)
{
	const char *name = flow->argument;

	if (setsockopt(flow->server_fd, SOL_TCP, TCP_CONGESTION, name, strlen(name)) ||
	    setsockopt(flow->client_fd, SOL_TCP, TCP_CONGESTION, name, strlen(name)))
		fail("no congestion control %s is registered", name);
	set_option(flow->server_fd, SOL_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);
	must(listen(flow->server_fd, 1), "listen");
	watch(COMMAND_WATCH_SENDER, flow, flow->server_fd);
	watch(COMMAND_WATCH_RECEIVER, flow, flow->client_fd);
}

static int socket_in(int namespace, int type)
{
	enter_namespace(namespace);
	return must(socket(AF_INET, type, 0), "make a socket");
}

static void start_thread(void *(*work)(void *), struct flow *flow)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, flow))
		fail("cannot start a thread");
}

void start_flows(const struct job *job, int server, int client, uint64_t start_ns)
{
	static struct flow flows[MAX_FLOWS];

	zeros = mmap(NULL, BYTES_PER_CALL, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = job->program ? 1 : 0; i < job->flows.count; i++) {
		char *argument = job->flows.items[i];
		bool is_tcp = !strcmp(strsep(&argument, " "), "tcp");
		struct flow *flow = &flows[i];

		*flow = (struct flow){
			.index = i,
			.argument = argument,
			.server_fd = socket_in(server, is_tcp ? SOCK_STREAM : SOCK_DGRAM),
			.client_fd = socket_in(client, is_tcp ? SOCK_STREAM : SOCK_DGRAM),
			.address.sin_family = AF_INET,
			.address.sin_port = htons(FIRST_FLOW_PORT + i),
			.address.sin_addr = { inet_addr(SERVER_ADDRESS) },
			.start_ns = start_ns,
			.autotunes = job->autotunes,
		};
		must(bind(flow->server_fd, &flow->address, sizeof(flow->address)), "bind");
		if (is_tcp)
			prepare_tcp(flow);
		start_thread(is_tcp ? send_stream : send_schedule, flow);
		start_thread(is_tcp ? receive_stream : receive_datagrams, flow);
	}
}
