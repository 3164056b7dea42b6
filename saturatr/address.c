// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses and prints numeric addresses. A static program cannot count on the host's resolver. */
#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "udp.h"

bool parse_address(const char *text, uint16_t port, struct address *address)
{
	char host[INET6_ADDRSTRLEN + IF_NAMESIZE], *scope;

	*address = (struct address){ .port = port };
	if (inet_pton(AF_INET, text, &address->host.s6_addr[12]) == 1) {
		address->host.s6_addr[10] = address->host.s6_addr[11] = 0xff;
		return true;
	}
	if (snprintf(host, sizeof(host), "%s", text) >= (int)sizeof(host))
		return false;
	scope = strchr(host, '%');
	if (scope) {
		*scope++ = '\0';
		address->scope = if_nametoindex(scope);
	}
	return (!scope || address->scope) && inet_pton(AF_INET6, host, &address->host) == 1;
}

/* Returns "HOST port PORT", in a buffer that the next call overwrites. */
const char *address_text(const struct address *address)
{
	static char text[INET6_ADDRSTRLEN + 16];
	char host[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(&address->host))
		inet_ntop(AF_INET, &address->host.s6_addr[12], host, sizeof(host));
	else
		inet_ntop(AF_INET6, &address->host, host, sizeof(host));
	snprintf(text, sizeof(text), "%s port %u", host, address->port);
	return text;
}

bool same_address(const struct address *one, const struct address *other)
{
	return one->port == other->port && IN6_ARE_ADDR_EQUAL(&one->host, &other->host);
}

int ip_overhead_bytes(const struct address *address)
{
	return IN6_IS_ADDR_V4MAPPED(&address->host) ? 20 + 8 : 40 + 8;
}
