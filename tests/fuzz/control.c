/* What a client sends a server: a message to a line, or after a first byte of 0, the raw stream. */
#include "fuzz.h"

#include <sys/socket.h>

#include "config/grid.h"
#include "config/live.h"
#include "config/rules.h"
#include "conform/verdict.h"
#include "fabric/name.h"
#include "session/choice.h"
#include "session/ends.h"

static void send_input(int fd, const uint8_t *data, size_t size)
{
	char *text = text_of(data, size), *rest = text;

	if (size && !data[0])
		send(fd, data + 1, size - 1, MSG_DONTWAIT);
	while (size && data[0] && rest) {
		const char *line = strsep(&rest, "\n");
		uint32_t length = htonl((uint32_t)strlen(line));

		send(fd, &length, sizeof(length), MSG_DONTWAIT);
		send(fd, line, strlen(line), MSG_DONTWAIT);
	}
	shutdown(fd, SHUT_WR);
	free(text);
}

/* Each reader gets each message, whatever its type. */
static void read_message(json_t *message, struct config *cfg)
{
	struct peer peer = { .paths = json_object_get(message, "account") };
	struct ends *ends = must(malloc(sizeof(*ends)));

	ends_read(ends, message);
	verdict_read(&(struct verdict){ 0 }, message);
	explain_paths(&peer, cfg);
	if (!live_accept(cfg, json_object_get(message, "set"), SOURCE_RUN_TIME,
			 &(struct error){ 0 }))
		live_refresh(cfg, &(struct error){ 0 });
	rules_apply(cfg, json_object_get(message, "set"), &(struct error){ 0 });
	free(ends);
}

static void serve(struct channel *ch, struct config *cfg)
{
	uint64_t ours[2] = { 0 }, theirs[2];
	struct grid grid = { 0 };
	struct name name;
	json_t *message;

	if (!hello_trade(ch, &(struct rendezvous){ 0 }, cfg, &(struct peer){ 0 }) &&
	    !grid_parse(&grid, cfg, ch->err) &&
	    !channel_trade_numbers(ch, "kinds", ours, theirs, 2))
		name_receive(ch, &name);
	while ((message = channel_take(ch))) {
		read_message(message, cfg);
		json_decref(message);
	}
	grid_free(&grid);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct config *cfg = must(malloc(sizeof(*cfg)));
	struct error err = { 0 };
	struct channel ch;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		abort();
	send_input(ends[0], data, size);
	config_init(cfg, &fuzzed_program);
	channel_open(&ch, ends[1], "client", 1, &err);
	serve(&ch, cfg);
	channel_close(&ch);
	close(ends[0]);
	config_free(cfg);
	free(cfg);
	return 0;
}
