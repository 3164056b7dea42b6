/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's one program. It is static, and blocks in a few large system calls. */
#ifndef CELLBENCH_GUEST_H
#define CELLBENCH_GUEST_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "control.h"

#define NS_PER_MS 1000000ULL
#define DEFAULT_MTU_BYTES 1500
#define CLIENT_ADDRESS "10.9.0.2"

/* The file "job" has a line for each item: its key, a space, and its text. */
struct list {
	char *items[MAX_FLOWS + 1];
	int count;
};

struct job {
	struct list modules;	 /* NAME [PARAMETER=VALUE ...], loaded from NAME.ko */
	struct list flows;	 /* KEY=VALUE ..., for the fields of struct flow */
	struct list qdiscs;	 /* SIDE HANDLE PARENT KIND OPTIONS-IN-HEX, attached after the paths */
	struct list server_sysctls, client_sysctls; /* NAME VALUE; they replace our own */
	char *program;		 /* the algorithm of a user's program, which then is flow 0 */
	bool has_server, has_terminal;
	char *down, *up;	 /* the two paths between server and client */
	char *shells;		 /* Mahimahi's nested command line, if it is the link */
	char *tap;		 /* the path that logs what reaches mm-link */
	unsigned int lead_in_ms; /* silence at the start of mm-link's traces */
	unsigned int duration_ms, warm_up_ms, drain_ms, sample_interval_ms;
	unsigned int initial_window; /* in packets; 0: Linux's own */
	unsigned int mtu_bytes;	     /* 0: DEFAULT_MTU_BYTES */
	bool ecn;
	/* TCP's buffers grow to these as Linux sees fit; 0: they never bind */
	unsigned int receive_buffer_bytes, send_buffer_bytes;
	unsigned int requested_buffer_bytes; /* the most that a program can ask for */
};

/* system.c */
_Noreturn void power_off(void);
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
long must(long result, const char *action);
void write_text(const char *path, const char *text);
void append_file(const char *from, int to_fd);
void mount_at(const char *type, const char *folder);
void mount_host_files(const char *folder, const char *link_to_root);
uint64_t monotonic_ns(void);
void sleep_until(uint64_t monotonic_ns);
void tell_link(const struct command *command);

/* job.c */
void read_job(struct job *job);

/* modules.c */
void load_modules(const struct list *modules, bool saves_all);
void load_modules_for_program(int rival_count);

/* network.c; a namespace is an open file descriptor */
void enter_namespace(int namespace);
void connect_server_and_client(int *server, int *client, uint32_t mtu_bytes);
void tune_tcp(int namespace, const struct job *job, const struct list *sysctls);
void attach_path(int namespace, const char *device_prefix, const char *options);
void attach_qdisc(int server, int client, const char *line);
void set_initial_window(int namespace, const char *peer, uint32_t packets);
void lengthen_device_queues(int namespace);
void route_only_to_server(int namespace, char *device);
void save_counters(int namespace, const char *name);

/* sysctls.c */
void set_sysctls(const struct list *items);
void check_sysctls(int namespace, const struct list *items);

/* mahimahi.c */
struct shells {
	int delay, loss, link; /* the namespace inside each */
	uint64_t base_ns;      /* when mm-link began to play the downlink trace */
};

void start_shells(struct shells *shells, int client, char *command_line);
void await_empty_queue(uint64_t latest_ns);
_Noreturn void hold_shells_open(void);
_Noreturn void run_iptables_as_root(char **argv);

/* program.c */
void start_program(const struct job *job, int server, int client);
void open_to_program(int namespace, const struct job *job);
void run_client(const struct job *job, int namespace, uint64_t start_ns);
void end_program(void);

/* user.c */
void show_user_files(void);
pid_t start_as_user(const char *arguments_path, int namespace, const int streams[3]);

/* terminal.c */
void open_terminal(int streams[3]);
void fit_terminal(void);

/* call.c */
void end_calls(void);

/* traffic.c */
void start_flows(const struct job *job, int server, int client, uint64_t zero_ns);

#endif
