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
#include <sys/param.h>
#include <unistd.h>

#include "guest.h"
#include "netlink.h"

#define DEVICE "path"
#define NEVER_FULL_BYTES 2000000000
#define LONGEST_BURST_PACKETS 32767 /* the most that the kernel allows */

void enter_namespace(int namespace)
{
	must(setns(namespace, CLONE_NEWNET), "enter a namespace");
}

static int current_namespace(void)
{
	return must(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open a namespace");
}

/* Describes one end of the veth pair. With one address and no ARP, only the flows cross it. */
static void describe_end(struct nlmsghdr *request, uint32_t mtu_bytes)
{
	struct ifinfomsg *device = netlink_add(request, sizeof(*device));

	device->ifi_flags = device->ifi_change = IFF_NOARP;
	netlink_add_text(request, IFLA_IFNAME, DEVICE);
	netlink_add_attribute(request, IFLA_ADDRESS, "\x02\0\0\0\0\x01", 6);
	if (mtu_bytes)
		netlink_add_attribute(request, IFLA_MTU, &mtu_bytes, sizeof(mtu_bytes));
}

static void add_veth_pair(int peer_namespace, uint32_t mtu_bytes)
{
	struct nlmsghdr *request = netlink_request(RTM_NEWLINK);
	struct nlattr *info, *data, *peer;

	describe_end(request, mtu_bytes);
	info = netlink_open(request, IFLA_LINKINFO);
	netlink_add_text(request, IFLA_INFO_KIND, "veth");
	data = netlink_open(request, IFLA_INFO_DATA);
	peer = netlink_open(request, VETH_INFO_PEER);
	describe_end(request, mtu_bytes);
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

void connect_server_and_client(int *server, int *client, uint32_t mtu_bytes)
{
	/* Limits of the whole guest, raised so that only the modelled link ever binds. */
	write_text("/proc/sys/net/ipv4/tcp_mem", "16777216 16777216 16777216");
	write_text("/proc/sys/net/core/netdev_max_backlog", "1000000");

	/* The client is the first namespace: Mahimahi's own copy ip_forward from there. */
	*client = current_namespace();
	must(unshare(CLONE_NEWNET), "make a namespace");
	*server = current_namespace();
	add_veth_pair(*client, mtu_bytes);
	bring_up(*server, SERVER_ADDRESS);
	bring_up(*client, CLIENT_ADDRESS);
}

/* Sets a socket buffer's least, first and most bytes. Only what is in flight takes memory. */
static void size_buffers(const char *setting, unsigned int usual_first, unsigned int most)
{
	char sizes[40];

	snprintf(sizes, sizeof(sizes), "4096 %u %u", most ? MIN(usual_first, most) : NEVER_FULL_BYTES,
		 most ?: NEVER_FULL_BYTES);
	write_text(setting, sizes);
}

void tune_tcp(int namespace, const struct job *job, const struct list *sysctls)
{
	enter_namespace(namespace);
	size_buffers("/proc/sys/net/ipv4/tcp_rmem", 131072, job->receive_buffer_bytes);
	size_buffers("/proc/sys/net/ipv4/tcp_wmem", 16384, job->send_buffer_bytes);
	write_text("/proc/sys/net/ipv4/tcp_no_metrics_save", "1");
	write_text("/proc/sys/net/ipv4/tcp_ecn", job->ecn ? "1" : "2");
	write_text("/proc/sys/net/ipv4/tcp_ecn_fallback", "0"); /* or a lost SYN would turn ECN off */
	/* No outage makes a flow give up. */
	write_text("/proc/sys/net/ipv4/tcp_syn_retries", "127");
	write_text("/proc/sys/net/ipv4/tcp_synack_retries", "127");
	write_text("/proc/sys/net/ipv4/tcp_retries2", "255");
	set_sysctls(sysctls);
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

static struct nlmsghdr *qdisc_request(const char *device, uint32_t handle, uint32_t parent,
				      const char *kind)
{
	struct nlmsghdr *request = netlink_request(RTM_NEWQDISC);

	*(struct tcmsg *)netlink_add(request, sizeof(struct tcmsg)) = (struct tcmsg){
		.tcm_ifindex = find_device(device), .tcm_handle = handle, .tcm_parent = parent
	};
	netlink_add_text(request, TCA_KIND, kind);
	return request;
}

/* Attaches a path to the device with this prefix, or with none to the end of the veth pair. */
void attach_path(int namespace, const char *device_prefix, const char *options)
{
	struct nlmsghdr *request;

	if (!options)
		return;
	enter_namespace(namespace);
	request = qdisc_request(device_prefix ?: DEVICE, PATH_HANDLE, TC_H_ROOT, CELLBENCH_QDISC);
	netlink_add_text(request, TCA_OPTIONS, options);
	netlink_submit(request, "attach a path");
}

void attach_qdisc(int server, int client, const char *line)
{
	unsigned char options[NETLINK_BYTES / 4];
	unsigned int handle, parent, count = 0;
	struct nlmsghdr *request;
	char side[8], kind[16];
	int at = 0;

	if (sscanf(line, "%7s %x %x %15s %n", side, &handle, &parent, kind, &at) != 4)
		fail("job: a bad qdisc");
	while (count < sizeof(options) && sscanf(line + at + 2 * count, "%2hhx", &options[count]) == 1)
		count++;
	enter_namespace(strcmp(side, "up") ? server : client);
	request = qdisc_request(DEVICE, handle, parent, kind);
	netlink_add_attribute(request, TCA_OPTIONS | NLA_F_NESTED, options, count);
	netlink_submit(request, kind);
}

void set_initial_window(int namespace, const char *peer, uint32_t packets)
{
	struct nlmsghdr *request = netlink_request(RTM_NEWROUTE);
	uint32_t address = inet_addr(peer), device;
	struct nlattr *metrics;

	enter_namespace(namespace);
	device = find_device(DEVICE);
	*(struct rtmsg *)netlink_add(request, sizeof(struct rtmsg)) = (struct rtmsg){
		.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_table = RT_TABLE_MAIN,
		.rtm_scope = RT_SCOPE_LINK, .rtm_type = RTN_UNICAST,
	};
	netlink_add_attribute(request, RTA_DST, &address, sizeof(address));
	netlink_add_attribute(request, RTA_OIF, &device, sizeof(device));
	metrics = netlink_open(request, RTA_METRICS);
	netlink_add_attribute(request, RTAX_INITCWND, &packets, sizeof(packets));
	netlink_close(request, metrics);
	netlink_submit(request, "set the initial window");
}

/* Lengthens the TUN devices' queues of 500 packets, which would drop part of a burst unlogged. */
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

/* Routes to the server alone. The shells would answer for any address, with uncounted packets. */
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
