/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What modules for older kernels, or for Google's, expect beyond Linux 6.12. The compiler finds
 * this file in place of the kernel's. guest/shims.py turns on only what a module needs.
 */
#include_next <net/tcp.h>

#ifndef CELLBENCH_TCP_SHIMS_H
#define CELLBENCH_TCP_SHIMS_H

#ifdef SHIM_CONG_CONTROL
#define cong_control cong_control_before_6_10
#endif

#ifdef SHIM_MIN_MAX
#undef __types_ok
#undef __types_ok3
#define __types_ok(...) true
#define __types_ok3(...) true
#endif

#ifdef SHIM_PRANDOM_U32
#define prandom_u32 get_random_u32
#endif

#ifdef SHIM_PRANDOM_U32_MAX
static inline u32 prandom_u32_max(u32 bound)
{
	return bound ? get_random_u32_below(bound) : 0; /* that has no bound at all for 0 */
}
#endif

#ifdef SHIM_TIME_STAMP
#define tcp_time_stamp(tp) tcp_time_stamp_ms(tp)
#endif

#ifdef SHIM_SEND_ACK
#define SEND_ACK_WITH(sk, rcv_nxt, flags, ...) (__tcp_send_ack)(sk, rcv_nxt, flags)
#define __tcp_send_ack(...) SEND_ACK_WITH(__VA_ARGS__, 0)
#endif

#define PHASES_OF(prefix)								\
	prefix##INVALID, prefix##STARTUP, prefix##DRAIN, prefix##PROBE_RTT,		\
	prefix##PROBE_BW_UP, prefix##PROBE_BW_DOWN, prefix##PROBE_BW_CRUISE, prefix##PROBE_BW_REFILL
#ifdef SHIM_BBR2_PHASE
enum tcp_bbr2_phase { PHASES_OF(BBR2_PHASE_) };
#endif
#ifdef SHIM_BBR_PHASE
enum tcp_bbr_phase { PHASES_OF(BBR_PHASE_) };
#endif
#undef PHASES_OF

#ifdef SHIM_ECN_LOW
#define TCP_ECN_LOW 128 /* a bit that nothing sets; Google's 16 is TCP_ECN_ECT_PERMANENT here */
#endif

#ifdef SHIM_SUSPICIOUS
static inline bool tcp_skb_tx_in_flight_is_suspicious(u32 packets, u32 flags, u32 in_flight)
{
	return false;
}
#endif

#ifdef SHIM_GSO_MAX_SIZE
#undef GSO_MAX_SIZE
#define GSO_MAX_SIZE GSO_LEGACY_MAX_SIZE
#endif

#endif
