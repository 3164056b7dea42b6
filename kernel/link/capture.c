// SPDX-License-Identifier: GPL-2.0
/* A pcap file of packet headers, as the server sees them. Its clock is trace time. */
#include "path.h"

#define SNAP_BYTES 80 /* IP and TCP headers with every option */
#define NANOSECOND_PCAP 0xa1b23c4d
#define VERSION_2_4 0x00040002
#define LINKTYPE_RAW_IP 101

static struct host_file *file;

void capture_start(void)
{
	static const u32 header[] = {
		NANOSECOND_PCAP, VERSION_2_4, 0, 0, SNAP_BYTES, LINKTYPE_RAW_IP
	};

	if (file)
		return;
	file = host_file_create("server", "pcap");
	host_file_write(file, header, sizeof(header));
}

void capture_packet(const struct sk_buff *skb)
{
	u32 ip_bytes = ip_size(skb);
	u32 kept_bytes = min(ip_bytes, SNAP_BYTES);
	u64 now_ns = clock_now_ns();
	u32 header[] = { now_ns / NSEC_PER_SEC, now_ns % NSEC_PER_SEC, kept_bytes, ip_bytes };
	u8 bytes[SNAP_BYTES];

	skb_copy_bits(skb, skb_network_offset(skb), bytes, kept_bytes);
	host_file_write(file, header, sizeof(header));
	host_file_write(file, bytes, kept_bytes);
}

void capture_flush(void)
{
	if (file)
		host_file_flush(file);
}
