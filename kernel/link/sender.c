// SPDX-License-Identifier: GPL-2.0
/* Sends zeros without copying them: every packet refers to the same pages. */
#include <linux/bvec.h>
#include <linux/file.h>
#include <net/sock.h>

#include "module.h"

#define ZEROS_ORDER 6
#define ZEROS_BYTES (PAGE_SIZE << ZEROS_ORDER)
#define PIECES_PER_CALL 64

static struct bio_vec pieces[PIECES_PER_CALL];

int sender_init(void)
{
	struct page *zeros = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_ZERO, ZEROS_ORDER);

	for (int i = 0; i < PIECES_PER_CALL; i++)
		bvec_set_page(&pieces[i], zeros, ZEROS_BYTES, 0);
	return zeros ? 0 : -ENOMEM;
}

/* Sends so many zero bytes, and blocks until TCP has taken them all. */
int send_zeros(int fd, u64 bytes)
{
	int result;
	struct socket *socket = sockfd_lookup(fd, &result);

	if (!socket)
		return result;
	for (result = 0; bytes && result >= 0; bytes -= result) {
		struct msghdr message = { .msg_flags = MSG_SPLICE_PAGES | MSG_NOSIGNAL };

		iov_iter_bvec(&message.msg_iter, ITER_SOURCE, pieces, PIECES_PER_CALL,
			      min_t(u64, bytes, PIECES_PER_CALL * ZEROS_BYTES));
		result = sock_sendmsg(socket, &message);
	}
	sockfd_put(socket);
	return min(result, 0);
}
