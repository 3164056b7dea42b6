// SPDX-License-Identifier: GPL-2.0
/* Sends zeros without copying them: every packet refers to the same pages. */
#include <linux/bvec.h>
#include <linux/file.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <net/tcp.h>

#include "module.h"

#define ZEROS_ORDER 6
#define ZEROS_BYTES (PAGE_SIZE << ZEROS_ORDER)
#define PIECES_PER_CALL 64

static struct bio_vec pieces[PIECES_PER_CALL];

/*
 * TCP looks at its send buffer only when it begins a new skb. While the window is open it sends the
 * front of one and fills that up again, so a writer that never pauses can overfill the buffer many
 * times. Where that buffer is to be the limit, a write waits for room, and is what fits or 64 KB.
 */
static bool fits_send_buffer;
module_param(fits_send_buffer, bool, 0);

int sender_init(void)
{
	struct page *zeros = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_ZERO, ZEROS_ORDER);

	for (int i = 0; i < PIECES_PER_CALL; i++)
		bvec_set_page(&pieces[i], zeros, ZEROS_BYTES, 0);
	return zeros ? 0 : -ENOMEM;
}

/* Returns how many of the wanted bytes to write next, or an error. */
static int await_room(struct sock *sk, int wanted_bytes, unsigned int flags)
{
	long timeout = sock_sndtimeo(sk, flags & MSG_DONTWAIT);
	int error, room;

	lock_sock(sk);
	error = sk_stream_memory_free(sk) ? 0 : sk_stream_wait_memory(sk, &timeout);
	room = roundup(max(sk_stream_wspace(sk), SZ_64K), tcp_sk(sk)->mss_cache);
	if (wanted_bytes > room) /* or TCP would not count the time that the buffer holds it back */
		set_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
	release_sock(sk);
	return error ?: min(wanted_bytes, room);
}

/* Returns how many bytes TCP took, or an error. */
int send_some_zeros(struct socket *socket, u64 most_bytes, unsigned int flags)
{
	struct msghdr message = { .msg_flags = MSG_SPLICE_PAGES | MSG_NOSIGNAL | flags };
	int bytes = min_t(u64, most_bytes, PIECES_PER_CALL * ZEROS_BYTES);

	if (fits_send_buffer)
		bytes = await_room(socket->sk, bytes, flags);
	if (bytes < 0)
		return bytes;
	iov_iter_bvec(&message.msg_iter, ITER_SOURCE, pieces, PIECES_PER_CALL, bytes);
	return sock_sendmsg(socket, &message);
}

/* Sends so many zero bytes, and blocks until TCP has taken them all. */
int send_zeros(int fd, u64 bytes)
{
	int result;
	struct socket *socket = sockfd_lookup(fd, &result);

	if (!socket)
		return result;
	for (result = 0; bytes && result >= 0; bytes -= result)
		result = send_some_zeros(socket, bytes, 0);
	sockfd_put(socket);
	return min(result, 0);
}
