// SPDX-License-Identifier: GPL-2.0
/* Finds each packet's flow, and logs what became of it. */
#include <linux/tcp.h>
#include <net/ip.h>

#include "path.h"

/* The flow of a packet, by its server's port. TCP and UDP have their ports in the same place. */
static u32 flow_by_port(const struct sk_buff *skb, bool is_uplink)
{
	const struct iphdr *ip = ip_hdr(skb);
	const __be16 *ports = (const void *)ip + ip_hdrlen(skb);

	if (skb->protocol != htons(ETH_P_IP) ||
	    (ip->protocol != IPPROTO_TCP && ip->protocol != IPPROTO_UDP))
		return MAX_FLOWS;
	return ntohs(ports[is_uplink]) - FIRST_FLOW_PORT;
}

/*
 * Returns MAX_FLOWS or more for a packet of no flow. A program is flow 0, and
 * owns every packet that is not of a flow beside it.
 */
u32 flow_of(const struct sk_buff *skb, bool is_uplink)
{
	u32 flow = flow_by_port(skb, is_uplink);

	if ((flow >= flow_count || ip_is_fragment(ip_hdr(skb))) && flows_have_program())
		return 0;
	return flow < flow_count ? flow : MAX_FLOWS;
}

bool carries_tcp_data(const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	const struct tcphdr *tcp = (const void *)ip + ip_hdrlen(skb);

	return ip->protocol == IPPROTO_TCP &&
	       ip_size(skb) > ip_hdrlen(skb) + __tcp_hdrlen(tcp);
}

/* The millisecond to which a time belongs. A millisecond includes its end. */
static u32 recorded_ms(const struct link_path *path, u64 time_ns)
{
	return min_t(u32, DIV_ROUND_UP(time_ns, NSEC_PER_MSEC), path->options.duration_ms);
}

void log_packet(struct host_file *log, const struct link_path *path, const struct sk_buff *skb,
		u64 arrival_ns, u8 fate)
{
	struct packet_record *record = host_file_extend(log, sizeof(*record));

	*record = (struct packet_record){
		.order = packet_state(skb)->order,
		.arrival_ms = recorded_ms(path, arrival_ns),
		.end_ms = recorded_ms(path, path->now_ns),
		.size = link_size(skb),
		.flow = flow_of(skb, path->options.is_uplink),
		.fate = fate,
		.wait_us = DIV_ROUND_CLOSEST(path->now_ns - arrival_ns, NSEC_PER_USEC),
	};
}

static struct host_file *received;

static int log_received(struct sk_buff *skb, struct net_device *device, struct packet_type *type,
			 struct net_device *unused)
{
	if (dev_net(device) == type->af_packet_net && !(device->flags & IFF_LOOPBACK))
		host_file_write(received, &(u8){ flow_of(skb, false) }, 1);
	consume_skb(skb);
	return 0;
}

/* Starts to log the flow of each packet that leaves mm-link, whose own log knows no flows. */
void received_log_start(void)
{
	static struct packet_type watcher = { .type = htons(ETH_P_IP), .func = log_received };

	received = host_file_create("received", "flows");
	watcher.af_packet_net = current->nsproxy->net_ns;
	dev_add_pack(&watcher);
}

void received_log_flush(void)
{
	if (received)
		host_file_flush(received);
}
