// SPDX-License-Identifier: GPL-2.0
/* Whose packet it is, and what became of it: a path's log and its books. */
#include <linux/tcp.h>
#include <net/ip.h>

#include "path.h"

/* TCP and UDP keep their ports alike. */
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

	if (flows_have_program() && (flow >= flow_count || ip_is_fragment(ip_hdr(skb))))
		return 0;
	return flow < flow_count ? flow : MAX_FLOWS;
}

bool carries_tcp_data(const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	const struct tcphdr *tcp = (const void *)ip + ip_hdrlen(skb);

	return ip->protocol == IPPROTO_TCP &&
	       skb->len - skb_network_offset(skb) > ip_hdrlen(skb) + __tcp_hdrlen(tcp);
}

/* A millisecond includes its end. */
static u32 recorded_ms(const struct link_path *path, u64 time_ns)
{
	return min_t(u32, DIV_ROUND_UP(time_ns, NSEC_PER_MSEC), path->options.duration_ms);
}

void log_fate(struct link_path *path, const struct sk_buff *skb, enum fate fate)
{
	if (path->log)
		host_file_write(path->log, &(struct packet_record){
			.order = skb->mark,
			.arrival_ms = recorded_ms(path, skb->tstamp),
			.end_ms = recorded_ms(path, path->now_ns),
			.size = link_size(skb),
			.flow = flow_of(skb, path->options.is_uplink),
			.fate = fate,
			.wait_us = (path->now_ns - skb->tstamp + NSEC_PER_USEC / 2) / NSEC_PER_USEC,
		}, sizeof(struct packet_record));
}

void write_path_books(struct link_path *path, u64 inside)
{
	const char *name = path->options.name;
	u64 entered = 0;

	for (u32 flow = 0; flow < flow_count; flow++) {
		const struct account *account = &path->accounts[flow];

		entered += account->entered;
		host_file_printf(books, "account %s entered=%llu entered_with_data=%llu withheld=%llu\n",
				 name, account->entered, account->entered_with_data, account->withheld);
	}
	host_file_printf(books,
			 "path %s entered=%llu left=%llu dropped=%llu lost=%llu inside=%llu strays=%llu longest_wait_ms=%llu left_bytes=%llu busiest_ms_bytes=%llu duration_ms=%u\n",
			 name, entered, path->left, path->dropped, path->lost, inside, path->strays,
			 path->longest_wait_ns / NSEC_PER_MSEC, path->left_bytes,
			 path->busiest_ms_bytes, path->options.duration_ms);
	host_file_flush(books);
	if (path->log)
		host_file_flush(path->log);
}

static struct host_file *received;

static int note_received(struct sk_buff *skb, struct net_device *device, struct packet_type *type,
			 struct net_device *unused)
{
	if (dev_net(device) == type->af_packet_net && !(device->flags & IFF_LOOPBACK))
		host_file_write(received, &(u8){ flow_of(skb, false) }, 1);
	consume_skb(skb);
	return 0;
}

/* mm-link's log knows no flows, so this notes the flow of each packet that comes out of it. */
void ledger_watch_receivers(void)
{
	static struct packet_type watcher = { .type = htons(ETH_P_IP), .func = note_received };

	received = host_file_create("received", "flows");
	watcher.af_packet_net = current->nsproxy->net_ns;
	dev_add_pack(&watcher);
}

void ledger_flush(void)
{
	if (received)
		host_file_flush(received);
}
