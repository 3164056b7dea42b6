/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The program's roles, and the functions that they share. Each role returns its exit status. */
#pragma once
#include "log.h"
#include "options.h"
#include "wire.h"

enum status run_server(const struct options *options);
enum status run_client(const struct options *options);
enum status run_collect(const struct options *options);
enum status run_compat(const struct options *options);

/* client_files.c */
const char *out_path(const struct options *options, const char *ending);
void refuse_to_replace(const struct options *options);
void open_client_log(struct log *log, const struct options *options, int64_t session);
int64_t logged_session(const struct options *options);
void report_log_error(const struct log *log, const struct options *options);

/* collect.c */
enum status collect(const struct options *options, const struct route *route, int64_t session);
void send_chunks(struct key key, const struct route *route, const struct message *fetch, int fd);
