/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds one routing request at a time. Debian has no static libmnl, and init must be static. */
#ifndef CELLBENCH_NETLINK_H
#define CELLBENCH_NETLINK_H

#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest.h"

#define NETLINK_BYTES 4096

static inline struct nlmsghdr *netlink_request(uint16_t type)
{
	static struct nlmsghdr buffer[NETLINK_BYTES / sizeof(struct nlmsghdr)];

	memset(buffer, 0, sizeof(buffer));
	buffer->nlmsg_len = NLMSG_HDRLEN;
	buffer->nlmsg_type = type;
	buffer->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE;
	return buffer;
}

static inline void *netlink_add(struct nlmsghdr *request, size_t bytes)
{
	void *room = (char *)request + request->nlmsg_len;

	request->nlmsg_len += NLMSG_ALIGN(bytes);
	if (request->nlmsg_len > NETLINK_BYTES)
		fail("a netlink request is too long");
	return room;
}

static inline struct nlattr *netlink_add_attribute(struct nlmsghdr *request, uint16_t type,
						   const void *data, size_t bytes)
{
	struct nlattr *attribute = netlink_add(request, NLA_HDRLEN + bytes);

	*attribute = (struct nlattr){ NLA_HDRLEN + bytes, type };
	memcpy(attribute + 1, data, bytes);
	return attribute;
}

static inline void netlink_add_text(struct nlmsghdr *request, uint16_t type, const char *text)
{
	netlink_add_attribute(request, type, text, strlen(text) + 1);
}

/* An attribute that holds whatever is added until it is closed. */
static inline struct nlattr *netlink_open(struct nlmsghdr *request, uint16_t type)
{
	return netlink_add_attribute(request, type, "", 0);
}

static inline void netlink_close(struct nlmsghdr *request, struct nlattr *attribute)
{
	attribute->nla_len = (char *)request + request->nlmsg_len - (char *)attribute;
}

static inline void netlink_submit(const struct nlmsghdr *request, const char *action)
{
	int fd = must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), action);
	struct { struct nlmsghdr header; struct nlmsgerr outcome; } reply;

	must(send(fd, request, request->nlmsg_len, 0), action);
	must(recv(fd, &reply, sizeof(reply), 0), action);
	errno = -reply.outcome.error;
	must(reply.outcome.error, action);
	close(fd);
}

#endif
