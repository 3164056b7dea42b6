// SPDX-License-Identifier: GPL-2.0-or-later
/* Two namespaces, server and client, joined by a veth pair whose qdiscs are the path. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "guest.h"
#include "netlink.h"

#define DEVICE "path"
#define LONGEST_BURST_PACKETS 32767 /* the most that the kernel allows */

void enter_namespace(int namespace)
{
	must(setns(namespace, CLONE_NEWNET), "enter a namespace");
}

static int current_namespace(void)
{
	return must(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open a namespace");
}

/* Both ends have one hardware address and no ARP, so the path carries nothing but the flows. */
static void describe_end(struct nlmsghdr *request)
{
	struct ifinfomsg *device = netlink_add(request, sizeof(*device));

	device->ifi_flags = device->ifi_change = IFF_NOARP;
	netlink_add_text(request, IFLA_IFNAME, DEVICE);
	netlink_add_attribute(request, IFLA_ADDRESS, "\x02\0\0\0\0\x01", 6);
}

static void add_veth_pair(int peer_namespace)
{
	struct nlmsghdr *request = netlink_request(RTM_NEWLINK);
	struct nlattr *info, *data, *peer;

	describe_end(request);
	info = netlink_open(request, IFLA_LINKINFO);
	netlink_add_text(request, IFLA_INFO_KIND, "veth");
	data = netlink_open(request, IFLA_INFO_DATA);
	peer = netlink_open(request, VETH_INFO_PEER);
	describe_end(request);
	netlink_add_attribute(request, IFLA_NET_NS_FD, &peer_namespace, sizeof(peer_namespace));
	netlink_close(request, peer);
	netlink_close(request, data);
	netlink_close(request, info);
	netlink_submit(request, "add the veth pair");
}

static void control_device(const char *name, unsigned long operation, struct ifreq request)
{
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0), name);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	must(ioctl(fd, operation, &request), name);
	close(fd);
}

static void bring_up(int namespace, const char *address)
{
	struct sockaddr_in inet = { .sin_family = AF_INET, .sin_addr = { inet_addr(address) } };
	struct ifreq request = { 0 };

	enter_namespace(namespace);
	memcpy(&request.ifr_addr, &inet, sizeof(inet));
	control_device(DEVICE, SIOCSIFADDR, request);
	control_device(DEVICE, SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP | IFF_NOARP });
	control_device("lo", SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP });
}

void connect_server_and_client(int *server, int *client)
{
	/* Limits of the whole guest, raised so that only the modelled link ever binds. */
	write_text("/proc/sys/net/ipv4/tcp_mem", "16777216 16777216 16777216");
	write_text("/proc/sys/net/core/netdev_max_backlog", "1000000");

	/* The client is the first namespace: Mahimahi's own copy ip_forward from there. */
	*client = current_namespace();
	must(unshare(CLONE_NEWNET), "make a namespace");
	*server = current_namespace();
	add_veth_pair(*client);
	bring_up(*server, SERVER_ADDRESS);
	bring_up(*client, CLIENT_ADDRESS);
}

void tune_tcp(int namespace, const struct job *job)
{
	enter_namespace(namespace);
	/* Least, first and most bytes. Only what is in flight takes memory. */
	write_text("/proc/sys/net/ipv4/tcp_rmem",
		   job->autotunes ? "4096 131072 2000000000" : "4096 2000000000 2000000000");
	write_text("/proc/sys/net/ipv4/tcp_wmem",
		   job->autotunes ? "4096 16384 2000000000" : "4096 2000000000 2000000000");
	write_text("/proc/sys/net/ipv4/tcp_no_metrics_save", "1");
	write_text("/proc/sys/net/ipv4/tcp_ecn", job->ecn ? "1" : "2");
	/* No outage makes a flow give up. */
	write_text("/proc/sys/net/ipv4/tcp_syn_retries", "127");
	write_text("/proc/sys/net/ipv4/tcp_synack_retries", "127");
	write_text("/proc/sys/net/ipv4/tcp_retries2", "255");
}

static unsigned int find_device(const char *prefix)
{
	struct if_nameindex *devices = if_nameindex();
	unsigned int index = 0;

	for (struct if_nameindex *device = devices; device && device->if_index; device++)
		if (!strncmp(device->if_name, prefix, strlen(prefix)))
			index = device->if_index;
	if (!index)
		fail("there is no device %s", prefix);
	if_freenameindex(devices);
	return index;
}

/* Without a prefix, attaches to the namespace's end of the veth pair. */
void attach_path(int namespace, const char *device_prefix, const char *options)
{
	struct nlmsghdr *request = netlink_request(RTM_NEWQDISC);
	struct tcmsg *qdisc = netlink_add(request, sizeof(*qdisc));

	enter_namespace(namespace);
	qdisc->tcm_ifindex = find_device(device_prefix ?: DEVICE);
	qdisc->tcm_parent = TC_H_ROOT;
	netlink_add_text(request, TCA_KIND, CELLBENCH_QDISC);
	netlink_add_text(request, TCA_OPTIONS, options);
	netlink_submit(request, "attach a path");
}

/* A TUN device holds 500 packets, and drops the rest of a burst where no log shows it. */
void lengthen_device_queues(int namespace)
{
	struct if_nameindex *devices;

	enter_namespace(namespace);
	devices = if_nameindex();
	for (struct if_nameindex *device = devices; device && device->if_index; device++)
		control_device(device->if_name, SIOCSIFTXQLEN,
			       (struct ifreq){ .ifr_qlen = LONGEST_BURST_PACKETS });
	if_freenameindex(devices);
}

/* Otherwise the shells would answer for the whole internet, with packets that no book holds. */
void route_only_to_server(int namespace, char *device)
{
	struct sockaddr_in server = { .sin_family = AF_INET, .sin_addr = { inet_addr(SERVER_ADDRESS) } };
	struct rtentry route = { .rt_dst.sa_family = AF_INET };
	int fd;

	enter_namespace(namespace);
	fd = must(socket(AF_INET, SOCK_DGRAM, 0), "make a socket");
	must(ioctl(fd, SIOCDELRT, &route), "delete the default route");
	route = (struct rtentry){ .rt_flags = RTF_UP | RTF_HOST, .rt_dev = device };
	memcpy(&route.rt_dst, &server, sizeof(server));
	must(ioctl(fd, SIOCADDRT, &route), "add a route to the server");
	close(fd);
}

void save_counters(int namespace, const char *name)
{
	char path[40];
	int fd;

	enter_namespace(namespace);
	snprintf(path, sizeof(path), "/%s.counters", name);
	fd = must(creat(path, 0644), path);
	append_file("/proc/thread-self/net/snmp", fd);
	append_file("/proc/thread-self/net/netstat", fd);
	append_file("/proc/thread-self/net/dev", fd);
	close(fd);
}
