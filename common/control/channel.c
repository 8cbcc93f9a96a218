#include "control/channel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"

#define HEADER_SIZE sizeof(uint32_t)
#define INBOX_SIZE (HEADER_SIZE + MESSAGE_MAX)

/* The peers run in step, so few messages can be waiting. */
#define MAIL_MAX 16

/* A reply that takes longer than this is not about to start a pass, so sleeping is free. */
#define SPIN_NS (20 * NS_PER_MS)
#define MOMENT_NS (200 * NS_PER_MS)

void channel_open(struct channel *ch, int fd, const char *peer, uint64_t timeout_ns,
		  struct error *err)
{
	struct timeval patience = { (time_t)div_up(timeout_ns, NS_PER_S), 0 };

	*ch = (struct channel){ .fd = fd,
				.err = err,
				.timeout_ns = timeout_ns,
				.spin_ns = SPIN_NS,
				.nap_ns = NS_PER_MS,
				.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				.inbox = must(malloc(INBOX_SIZE)),
				.mail = json_array() };
	snprintf(ch->peer, sizeof(ch->peer), "the %s", peer);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

void channel_close(struct channel *ch)
{
	close(ch->fd);
	free(ch->inbox);
	json_decref(ch->mail);
}

void channel_stop(struct channel *ch, int status, const char *format, ...)
{
	char text[sizeof(ch->verdict.text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pthread_mutex_lock(&ch->lock);
	error_set(&ch->verdict, status, "%s", text);
	ch->stopped = true;
	pthread_mutex_unlock(&ch->lock);
}

void channel_stop_for(struct channel *ch, const struct error *why)
{
	pthread_mutex_lock(&ch->lock);
	ch->verdict_is_whole |= !ch->stopped;
	channel_stop(ch, why->status, "%s", why->text);
	pthread_mutex_unlock(&ch->lock);
}

struct channel *channels_stop_together(struct channel *channels, size_t count)
{
	struct channel *first = NULL;

	/* A verdict does not change once `stopped` is set. */
	for (struct channel *ch = channels; ch < channels + count; ch++)
		if (ch->stopped && (!first || (first->verdict_is_whole && !ch->verdict_is_whole)))
			first = ch;
	for (struct channel *ch = channels; first && ch < channels + count; ch++) {
		ch->passes_on = first->verdict_is_whole || first->verdict.status != EINTR;
		channel_stop_for(ch, &first->verdict);
	}
	return first;
}

int channel_verdict(struct channel *ch, const char *waiting_for, struct error *err)
{
	pthread_mutex_lock(&ch->lock);
	if (ch->verdict_is_whole || ch->verdict.status == EINTR)
		error_set(err, ch->verdict.status, "%s", ch->verdict.text);
	else
		error_set(err, ch->verdict.status, "%s, while waiting for %s", ch->verdict.text,
			  waiting_for);
	pthread_mutex_unlock(&ch->lock);
	return error_status(err);
}

void channel_allow_for(struct channel *ch, uint64_t bytes)
{
	ch->allowance_ns = mul_u64(bytes, 1000);
}

static void give_up_on_peer(struct channel *ch, const char *why)
{
	channel_stop(ch, EPROTO, "%s sent %s", ch->peer, why);
	ch->at_end = true;
}

static void deliver(struct channel *ch, const char *text, size_t length)
{
	json_t *message = json_loadb(text, length, 0, NULL);
	const char *type, *reason;
	int active, status;

	if (json_unpack(message, "{s:s}", "type", &type)) {
		give_up_on_peer(ch, "a malformed control message");
	} else if (!json_unpack(message, "{s:b}", "heartbeat", &active)) {
		ch->peer_active |= active;
	} else if (!json_unpack(message, "{s:i,s:s}", "abort", &status, "reason", &reason)) {
		struct error why = { 0 };

		status = status > 0 && status <= 125 ? status : STATUS_FAILED;
		if (json_is_true(json_object_get(message, "passed_on")))
			error_set(&why, status, "%s", reason);
		else
			error_set(&why, status, "on %s: %s", ch->peer, reason);
		channel_stop_for(ch, &why);
	} else if (json_array_size(ch->mail) == MAIL_MAX) {
		give_up_on_peer(ch, "too many control messages");
	} else {
		json_array_append(ch->mail, message);
		channel_note_progress(ch);
	}
	json_decref(message);
}

static void deliver_whole_messages(struct channel *ch)
{
	size_t used = 0;

	while (ch->filled - used >= HEADER_SIZE && !ch->at_end) {
		uint32_t length;

		memcpy(&length, ch->inbox + used, HEADER_SIZE);
		length = ntohl(length);
		if (length > MESSAGE_MAX)
			give_up_on_peer(ch, "a control message over 256 KiB");
		if (ch->filled - used - HEADER_SIZE < length)
			break;
		deliver(ch, ch->inbox + used + HEADER_SIZE, length);
		used += HEADER_SIZE + length;
	}
	memmove(ch->inbox, ch->inbox + used, ch->filled -= used);
}

/* Reads what has come, without waiting. Returns false once nothing more can come. */
static bool pump(struct channel *ch)
{
	pthread_mutex_lock(&ch->lock);
	if (!ch->at_end) {
		ssize_t got =
			recv(ch->fd, ch->inbox + ch->filled, INBOX_SIZE - ch->filled, MSG_DONTWAIT);

		if (got > 0) {
			ch->heard = true;
			ch->filled += (size_t)got;
			deliver_whole_messages(ch);
		} else if (!got || (errno != EAGAIN && errno != EINTR)) {
			channel_stop(ch, ECONNRESET, "%s went away (killed, crashed or cut off)",
				     ch->peer);
			ch->at_end = true;
		}
	}

	bool open = !ch->at_end;

	pthread_mutex_unlock(&ch->lock);
	return open;
}

static void await_input(struct channel *ch)
{
	ppoll(&(struct pollfd){ ch->fd, POLLIN, 0 }, 1, &(struct timespec){ 0, ch->nap_ns }, NULL);
}

/* A broken connection is left to the reading side, which may find the peer's reason first. */
static bool transmit(struct channel *channels, size_t count, const char *type, json_t *body)
{
	json_object_set_new(body, "type", json_string(type));

	char *text = must(json_dumps(body, JSON_COMPACT));
	size_t length = strlen(text);
	uint32_t header = htonl((uint32_t)length);
	struct iovec parts[] = { { &header, HEADER_SIZE }, { text, length } };

	for (struct channel *ch = channels; ch < channels + count && length <= MESSAGE_MAX; ch++) {
		pthread_mutex_lock(&ch->lock);
		sendmsg(ch->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = LENGTH(parts) },
			MSG_NOSIGNAL);
		pthread_mutex_unlock(&ch->lock);
	}
	free(text);
	json_decref(body);
	return length <= MESSAGE_MAX;
}

int channel_send(struct channel *ch, const char *type, json_t *body)
{
	return channels_send(ch, 1, type, body);
}

int channels_send(struct channel *ch, size_t count, const char *type, json_t *body)
{
	channel_note_progress(ch);
	if (!transmit(ch, count, type, body))
		return fail(ch->err, EMSGSIZE, "the '%s' control message is over 256 KiB", type);
	return 0;
}

bool channel_has_mail(struct channel *ch)
{
	pthread_mutex_lock(&ch->lock);
	pump(ch);

	bool any = json_array_size(ch->mail);

	pthread_mutex_unlock(&ch->lock);
	return any;
}

static json_t *take_mail(struct channel *ch, bool *stopped)
{
	pthread_mutex_lock(&ch->lock);
	if (!json_array_size(ch->mail))
		pump(ch);

	json_t *message = json_incref(json_array_get(ch->mail, 0));

	json_array_remove(ch->mail, 0);
	*stopped = ch->stopped;
	pthread_mutex_unlock(&ch->lock);
	return message;
}

json_t *channel_take(struct channel *ch)
{
	return take_mail(ch, &(bool){ false });
}

int channel_receive(struct channel *ch, const char *type, json_t **body)
{
	uint64_t spin_until = now_ns() + ch->spin_ns;
	bool stopped;

	while (!(*body = take_mail(ch, &stopped))) {
		if (stopped) {
			char what[128];

			snprintf(what, sizeof(what), "%s's '%s' message", ch->peer, type);
			return channel_verdict(ch, what, ch->err);
		}
		if (ch->idle)
			TRY(ch->idle(ch->idle_context));
		if (now_ns() < spin_until)
			sched_yield();
		else
			await_input(ch);
	}
	if (!strcmp(json_string_value(json_object_get(*body, "type")), type))
		return 0;
	json_decref(*body);
	*body = NULL;
	return channel_malformed(ch, type);
}

int channel_unpack(struct channel *ch, const char *type, const char *format, ...)
{
	json_t *body;
	va_list args;

	TRY(channel_receive(ch, type, &body));
	va_start(args, format);

	int wrong = json_vunpack_ex(body, NULL, 0, format, args);

	va_end(args);
	json_decref(body);
	return wrong ? channel_malformed(ch, type) : 0;
}

int channel_exchange(struct channel *ch, const char *type, json_t *ours, json_t **theirs)
{
	*theirs = NULL;
	TRY(channel_send(ch, type, ours));
	return channel_receive(ch, type, theirs);
}

int channel_trade_numbers(struct channel *ch, const char *type, const uint64_t *ours,
			  uint64_t *theirs, size_t count)
{
	json_t *list = json_array(), *reply;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_integer((json_int_t)min_u64(ours[i], INT64_MAX)));
	TRY(channel_exchange(ch, type, json_pack("{s:o}", "numbers", list), &reply));
	list = json_object_get(reply, "numbers");

	bool valid = json_array_size(list) == count;

	for (size_t i = 0; i < count; i++) {
		json_t *number = json_array_get(list, i);

		valid &= json_is_integer(number) && json_integer_value(number) >= 0;
		theirs[i] = (uint64_t)json_integer_value(number);
	}
	json_decref(reply);
	return valid ? 0 : channel_malformed(ch, type);
}

int channel_barrier(struct channel *ch, const char *type)
{
	return channel_trade_numbers(ch, type, NULL, NULL, 0);
}

int channel_malformed(struct channel *ch, const char *type)
{
	return fail(ch->err, EPROTO, "%s sent something other than a valid '%s' message", ch->peer,
		    type);
}

bool channel_stops_soon(struct channel *ch)
{
	uint64_t deadline = now_ns() + MOMENT_NS;

	while (pump(ch) && !ch->stopped && now_ns() < deadline)
		await_input(ch);
	return ch->stopped;
}

void channel_abort(struct channel *ch, const struct error *why)
{
	transmit(ch, 1, "abort",
		 json_pack("{s:i,s:o,s:b}", "abort", why->status, "reason", text_json(why->text),
			   "passed_on", ch->passes_on));
}

void channel_hang_up(struct channel *ch)
{
	uint64_t deadline = now_ns() + (ch->err->status ? MOMENT_NS : ch->timeout_ns);

	ch->hung_up = true;
	if (ch->err->status)
		channel_abort(ch, ch->err);
	shutdown(ch->fd, SHUT_WR);
	/* Until the peer hangs up too, it may still be using this side's memory. */
	while (pump(ch) && now_ns() < deadline)
		await_input(ch);
}

struct pulse channel_pulse(struct channel *ch)
{
	bool active = atomic_exchange(&ch->active, false);

	if (!ch->hung_up)
		transmit(ch, 1, "heartbeat", json_pack("{s:b}", "heartbeat", active));
	pthread_mutex_lock(&ch->lock);
	pump(ch);

	struct pulse pulse = { ch->heard, active || ch->peer_active, ch->at_end };

	ch->heard = ch->peer_active = false;
	pthread_mutex_unlock(&ch->lock);
	return pulse;
}
