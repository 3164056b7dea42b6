// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "wire.h"

#define TOKEN_VARIABLE "SATURATR_TOKEN"
#define MIN_TOKEN_CHARS 16
#define MAX_TEXT_CHARS 200

static const char usage[] =
	"saturatr server [--out FOLDER] [--interface NAME]\n"
	"saturatr client ADDRESS [--out NAME] [--duration 60s] [--data-cap 1GB]\n"
	"    [--direction both|down|up|in-turn] [--interface NAME] [--feedback-interface NAME]\n"
	"    [--feedback-host ADDRESS] [--delay-every 5s|off] [--packet-size 1400B]\n"
	"    [--group TEXT] [--operator TEXT] [--place TEXT]\n"
	"saturatr collect ADDRESS [--out NAME] [--interface NAME]\n"
	"\n"
	"All take --port 9001, and the token from " TOKEN_VARIABLE " or --token-file FILE.\n"
	"With --compat, server and client speak the original's protocol, which has no token.\n"
	"To make traces of the logs: cellbench trace convert NAME.client.log NAME.json";

const char *const direction_names[] = { "both", "down", "up", "in-turn" };

static const struct option flags[] = {
	{ "out", 1, NULL, 'o' },	   { "port", 1, NULL, 'p' },
	{ "interface", 1, NULL, 'i' },	   { "token-file", 1, NULL, 't' },
	{ "compat", 0, NULL, 'c' },	   { "help", 0, NULL, 'h' },
	/* Flags with a capital code are for the client only. */
	{ "duration", 1, NULL, 'D' },	   { "data-cap", 1, NULL, 'C' },
	{ "direction", 1, NULL, 'W' },	   { "feedback-interface", 1, NULL, 'F' },
	{ "feedback-host", 1, NULL, 'H' }, { "delay-every", 1, NULL, 'E' },
	{ "packet-size", 1, NULL, 'S' },   { "group", 1, NULL, 'G' },
	{ "operator", 1, NULL, 'O' },	   { "place", 1, NULL, 'P' },
	{ 0 },
};

struct unit {
	const char *name;
	int64_t size;
};

static const struct unit times[] = {
	{ "ms", MS }, { "s", SECOND }, { "sec", SECOND }, { "min", 60 * SECOND },
	{ "h", 3600 * SECOND }, { 0 },
};
static const struct unit sizes[] = {
	{ "B", 1 }, { "kB", 1000 }, { "KB", 1000 }, { "MB", 1000000 }, { "GB", 1000000000 },
	{ "KiB", 1 << 10 }, { "MiB", 1 << 20 }, { "GiB", 1 << 30 }, { 0 },
};
static const struct unit plain[] = { { "", 1 }, { 0 } };

static int64_t quantity(const char *flag, const struct unit *units, int64_t least, int64_t most,
			const char *range)
{
	char *unit;
	double amount = strtod(optarg, &unit);

	unit += strspn(unit, " ");
	while (units->name && strcmp(units->name, unit))
		units++;
	amount *= units->size;
	if (!(amount >= least && amount <= most) || (units == plain && amount != (int)amount))
		quit(BAD_INPUT, "--%s %s: give %s.", flag, optarg, range);
	return amount + 0.5;
}

static const char *label(const char *flag)
{
	bool is_plain = strlen(optarg) <= MAX_TEXT_CHARS;

	for (const char *at = optarg; *at; at++)
		is_plain &= !iscntrl((unsigned char)*at);
	if (!is_plain)
		quit(BAD_INPUT, "--%s: give one line of at most %d bytes.", flag, MAX_TEXT_CHARS);
	return optarg;
}

static enum directions directions(void)
{
	for (size_t i = 0; i < COUNT(direction_names); i++)
		if (!strcmp(optarg, direction_names[i]))
			return i;
	quit(BAD_INPUT, "--direction %s: give both, down, up or in-turn.", optarg);
}

/* Reads --token-file. The token itself is never an argument, which every user could read. */
static const char *token_in_file(void)
{
	static char token[MAX_TEXT_CHARS + 1];
	FILE *file = fopen(optarg, "r");

	if (!file)
		quit(BAD_INPUT, "--token-file %s: %s.", optarg, strerror(errno));
	if (!fgets(token, sizeof(token), file) || !strcspn(token, "\r\n"))
		quit(BAD_INPUT, "--token-file %s: its first line must hold the token.", optarg);
	fclose(file);
	token[strcspn(token, "\r\n")] = '\0';
	return token;
}

static void settle_token(struct options *options)
{
	static char made[33];
	uint64_t random[2];

	if (options->compat && options->token)
		quit(BAD_INPUT, "--compat has no token. Leave out one of --compat and --token-file.");
	if (options->compat)
		return;
	options->token = options->token ?: getenv(TOKEN_VARIABLE) ?: "";
	if (!*options->token && options->role != SERVER)
		quit(BAD_INPUT, "The server needs its token. Set " TOKEN_VARIABLE
				" to the one that it shows, or give --token-file.");
	if (!*options->token) {
		fill_random(random, sizeof(random));
		snprintf(made, sizeof(made), "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
		options->token = made;
		say("Made a token. On the client: export " TOKEN_VARIABLE "=%s", made);
	}
	if (strlen(options->token) < MIN_TOKEN_CHARS || strlen(options->token) >= MAX_TEXT_CHARS)
		quit(BAD_INPUT, "A token has %d to %d characters. A server that is given none makes one.",
		     MIN_TOKEN_CHARS, MAX_TEXT_CHARS - 1);
}

static void read_flag(struct options *options, int code, const char *flag, const char **feedback_host)
{
	switch (code) {
	case 'o': options->out = optarg; break;
	case 'i': options->interface = optarg; break;
	case 'F': options->feedback_interface = optarg; break;
	case 'H': *feedback_host = optarg; break;
	case 'c': options->compat = true; break;
	case 't': options->token = token_in_file(); break;
	case 'W': options->directions = directions(); break;
	case 'G': options->group = label(flag); break;
	case 'O': options->operator = label(flag); break;
	case 'P': options->place = label(flag); break;
	case 'p':
		options->port = quantity(flag, plain, 1, 65534, "a number from 1 to 65534");
		break;
	case 'D':
		options->duration_ns = quantity(flag, times, 3 * SECOND, MAX_DURATION_NS / 2,
						"a time from 3s to 3h, with its unit");
		break;
	case 'C':
		options->cap_bytes = quantity(flag, sizes, 1000000, MAX_CAP_BYTES,
					      "a size from 1MB to 40GB, with its unit");
		break;
	case 'S':
		options->packet_bytes = quantity(flag, sizes, MIN_PACKET_BYTES, MAX_PACKET_BYTES,
						 "a size from 1280B to 1500B, with its unit");
		break;
	case 'E':
		options->delay_every_ns = !strcmp(optarg, "off") ? 0 :
			quantity(flag, times, 2 * SECOND, 3600 * SECOND, "off, or a time from 2s to 1h");
		break;
	}
}

static struct address address_of(const char *host, uint16_t port)
{
	struct address address;

	if (!parse_address(host, port, &address))
		quit(BAD_INPUT, "%s is not an IPv4 or IPv6 address. "
				"To look up a name: getent hosts NAME", host);
	return address;
}

static enum role role_of(const char *word)
{
	static const char *const names[] = { "server", "client", "collect" };

	for (size_t i = 0; i < COUNT(names); i++)
		if (!strcmp(word, names[i]))
			return i;
	quit(BAD_INPUT, "%s", usage);
}

struct options read_options(int count, char **words)
{
	struct options options = {
		.port = 9001, .duration_ns = 60 * SECOND, .delay_every_ns = 5 * SECOND,
		.cap_bytes = 1000000000, .packet_bytes = 1400, .group = "", .operator = "", .place = "",
	};
	const char *client_flag = NULL, *own_flag = NULL, *feedback_host = NULL;
	int code, index;

	while ((code = getopt_long(count, words, "", flags, &index)) != -1) {
		if (code == 'h')
			exit(puts(usage) < 0);
		if (code == '?')
			quit(BAD_INPUT, "%s", usage);
		read_flag(&options, code, flags[index].name, &feedback_host);
		client_flag = isupper(code) ? flags[index].name : client_flag;
		own_flag = strchr("WES", code) ? flags[index].name : own_flag;
	}
	options.role = role_of(words[optind] ?: "");
	if (count - optind != (options.role == SERVER ? 1 : 2))
		quit(BAD_INPUT, "%s", usage);
	if (client_flag && options.role != CLIENT)
		quit(BAD_INPUT, "--%s is for the client only. Leave it out here.", client_flag);
	if (options.compat && (own_flag || options.role == COLLECT))
		quit(BAD_INPUT, "The original's protocol has no %s%s. Leave out that or --compat.",
		     own_flag ? "--" : "", own_flag ?: "collect");
	if (options.compat && options.role == CLIENT && !options.feedback_interface)
		quit(BAD_INPUT, "--compat needs a --feedback-interface. On the measured link its ACKs "
				"would take capacity that no log shows.");
	if (feedback_host && !options.feedback_interface)
		quit(BAD_INPUT, "--feedback-host needs a --feedback-interface to reach it by.");
	if (options.interface && !strcmp(options.interface, options.feedback_interface ?: ""))
		quit(BAD_INPUT, "--feedback-interface is the measured one. For one link, leave it out.");
	if (options.role != SERVER) {
		options.server = address_of(words[optind + 1], options.port);
		options.feedback_server = address_of(feedback_host ?: words[optind + 1], options.port);
	}
	options.out = options.out ?: options.role == SERVER ? "." : "recording";
	settle_token(&options);
	return options;
}
