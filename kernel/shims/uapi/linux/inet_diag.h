/* SPDX-License-Identifier: GPL-2.0 */
/* BBRv3's longer struct tcp_bbr_info. See shims/net/tcp.h. */
#ifndef SHIM_BBR_INFO
#include_next <uapi/linux/inet_diag.h>
#elif !defined(CELLBENCH_INET_DIAG_SHIMS_H)
#define CELLBENCH_INET_DIAG_SHIMS_H

#define tcp_bbr_info tcp_bbr_info_of_linux
#define tcp_cc_info tcp_cc_info_of_linux
#include_next <uapi/linux/inet_diag.h>
#undef tcp_bbr_info
#undef tcp_cc_info

struct tcp_bbr_info {
	__u32 bbr_bw_lo, bbr_bw_hi;
	__u32 bbr_min_rtt;
	__u32 bbr_pacing_gain, bbr_cwnd_gain;
	__u32 bbr_bw_hi_lsb, bbr_bw_hi_msb;
	__u32 bbr_bw_lo_lsb, bbr_bw_lo_msb;
	__u8 bbr_mode, bbr_phase, bbr_variant_detail, bbr_version;
	__u32 bbr_inflight_lo, bbr_inflight_hi, bbr_extra_acked;
};

union tcp_cc_info {
	struct tcp_bbr2_info bbr2;
	struct tcpvegas_info vegas;
	struct tcp_dctcp_info dctcp;
	struct tcp_bbr_info bbr;
};

_Static_assert(sizeof(union tcp_cc_info) == sizeof(union tcp_cc_info_of_linux), "");
#endif
