// SPDX-License-Identifier: GPL-2.0-or-later
/* NAME.client.log, which the client writes, and NAME.server.log, which it collects. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "roles.h"

/* Returns "NAME.ending", in a buffer that the next call overwrites. */
const char *out_path(const struct options *options, const char *ending)
{
	static char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%.*s.%s", PATH_MAX, options->out, ending);
	return path;
}

void refuse_to_replace(const struct options *options)
{
	static const char *const endings[] = { "client.log", "server.log", "json", "down", "up" };

	for (size_t i = 0; i < COUNT(endings); i++)
		if (!access(out_path(options, endings[i]), F_OK))
			quit(BAD_INPUT, "%s exists, and a recording cannot be made again. Give another --out.",
			     out_path(options, endings[i]));
}

void open_client_log(struct log *log, const struct options *options, int64_t session)
{
	const char *path = out_path(options, "client.log");
	char settings[1000];

	snprintf(settings, sizeof(settings),
		 "protocol %s\ndirections %s\nfeedback %s\ngroup %s\noperator %s\nplace %s\n",
		 options->compat ? "original" : "own", direction_names[options->directions],
		 options->feedback_interface ? "separate" : "shared", options->group,
		 options->operator, options->place);
	if (!open_log(log, path, "client", session, settings))
		quit(BAD_INPUT, "Cannot write %s: %s. Give another --out.", path, strerror(errno));
}

int64_t logged_session(const struct options *options)
{
	const char *path = out_path(options, "client.log");
	FILE *file = fopen(path, "r");
	uint64_t session;
	char protocol[16];

	if (!file || fscanf(file, "saturatr log 1 end client session %" SCNx64 " start_ns %*s protocol %15s",
			    &session, protocol) != 2)
		quit(BAD_INPUT, "%s: %s. Give the --out that the client had.", path,
		     file ? "this is not a client's log" : strerror(errno));
	fclose(file);
	if (strcmp(protocol, "own"))
		quit(BAD_INPUT, "%s was made with --compat. Copy the server's log by hand.", path);
	return session;
}

void report_log_error(const struct log *log, const struct options *options)
{
	say("Cannot write %s: %s. The log holds what came before.", out_path(options, "client.log"),
	    strerror(log->error));
}
