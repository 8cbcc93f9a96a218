#include <stdio.h>

#include "base/pattern.h"
#include "shared/dial.h"

#define EXCESS 64

enum {
	REQUEST,
	REPLY
};

enum {
	REJECTED = 1,
	OVERSIZED = 2,
	NONE_BACK = 4
};

static size_t data_limit(struct trial *t)
{
	size_t limit = 0, size = sizeof(limit);

	if (!t->is_client) {
		struct fid_pep *listener = trial_listener(t);

		OPTIONAL(t, "connection data",
			 fi_getopt(&listener->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &limit,
				   &size));
		if (!limit)
			trial_skip(t, "the provider's FI_OPT_CM_DATA_SIZE is 0");
	}
	limit = min_u64(limit, EVENT_DATA_MAX);
	return max_u64(limit, trial_trade(t, limit));
}

static void *data_of(int message, size_t size)
{
	void *data = trial_alloc(size);

	pattern_fill(data, size, pattern_key(message, size));
	return size ? data : NULL;
}

/* More may come than was sent, as protocols pad. */
static void expect_data(struct trial *t, const char *call, const struct event *event, int message,
			size_t size, size_t limit)
{
	char what[96];

	snprintf(what, sizeof(what), "the data of %s with %zu bytes", call, size);
	expect_at_least(t, what, min_u64(size, limit), event->data_size);
	expect_bytes(t, what, data_of(message, size), event->data, min_u64(size, limit));
}

static struct port *call(struct trial *t, const struct name *listener, size_t size, size_t limit)
{
	struct port *port = dial_caller(t, listener);

	CALL(t, fi_connect(port->ep, listener->bytes, data_of(REQUEST, size), size));

	bool is_rejected = t->variant & REJECTED;
	struct event reply = is_rejected ? dial_refused(port) : dial_connected(port);

	expect_data(t, is_rejected ? "fi_reject" : "fi_accept", &reply, REPLY, size, limit);
	return is_rejected ? NULL : port;
}

static struct port *answer(struct trial *t, size_t size, size_t limit)
{
	struct event request = await_event(t, trial_eq(t), FI_CONNREQ);

	expect_data(t, "fi_connect", &request, REQUEST, size, limit);
	if (t->variant & REJECTED) {
		CALL(t, fi_reject(trial_listener(t), request.info->handle, data_of(REPLY, size),
				  size));
		return NULL;
	}

	struct port *port = dial_answerer(t, &request);

	CALL(t, fi_accept(port->ep, data_of(REPLY, size), size));

	size_t echoed = dial_connected(port).data_size;

	if (t->variant & NONE_BACK)
		expect_number(t, "data of FI_CONNECTED at the listener", 0, echoed);
	return port;
}

static void data_arrives(struct trial *t)
{
	struct name listener = dial_listener_name(t);
	size_t limit = data_limit(t);
	size_t sizes[] = { t->variant & OVERSIZED ? limit + EXCESS : limit, 1, 0 };

	for (size_t i = 0; i < (t->variant & (OVERSIZED | NONE_BACK) ? 1 : LENGTH(sizes)); i++) {
		struct port *port = t->is_client ? call(t, &listener, sizes[i], limit)
						 : answer(t, sizes[i], limit);

		/* No connection data may be left in the stream to spoil a message. */
		if (port)
			pass_message(port, i % 2, fitting(port, 64), i);
	}
}

static void error_lends_data(struct trial *t)
{
	struct name listener = dial_listener_name(t);
	size_t size = data_limit(t);
	struct fi_eq_err_entry error = { 0 };
	struct fi_eq_cm_entry entry;
	uint32_t type;

	if (!t->is_client) {
		answer(t, size, size);
		return;
	}

	struct port *port = dial_caller(t, &listener);

	CALL(t, fi_connect(port->ep, listener.bytes, data_of(REQUEST, size), size));
	expect_code(t, "fi_eq_read", -FI_EAVAIL,
		    ATTEMPT(t, fi_eq_read(trial_eq(t), &type, &entry, sizeof(entry), 0)));
	RETURNS(t, sizeof(error), fi_eq_readerr(trial_eq(t), &error, 0));
	expect_at_least(t, "err_data_size", size, error.err_data ? error.err_data_size : 0);
	expect_bytes(t, "err_data", data_of(REPLY, size), error.err_data, size);
}

static const struct test_case cases[] = {
	{ "accept", data_arrives, "fi_cm(3)",
	  "the data of fi_connect comes with FI_CONNREQ, and that of fi_accept with FI_CONNECTED" },
	{ "none-at-listener", data_arrives, "fi_eq(3)",
	  "FI_CONNECTED has no data on the listening side", .variant = NONE_BACK },
	{ "reject", data_arrives, "fi_cm(3)",
	  "a rejected connection ends in an error event, whose err_data is the data of fi_reject",
	  .variant = REJECTED },
	{ "reject-lent-data", error_lends_data, "fi_eq(3)",
	  "if err_data_size is 0 on input, err_data points to a buffer of the provider's",
	  .variant = REJECTED },
	{ "oversized-accept", data_arrives, "fi_cm(3)",
	  "fi_connect and fi_accept silently truncate data that does not fit",
	  .variant = OVERSIZED },
	{ "oversized-reject", data_arrives, "fi_cm(3)",
	  "fi_connect and fi_reject silently truncate data that does not fit",
	  .variant = OVERSIZED | REJECTED },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_cm_data",
	.summary = "Data in connection requests and replies",
	.description = "Connects, accepts and rejects with data, from none to more than fits.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG,
	SETTINGS({ "endpoint", "msg" }),
	OWN_OPTIONS({ "control-port", "q", TYPE_COUNT, SCOPE_SIDE,
		      offsetof(struct config, oob_port), sizeof(uint64_t),
		      "meet on this port, as with -E=PORT",
		      .argument = "PORT", .min = 1, .max = 65535 }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
