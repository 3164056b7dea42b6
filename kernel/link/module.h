/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CELLBENCH_MODULE_H
#define CELLBENCH_MODULE_H

#include <net/sch_generic.h>

#include "control.h"
#include "host.h"

/* clock.c */
bool clock_start_at(u64 monotonic_ns);
u64 clock_now_ns(void);
void clock_wake_at(struct hrtimer *sleeper, u64 time_ns);

/* qdisc.c */
extern struct Qdisc_ops path_qdisc_ops;

/* path.c */
void paths_tick(u32 now_ms);
void paths_shorten(u32 by_ms);

/* packet_log.c */
void received_log_start(void);
void received_log_flush(void);

/* flows.c */
extern struct flow_plan flow_plans[MAX_FLOWS];
extern u32 flow_count;
void flows_init(void);
void flows_start(const struct start *start);
int flows_watch(u32 flow, int fd, bool is_sender);
void flows_expect_overlap(u32 flow);
struct watched *flows_add_socket(u32 flow, struct sock *sk, bool is_sender);
void flows_retire(struct watched *watched);
void flows_record(u32 finished_ms);
void flows_watch_program(void);
bool flows_have_program(void);
void flows_shorten(u32 by_ms);

/* probes.c */
void probes_init(void);
void probes_set(const struct sock *sk, const char *name, u64 bits, enum probe_kind kind);
void probes_sample(const struct sock *sk);
void probes_flush(void);

/* steps.c */
int steps_init(void);
void steps_tick(u32 now_ms, u32 end_ms);

/* kernel_log.c */
int kernel_log_init(void);

/* sender.c */
int sender_init(void);
int send_some_zeros(struct socket *socket, u64 most_bytes, unsigned int flags);
int send_zeros(int fd, u64 bytes);

/* arrivals.c */
int arrivals_start(const struct start_arrivals *start);

/* streams.c */
int streams_init(void);
void streams_wake_readers(void);

/* real_time.c */
extern bool real_time;
void real_time_init(void);
void real_time_await(u32 now_ms);

/* capture.c */
void capture_start(void);
void capture_packet(const struct sk_buff *skb);
void capture_flush(void);

#endif
