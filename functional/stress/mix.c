#include "mix.h"

#include "base/pattern.h"

#define SMALL 40
#define OFFSET_MAX 100

struct dice {
	uint64_t key, throws;
};

static uint64_t below(struct dice *dice, uint64_t bound)
{
	return pattern_key(dice->key, dice->throws++) % bound;
}

/* Every magnitude is as likely, and half lie next to a power of two, where protocols change. */
static uint64_t some_size(struct dice *dice, uint64_t largest)
{
	uint64_t power = UINT64_C(1) << below(dice, 64 - __builtin_clzll(largest | 1));
	uint64_t more = below(dice, 2) ? power + 1 : 3;

	return min_u64(power - 1 + below(dice, more), largest);
}

static enum service service_end(const struct mix *mix)
{
	return mix->has_rma ? SERVICE_HELLO : SERVICE_READ;
}

static struct entry request_of(enum service service, uint64_t size, uint64_t offset)
{
	/* Empty reads and writes are fi_zero_length's subject, and some providers hang on them. */
	return (struct entry){ ACTION_REQUEST, service, max_u64(size, service_is_rma(service)),
			       offset };
}

struct script mix_random(const struct mix *mix, uint64_t key)
{
	struct dice dice = { key };
	struct script script = { 0 };
	enum service pending[MIX_WINDOW];
	uint64_t left = mix->requests, count = 0;
	bool has_untagged = false;

	if (mix->ending != ACTION_GOODBYE)
		left = 1 + below(&dice, left);
	while (left) {
		if (count == MIX_WINDOW || (count && !below(&dice, 3))) {
			uint64_t at = below(&dice, count);

			has_untagged &= pending[at] != SERVICE_MSG;
			script_add(&script, (struct entry){ ACTION_RESPONSE, pending[at] });
			pending[at] = pending[--count];
			continue;
		}

		enum service service = (enum service)below(&dice, service_end(mix));
		uint64_t size = some_size(&dice, mix->largest);

		if (has_untagged && service_family(service) == SERVICE_MSG)
			continue;
		has_untagged |= service_family(service) == SERVICE_MSG;
		script_add(&script, request_of(service, size, below(&dice, OFFSET_MAX)));
		pending[count++] = service_family(service);
		left--;
	}
	script_add(&script, (struct entry){ mix->ending });
	return script;
}

struct script mix_thorough(const struct mix *mix)
{
	struct script script = { 0 };

	for (enum service service = 0; service < service_end(mix); service++) {
		struct entry response = { ACTION_RESPONSE, service_family(service) };

		script_add(&script, request_of(service, min_u64(SMALL, mix->largest), 0));
		script_add(&script, response);
		script_add(&script, request_of(service, mix->largest, 0));
		script_add(&script, response);
	}
	return script;
}
