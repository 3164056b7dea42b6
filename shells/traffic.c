// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts the flows. The client opens each, since only the inside of nested shells can. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "flow.h"

#define STACK_BYTES (128 << 10)

static void take(struct flow *flow, const char *key, char *text)
{
#define NUMBER(field) { #field, &flow->field }
	const struct { const char *key; uint64_t *value; } numbers[] = {
		NUMBER(unsent_bytes),
		NUMBER(start_ms), NUMBER(stop_ms), NUMBER(cap_bytes_per_s), NUMBER(bytes),
		NUMBER(transfers), NUMBER(pause_ms), NUMBER(segment_ms), NUMBER(most_buffered_ms),
		NUMBER(udp_bps), NUMBER(is_call), NUMBER(has_arrivals), NUMBER(pool_size),
	};
#undef NUMBER

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		if (!strcmp(key, numbers[i].key)) {
			*numbers[i].value = strtoull(text, NULL, 10);
			return;
		}
	}
	if (!strcmp(key, "algorithm"))
		flow->algorithm = text;
	else if (!strcmp(key, "ladder"))
		flow->ladder = text;
	else if (!strcmp(key, "schedule"))
		flow->schedule = text;
	else if (!strcmp(key, "is_upward"))
		flow->is_upward = atoi(text);
	else if (!strcmp(key, "is_smooth"))
		flow->is_smooth = atoi(text);
	else
		fail("job: a flow has no %s", key);
}

void start_thread(void *(*work)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_create(&thread, &attributes, work, argument))
		fail("cannot start a thread");
}

static int socket_in(int namespace, const struct flow *flow)
{
	enter_namespace(namespace);
	return must(socket(AF_INET, (flow->algorithm ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0),
		    "make a socket");
}

void start_flows(const struct job *job, int server, int client, uint64_t zero_ns)
{
	static struct flow flows[MAX_FLOWS];

	for (int i = job->program ? 1 : 0; i < job->flows.count; i++) {
		struct flow *flow = &flows[i];
		char *items = job->flows.items[i];

		*flow = (struct flow){
			.index = i,
			.autotunes = job->receive_buffer_bytes,
			.bytes = ENDLESS,
			.transfers = 1,
			.datagram_bytes = job->mtu_bytes ?: DEFAULT_MTU_BYTES,
			.address.sin_family = AF_INET,
			.address.sin_port = htons(FIRST_FLOW_PORT + i),
			.address.sin_addr = { inet_addr(SERVER_ADDRESS) },
			.zero_ns = zero_ns,
		};
		while (items) {
			char *text = strsep(&items, " ");
			const char *key = strsep(&text, "=");

			take(flow, key, text);
		}
		sem_init(&flow->all_received, 0, 0);
		flow->server_fd = socket_in(server, flow);
		flow->client_fd = socket_in(client, flow); /* last: the client's thread makes more */
		must(bind(flow->server_fd, &flow->address, sizeof(flow->address)), "bind");
		if (flow->is_call) {
			start_call(flow, job->shells);
			continue;
		}
		if (flow->algorithm) {
			prepare_stream(flow, flow->server_fd, true);
			prepare_stream(flow, flow->client_fd, false);
			must(listen(flow->server_fd, 1), "listen");
		}
		if (flow->has_arrivals) {
			start_arrivals(flow);
			continue;
		}
		start_thread(flow->algorithm ? serve_streams : serve_datagrams, flow);
		start_thread(flow->algorithm ? open_streams : open_datagrams, flow);
	}
}
