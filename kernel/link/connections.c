// SPDX-License-Identifier: GPL-2.0
/*
 * The connections of open-loop transfers. As in HTTP/1.1, the client sends a request, the
 * body follows in the flow's direction, and it is the client that closes.
 */
#include <net/tcp.h>

#include "arrivals.h"

static int must(int result, const char *action)
{
	if (result < 0 && result != -EAGAIN && result != -EINPROGRESS)
		panic("cellbench: a connection cannot %s: error %d", action, result);
	return max(result, 0);
}

static void set_option(struct socket *socket, int level, int name, const void *value, int bytes)
{
	sockptr_t pointer = KERNEL_SOCKPTR((void *)value);

	must((level == SOL_SOCKET ? sock_setsockopt : socket->ops->setsockopt)(socket, level, name,
									       pointer, bytes),
	     "take an option");
}

static void set_number(struct socket *socket, int level, int name, int value)
{
	set_option(socket, level, name, &value, sizeof(value));
}

static bool sends_bodies(const struct end *end)
{
	return end->is_client == flow_plans[end->arrivals->flow].is_upward;
}

static void begin_body(struct end *end)
{
	*(sends_bodies(end) ? &end->unsent_bytes : &end->unreceived_bytes) = end->request.bytes;
}

static struct kvec rest_of_request(struct end *end)
{
	u32 left_bytes = end->request_left_bytes;

	return (struct kvec){ end->request.on_wire + REQUEST_BYTES - left_bytes, left_bytes };
}

static void send_request(struct end *client)
{
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec rest = rest_of_request(client);

	if (sends_bodies(client))
		message.msg_flags |= MSG_MORE;
	client->request_left_bytes -=
		must(kernel_sendmsg(client->socket, &message, &rest, 1, rest.iov_len), "ask");
	if (!client->request_left_bytes)
		begin_body(client);
}

static void receive_request(struct end *server)
{
	struct kvec rest = rest_of_request(server);
	int got = kernel_recvmsg(server->socket, &(struct msghdr){}, &rest, 1, rest.iov_len,
				 MSG_DONTWAIT);

	if (!got)
		connection_close(server);
	server->request_left_bytes -= must(got, "read a request");
	if (!server->request_left_bytes) {
		begin_body(server);
		server->request_left_bytes = REQUEST_BYTES;
	}
}

static void send_body(struct end *end)
{
	int sent;

	do {
		sent = must(send_some_zeros(end->socket, end->unsent_bytes, MSG_DONTWAIT), "send");
		end->unsent_bytes -= sent;
	} while (sent && end->unsent_bytes);
}

/* Discards what has come. Its options are those of receive_zeros() in shells/zeros.c. */
static void receive_body(struct end *end)
{
	struct kvec nowhere = { NULL, min_t(u64, end->unreceived_bytes, MAX_RW_COUNT) };
	int got = must(kernel_recvmsg(end->socket, &(struct msghdr){}, &nowhere, 1, nowhere.iov_len,
				      MSG_DONTWAIT | MSG_TRUNC), "receive");

	end->unreceived_bytes -= got;
	if (!end->arrivals->autotunes && (got || end->has_received)) {
		if (!end->has_received)
			set_number(end->socket, SOL_TCP, TCP_WINDOW_CLAMP, WINDOW_BYTES);
		end->has_received = true;
		set_number(end->socket, SOL_SOCKET, SO_RCVLOWAT,
			   clamp_t(u64, end->unreceived_bytes, 1, UNREAD_BYTES));
	}
	if (!end->unreceived_bytes)
		arrivals_finish(end->request.client);
}

static void release(struct end *end)
{
	if (!end->is_closing)
		panic("cellbench: a connection of flow %u was closed", end->arrivals->flow);
	end->arrivals->open_count -= end->is_client;
	flows_retire(end->watched);
	remove_wait_queue(sk_sleep(end->socket->sk), &end->wait);
	cancel_work(&end->work);
	sock_release(end->socket);
	kfree(end);
}

/* Does all that one end can do without waiting. */
static void advance(struct work_struct *work)
{
	struct end *end = container_of(work, struct end, work);

	if (end->socket->sk->sk_state == TCP_CLOSE) {
		release(end);
		return;
	}
	if (end->is_client && end->request_left_bytes)
		send_request(end);
	if (!end->is_client && !end->is_closing && !end->unsent_bytes && !end->unreceived_bytes)
		receive_request(end);
	if (end->unsent_bytes)
		send_body(end);
	if (end->unreceived_bytes)
		receive_body(end);
}

static int on_socket_event(wait_queue_entry_t *wait, unsigned int mode, int flags, void *events)
{
	queue_work(arrivals_queue, &container_of(wait, struct end, wait)->work);
	return 0;
}

/* Makes an end whose work is done now, and again whenever something happens to its socket. */
static struct end *new_end(struct arrivals *arrivals, struct socket *socket, work_func_t work)
{
	struct end *end = kzalloc(sizeof(*end), GFP_KERNEL | __GFP_NOFAIL);

	end->arrivals = arrivals;
	end->socket = socket;
	INIT_WORK(&end->work, work);
	init_waitqueue_func_entry(&end->wait, on_socket_event);
	add_wait_queue(sk_sleep(socket->sk), &end->wait);
	queue_work(arrivals_queue, &end->work);
	return end;
}

static struct end *new_counted_end(struct arrivals *arrivals, struct socket *socket, bool is_client)
{
	struct end *end = new_end(arrivals, socket, advance);

	end->is_client = is_client;
	end->watched = flows_add_socket(arrivals->flow, socket->sk, sends_bodies(end));
	return end;
}

static void accept_all(struct work_struct *work)
{
	struct end *listener = container_of(work, struct end, work);
	struct socket *socket;
	int error;

	while (!(error = kernel_accept(listener->socket, &socket, O_NONBLOCK)))
		new_counted_end(listener->arrivals, socket, false)->request_left_bytes = REQUEST_BYTES;
	must(error, "be accepted");
}

void connections_listen(struct arrivals *arrivals, struct socket *listener)
{
	must(kernel_getsockname(listener, (struct sockaddr *)&arrivals->server_address), "be named");
	must(kernel_listen(listener, INT_MAX / 2), "listen");
	new_end(arrivals, listener, accept_all);
}

struct end *connection_open(struct arrivals *arrivals)
{
	struct sock *pattern = arrivals->pattern->sk;
	const char *algorithm = inet_csk(pattern)->icsk_ca_ops->name;
	unsigned long cap = pattern->sk_max_pacing_rate;
	struct socket *socket;

	must(sock_create_kern(sock_net(pattern), AF_INET, SOCK_STREAM, 0, &socket), "be made");
	set_option(socket, SOL_TCP, TCP_CONGESTION, algorithm, strlen(algorithm));
	set_number(socket, SOL_TCP, TCP_NOTSENT_LOWAT, tcp_sk(pattern)->notsent_lowat);
	set_number(socket, SOL_TCP, TCP_NODELAY, true);
	set_option(socket, SOL_SOCKET, SO_MAX_PACING_RATE, &cap, sizeof(cap));
	must(kernel_connect(socket, (struct sockaddr *)&arrivals->server_address,
			    sizeof(arrivals->server_address), O_NONBLOCK), "connect");
	arrivals->open_count++;
	return new_counted_end(arrivals, socket, true);
}

void connection_request(struct end *client, u32 number, u64 bytes)
{
	client->request = (union request){ .bytes = bytes, .number = number, .client = client };
	client->request_left_bytes = REQUEST_BYTES;
	queue_work(arrivals_queue, &client->work);
}

/* Sends a FIN. The socket stays until TCP is done with it, so that all it sends is counted. */
void connection_close(struct end *end)
{
	end->is_closing = true;
	must(kernel_sock_shutdown(end->socket, SHUT_WR), "close");
}
