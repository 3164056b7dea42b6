// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "udp.h"

#define SOCKET_BYTES (64 << 20) /* the kernel gives at most net.core.rmem_max and wmem_max */
#define MOST_BATCHES 64 /* at one go, so that a flood cannot keep us from sending */

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct control {
	_Alignas(struct cmsghdr) char bytes[160];
};

static union socket_address to_socket(int family, const struct address *address)
{
	union socket_address result = { .v6 = { .sin6_family = family } };

	result.v6.sin6_port = htons(address->port); /* where sin_port is, too */
	if (family == AF_INET) {
		memcpy(&result.v4.sin_addr, &address->host.s6_addr[12], 4);
	} else {
		result.v6.sin6_addr = address->host;
		result.v6.sin6_scope_id = address->scope;
	}
	return result;
}

static struct in6_addr mapped(struct in_addr v4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4.s_addr } };
}

static struct address from_socket(const union socket_address *address)
{
	if (address->any.sa_family == AF_INET)
		return (struct address){ mapped(address->v4.sin_addr), 0, ntohs(address->v4.sin_port) };
	return (struct address){ address->v6.sin6_addr, address->v6.sin6_scope_id,
				 ntohs(address->v6.sin6_port) };
}

static bool set(const struct udp *udp, int level, int option, int value)
{
	return !setsockopt(udp->fd, level, option, &value, sizeof(value));
}

/*
 * Opens and binds a socket, or quits. `interface` is a device's name, one of our addresses, or
 * NULL. `flag` is the option that gave it, for error messages.
 */
void open_udp(struct udp *udp, const char *interface, uint16_t port, const char *flag)
{
	struct address local = { .port = port };
	union socket_address bound;

	*udp = (struct udp){ .fd = socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK, 0), AF_INET6 };
	if (udp->fd < 0)
		*udp = (struct udp){ .fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), AF_INET };
	if (udp->fd < 0 || !set(udp, SOL_SOCKET, SO_TIMESTAMP, 1))
		quit(FAILED, "Cannot make a socket with kernel timestamps: %s.", strerror(errno));
	set(udp, SOL_SOCKET, SO_RXQ_OVFL, 1);
	set(udp, SOL_SOCKET, SO_RCVBUF, SOCKET_BYTES);
	set(udp, SOL_SOCKET, SO_SNDBUF, SOCKET_BYTES);
	/* Fragments would cross the link as bytes that we do not count. */
	set(udp, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	if (udp->family == AF_INET6) {
		set(udp, IPPROTO_IPV6, IPV6_V6ONLY, 0);
		set(udp, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
		set(udp, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
	} else {
		set(udp, IPPROTO_IP, IP_PKTINFO, 1);
	}
	if (interface && !parse_address(interface, port, &local) &&
	    setsockopt(udp->fd, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface)))
		quit(BAD_INPUT, "%s %s: %s. Give a name or an address that \"ip address\" shows.", flag,
		     interface, strerror(errno));
	bound = to_socket(udp->family, &local);
	if (!bind(udp->fd, &bound.any, sizeof(bound)))
		return;
	if (errno == EADDRINUSE || errno == EACCES)
		quit(BAD_INPUT, "Cannot listen on port %u: %s. Give another --port.", port,
		     strerror(errno));
	quit(BAD_INPUT, "%s %s: %s. Give an address of this machine.", flag, interface ?: "",
	     strerror(errno));
}

/* Waits until a socket is readable, or for the timeout. `count` is 1 or 2. */
void await_udp(struct udp *sockets, int count, int64_t timeout_ns)
{
	struct pollfd events[] = { { sockets[0].fd, POLLIN, 0 }, { sockets[count - 1].fd, POLLIN, 0 } };

	poll(events, count, (timeout_ns + MS - 1) / MS);
}

static void read_control(struct udp *udp, struct msghdr *header, struct arrival *arrival)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
		union {
			struct timeval stamp;
			uint32_t overflows;
			struct in_pktinfo v4;
			struct in6_pktinfo v6;
		} value = { 0 };
		int level = part->cmsg_level, type = part->cmsg_type;

		memcpy(&value, CMSG_DATA(part), MIN(sizeof(value), part->cmsg_len - CMSG_LEN(0)));
		if (level == SOL_SOCKET && type == SCM_TIMESTAMP) {
			arrival->time_ns = value.stamp.tv_sec * SECOND + value.stamp.tv_usec * US;
		} else if (level == SOL_SOCKET && type == SO_RXQ_OVFL) {
			arrival->overflows_before = value.overflows - udp->overflows;
			udp->overflows = value.overflows;
		} else if (level == IPPROTO_IPV6 && type == IPV6_PKTINFO) {
			arrival->from.local = value.v6.ipi6_addr;
		} else if (level == IPPROTO_IP && type == IP_PKTINFO) {
			arrival->from.local = mapped(value.v4.ipi_addr);
		}
	}
}

static int receive_batch(struct udp *udp, struct arrival *arrivals)
{
	struct mmsghdr headers[BATCH];
	struct iovec vectors[BATCH];
	union socket_address sources[BATCH];
	struct control controls[BATCH];
	int64_t now, lead_ns;
	int count;

	for (int i = 0; i < BATCH; i++) {
		vectors[i] = (struct iovec){ arrivals[i].datagram, DATAGRAM_ROOM };
		headers[i].msg_hdr = (struct msghdr){
			.msg_name = &sources[i], .msg_namelen = sizeof(*sources),
			.msg_iov = &vectors[i], .msg_iovlen = 1,
			.msg_control = &controls[i], .msg_controllen = sizeof(*controls),
		};
	}
	count = recvmmsg(udp->fd, headers, BATCH, 0, NULL);
	if (count <= 0)
		return 0;
	now = now_ns();
	lead_ns = wall_clock_lead_ns(now);
	for (int i = 0; i < count; i++) {
		struct arrival *arrival = &arrivals[i];

		arrival->from = (struct route){ .udp = udp, .peer = from_socket(&sources[i]) };
		arrival->bytes = headers[i].msg_len;
		arrival->overflows_before = 0;
		arrival->time_ns = now + lead_ns;
		read_control(udp, &headers[i].msg_hdr, arrival);
		/* The bounds catch what was stamped before a step of the wall clock and read after. */
		arrival->time_ns = MIN(now, MAX(udp->last_arrival_ns, arrival->time_ns - lead_ns));
		udp->last_arrival_ns = arrival->time_ns;
	}
	return count;
}

void receive_all(struct udp *udp, void (*take)(void *, const struct arrival *), void *context)
{
	static struct arrival arrivals[BATCH];
	int count = BATCH;

	for (int batches = 0; count == BATCH && batches < MOST_BATCHES; batches++) {
		count = receive_batch(udp, arrivals);
		for (int i = 0; i < count; i++)
			take(context, &arrivals[i]);
	}
}

static size_t name_source(const struct route *route, struct control *control)
{
	struct cmsghdr *part = (struct cmsghdr *)control;
	struct in6_pktinfo v6 = { .ipi6_addr = route->local };
	struct in_pktinfo v4 = { .ipi_spec_dst = { route->local.s6_addr32[3] } };
	bool is_v6 = route->udp->family == AF_INET6;
	size_t bytes = is_v6 ? sizeof(v6) : sizeof(v4);

	if (IN6_IS_ADDR_UNSPECIFIED(&route->local))
		return 0;
	part->cmsg_level = is_v6 ? IPPROTO_IPV6 : IPPROTO_IP;
	part->cmsg_type = is_v6 ? IPV6_PKTINFO : IP_PKTINFO;
	part->cmsg_len = CMSG_LEN(bytes);
	memcpy(CMSG_DATA(part), is_v6 ? (void *)&v6 : &v4, bytes);
	return CMSG_SPACE(bytes);
}

/* Sends `count` datagrams of the same size, and returns how many the kernel took. */
int send_batch(const struct route *route, uint8_t (*datagrams)[DATAGRAM_ROOM], size_t bytes,
	       int count)
{
	union socket_address peer = to_socket(route->udp->family, &route->peer);
	struct control control = { { 0 } };
	size_t control_bytes = name_source(route, &control);
	struct mmsghdr headers[BATCH];
	struct iovec vectors[BATCH];
	int sent;

	for (int i = 0; i < count; i++) {
		vectors[i] = (struct iovec){ datagrams[i], bytes };
		headers[i].msg_hdr = (struct msghdr){
			.msg_name = &peer, .msg_namelen = sizeof(peer),
			.msg_iov = &vectors[i], .msg_iovlen = 1,
			.msg_control = &control, .msg_controllen = control_bytes,
		};
	}
	sent = sendmmsg(route->udp->fd, headers, count, 0);
	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		route->udp->last_error = errno;
	return MAX(sent, 0);
}
