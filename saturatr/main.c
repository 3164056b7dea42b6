// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * saturatr keeps a link's queue full, so that each arrival marks a moment at which the link could
 * deliver a packet. Each end logs what arrives; cellbench makes the traces. See docs/recording.md.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "roles.h"

int main(int count, char **words)
{
	struct options options;

	start_system();
	options = read_options(count, words);
	if (options.role == SERVER &&
	    ((mkdir(options.out, 0777) && errno != EEXIST) || chdir(options.out) || access(".", W_OK)))
		quit(BAD_INPUT, "--out %s: %s. Give a folder for the logs.", options.out, strerror(errno));
	if (options.compat)
		return run_compat(&options);
	if (options.role == SERVER)
		return run_server(&options);
	return options.role == CLIENT ? run_client(&options) : run_collect(&options);
}
