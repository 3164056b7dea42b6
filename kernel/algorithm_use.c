// SPDX-License-Identifier: GPL-2.0
/*
 * Counts the TCP data that a user's program sends over the link with each congestion
 * control. A program may choose its own, and its metrics are then not the default's.
 * /proc/algorithm_use has a line, NAME BYTES, for each that has sent any.
 */
#include <linux/module.h>
#include <linux/netfilter.h>
#include <linux/proc_fs.h>
#include <net/ip.h>
#include <net/tcp.h>

#define MAX_ALGORITHMS 64

static struct use {
	const struct tcp_congestion_ops *algorithm;
	u64 bytes;
} uses[MAX_ALGORITHMS];

/* The server's ports for the flows that compete with the program. Those are not counted. */
static ushort first_rival_port, rival_count;
module_param(first_rival_port, ushort, 0);
module_param(rival_count, ushort, 0);

static bool is_rival(__be16 port)
{
	return in_range(ntohs(port), first_rival_port, rival_count);
}

static unsigned int count(void *unused, struct sk_buff *skb, const struct nf_hook_state *state)
{
	struct sock *sk = skb->sk;
	u32 bytes;

	if (!sk || !sk_fullsock(sk) || !sk_is_tcp(sk) || state->out->flags & IFF_LOOPBACK)
		return NF_ACCEPT;
	bytes = skb->len - skb_tcp_all_headers(skb);
	if (!bytes || is_rival(tcp_hdr(skb)->source) || is_rival(tcp_hdr(skb)->dest))
		return NF_ACCEPT;
	for (struct use *use = uses; use < uses + MAX_ALGORITHMS; use++) {
		use->algorithm = use->algorithm ?: inet_csk(sk)->icsk_ca_ops;
		if (use->algorithm == inet_csk(sk)->icsk_ca_ops) {
			use->bytes += bytes;
			break;
		}
	}
	return NF_ACCEPT;
}

static int show(struct seq_file *file, void *unused)
{
	for (struct use *use = uses; use < uses + MAX_ALGORITHMS && use->algorithm; use++)
		seq_printf(file, "%s %llu\n", use->algorithm->name, use->bytes);
	return 0;
}

static const struct nf_hook_ops hook = { .hook = count, .pf = NFPROTO_IPV4, .hooknum = NF_INET_LOCAL_OUT };

static int watch_namespace(struct net *net)
{
	return nf_register_net_hook(net, &hook);
}

static void leave_namespace(struct net *net)
{
	nf_unregister_net_hook(net, &hook);
}

static struct pernet_operations each_namespace = { .init = watch_namespace, .exit = leave_namespace };

static int __init algorithm_use_init(void)
{
	if (!proc_create_single("algorithm_use", 0444, NULL, show))
		return -ENOMEM;
	return register_pernet_subsys(&each_namespace);
}

module_init(algorithm_use_init);
MODULE_DESCRIPTION("Counts a program's TCP data by congestion control");
MODULE_LICENSE("GPL");
