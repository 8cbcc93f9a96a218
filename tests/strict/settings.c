#include <ctype.h>
#include <errno.h>

#include "strict.h"

struct settings settings;

struct word {
	const char *name;
	unsigned bits;
};

static const struct word demand_words[] = {
	{ "context2", DEMAND_CONTEXT2 },
	{ "msg_prefix", DEMAND_MSG_PREFIX },
	{ "rx_cq_data", DEMAND_RX_CQ_DATA },
	{ "mr_local", DEMAND_MR_LOCAL },
	{ "mr_prov_key", DEMAND_MR_PROV_KEY },
	{ "mr_virt_addr", DEMAND_MR_VIRT_ADDR },
	{ "mr_endpoint", DEMAND_MR_ENDPOINT },
	{ "mr_raw", DEMAND_MR_RAW },
	{ "cq_data4", DEMAND_CQ_DATA4 },
	{ "all", ~0U },
	{ NULL, 0 },
};

static const struct word withheld_words[] = {
	{ "order", WITHHOLD_ORDER },
	{ "send_order", WITHHOLD_ORDER | WITHHOLD_SEND_ORDER },
	{ "delivery", WITHHOLD_DELIVERY },
	{ "cq_data", WITHHOLD_CQ_DATA },
	{ NULL, 0 },
};

static const struct word offer_words[] = {
	{ "fence", OFFER_FENCE },
	{ "hmem", OFFER_HMEM },
	{ "hmem_dmabuf_only", OFFER_HMEM | OFFER_DMABUF_ONLY },
	{ NULL, 0 },
};

static const char *variable(const char *name)
{
	const char *text = getenv(name);

	if (!text || !*text)
		return NULL;
	settings.active = true;
	return text;
}

static unsigned read_words(const char *name, const struct word *words)
{
	unsigned bits = 0;

	for (const char *text = variable(name); text;) {
		size_t len = strcspn(text, ",");
		const struct word *word = words;

		while (word->name &&
		       (strlen(word->name) != len || strncmp(word->name, text, len) != 0))
			word++;
		if (!word->name)
			fatal("%s: unknown word '%.*s'", name, (int)len, text);
		bits |= word->bits;
		text = text[len] ? text + len + 1 : NULL;
	}
	return bits;
}

/* Moves *text past the number. */
static uint64_t take_number(const char *name, const char **text)
{
	char *end;

	errno = 0;
	uint64_t number = strtoull(*text, &end, 10);

	if (!isdigit((unsigned char)**text) || errno)
		fatal("%s: '%s' is not a number", name, *text);
	*text = end;
	return number;
}

static void require_end(const char *name, const char *text)
{
	if (*text)
		fatal("%s: unexpected '%s'", name, text);
}

static uint64_t read_number(const char *name, uint64_t fallback)
{
	const char *text = variable(name);

	if (!text)
		return fallback;
	uint64_t number = take_number(name, &text);

	require_end(name, text);
	return number;
}

static void read_fault(const char *name)
{
	const char *text = variable(name);

	if (!text)
		return;
	size_t len = strcspn(text, ":");

	settings.fault = fault_find(text, len);
	if (!settings.fault)
		fatal("%s: unknown word '%.*s'", name, (int)len, text);
	if (!text[len])
		fatal("%s: '%s' is not KIND:N[+][:ARG]", name, text);
	text += len + 1;
	settings.fault_at = take_number(name, &text);
	settings.fault_repeats = *text == '+';
	text += settings.fault_repeats;
	settings.fault_arg = settings.fault->default_arg;
	if (*text == ':') {
		text++;
		settings.fault_arg = take_number(name, &text);
	}
	require_end(name, text);
}

void settings_load(void)
{
	settings.demands = read_words("STRICT_DEMAND", demand_words);
	settings.withheld = read_words("STRICT_WITHHOLD", withheld_words);
	settings.offers = read_words("STRICT_OFFER", offer_words);
	/* Without a delay nothing would ever overtake a write. */
	settings.delay_ms = read_number("STRICT_DELAY_MS", withholds(WITHHOLD_ORDER) ? 1 : 0);
	settings.min_size = read_number("STRICT_MIN_SIZE", 1);
	settings.log = variable("STRICT_LOG");
	read_fault("STRICT_FAULT");
	settings.bug = bug_find(variable("STRICT_BUG"));
	settings.reach = variable("STRICT_REACH");
}
