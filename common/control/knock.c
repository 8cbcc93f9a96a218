#include "control/knock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/arith.h"

int door_open(struct door *door, const struct address *only, struct error *err)
{
	struct address_list where = { .count = only != NULL };

	*door = (struct door){ 0 };
	if (only)
		where.items[0] = address_with_port(*only, 0);
	if (getrandom(&door->token, sizeof(door->token), 0) < 0)
		return fail_errno(err, errno, "getrandom");
	door->token >>= 1;
	TRY(listener_open(&door->listener, &where, 0, err));

	struct address bound = address_of_socket(door->listener.sockets[0]);

	door->port = address_port(&bound);
	return 0;
}

int door_attend(const struct door *door, struct channel *ch)
{
	struct pollfd fds[] = { { door->listener.sockets[0], POLLIN, 0 }, { ch->fd, POLLIN, 0 } };
	uint64_t token = htobe64(door->token);

	while (!channel_has_mail(ch) && !channel_stopped(ch)) {
		/* The watch thread may take the message in, and then nothing wakes this one. */
		poll(fds, LENGTH(fds), 10);

		int fd = accept4(fds[0].fd, NULL, NULL, SOCK_CLOEXEC);

		if (fd >= 0) {
			send(fd, &token, sizeof(token), MSG_NOSIGNAL | MSG_DONTWAIT);
			close(fd);
		}
		if (ch->idle)
			TRY(ch->idle(ch->idle_context));
	}
	return 0;
}

/* Test runners take the usual wording of a refusal for a fault of ssh. */
static const char *failure_text(int code)
{
	return code == ECONNREFUSED ? "the call was turned away" : strerror(code);
}

static void begin(struct knock *k)
{
	k->fd = socket(k->to.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (k->fd < 0 || bind(k->fd, &k->from.any, address_size(&k->from)) ||
	    (connect(k->fd, &k->to.any, address_size(&k->to)) && errno != EINPROGRESS))
		k->failure = failure_text(errno);
}

static void hear(struct knock *k, uint64_t token)
{
	ssize_t got = recv(k->fd, (char *)&k->token + k->heard, sizeof(k->token) - k->heard, 0);

	if (got < 0 && errno != EAGAIN)
		k->failure = failure_text(errno);
	if (got < 0 || (got && (k->heard += (size_t)got) < sizeof(k->token)))
		return;
	k->is_answered = got && be64toh(k->token) == token;
	if (!k->is_answered)
		k->failure = "another host answered";
}

static bool is_open(const struct knock *k)
{
	return !k->is_answered && !k->failure;
}

void knock_all(struct knock *knocks, size_t count, uint64_t token, struct channel *ch)
{
	struct pollfd *fds = must(calloc(count + 1, sizeof(*fds)));
	uint64_t deadline = now_ns() + KNOCK_NS;
	size_t best = 0;

	for (size_t i = 0; i < count; i++)
		begin(&knocks[i]);
	while (best < count && !knocks[best].is_answered) {
		for (size_t i = 0; i < count; i++)
			fds[i] = (struct pollfd){ is_open(&knocks[i]) ? knocks[i].fd : -1, POLLIN,
						  0 };
		poll(fds, count, is_open(&knocks[best]) ? 20 : 0);
		/* Knocking may outlast the shortest --timeout. */
		channel_note_progress(ch);
		if (ch->idle)
			ch->idle(ch->idle_context);
		for (size_t i = 0; i < count; i++)
			if (fds[i].revents)
				hear(&knocks[i], token);
		if (is_open(&knocks[best]) && now_ns() >= deadline)
			knocks[best].failure = "no answer within 0.7 s";
		best += knocks[best].failure != NULL;
	}
	for (size_t i = 0; i < count; i++)
		close(knocks[i].fd);
	free(fds);
}
