#include "matrix.h"

#include <stdlib.h>

#include "cover.h"
#include "sizes.h"
#include "survey.h"

static bool is_narrowed_away(const struct combination *c, const struct config *cfg)
{
	static const enum wait_word waits[] = { [WAIT_SPIN] = WAITS_NEVER,
						[WAIT_SREAD] = WAITS_UNSPEC,
						[WAIT_FD] = WAITS_FD,
						[WAIT_YIELD] = WAITS_YIELD };

	return (cfg->provider[0] && c->provider[0] && strcmp(cfg->provider, c->provider) != 0) ||
	       (config_given(cfg, &cfg->endpoint) && c->at[AXIS_ENDPOINT] != cfg->endpoint) ||
	       (config_given(cfg, &cfg->completion) &&
		(c->at[AXIS_COMPLETION] == BY_QUEUE) != (cfg->completion == COMPLETION_QUEUE)) ||
	       (config_given(cfg, &cfg->wait) && c->at[AXIS_CQ_WAIT] != waits[cfg->wait]);
}

static void add(struct matrix *matrix, struct combination c, const struct config *cfg)
{
	if (!combination_exists(&c) || is_narrowed_away(&c, cfg))
		return;
	if (config_given(cfg, &cfg->sizes))
		c.at[AXIS_SIZES] = BAND_GIVEN;
	if (c.at[AXIS_CLASS] != CLASS_ATOMIC)
		c.at[AXIS_OP] = c.at[AXIS_DATATYPE] = 0;
	if (matrix->count == matrix->room) {
		matrix->room = 2 * matrix->room + 1024;
		matrix->items = must(reallocarray(matrix->items, matrix->room, sizeof(c)));
	}
	matrix->items[matrix->count++] = c;
}

void matrix_of_file(struct matrix *matrix, const struct testfile *file, const struct config *cfg)
{
	for (const struct product *block = file->blocks; block < file->blocks + file->count;
	     block++)
		for (uint64_t i = 0, size = product_size(block); i < size; i++)
			add(matrix, product_item(block, i), cfg);
}

static void add_offered(struct product *p, enum axis axis, uint64_t offered)
{
	for (unsigned value = 0; value < AXIS_WORDS_MAX; value++)
		if (offered >> value & 1)
			product_add(p, axis, value);
}

static struct product product_offered(struct combination base, const struct offer *offer,
				      const struct config *cfg)
{
	struct product p = { 0 };

	product_add(&p, AXIS_ENDPOINT, base.at[AXIS_ENDPOINT]);
	product_add(&p, AXIS_CLASS, base.at[AXIS_CLASS]);
	for (; base.at[AXIS_CALL] < axis_rows[AXIS_CALL].count; base.at[AXIS_CALL]++)
		if (combination_exists(&base))
			product_add(&p, AXIS_CALL, base.at[AXIS_CALL]);
	add_offered(&p, AXIS_COMPLETION,
		    1 << BY_QUEUE | (offer->counter_waits ? 1 << BY_COUNTER : 0));
	add_offered(&p, AXIS_CQ_WAIT, offer->queue_waits);
	add_offered(&p, AXIS_MR_MODE, offer->mr_modes);
	add_offered(&p, AXIS_TX_BIND, 3);
	add_offered(&p, AXIS_TX_OP, 3);
	add_offered(&p, AXIS_SKEW, 3);
	add_offered(&p, AXIS_MSG_FLAGS, 1 | 1 << MSG_CQ_DATA);
	for (enum band band = BAND_SMALL; band <= BAND_MAX; band++)
		product_add(&p, AXIS_SIZES, config_given(cfg, &cfg->sizes) ? BAND_GIVEN : band);
	return p;
}

/* Fills in the axes that follow from others, and says whether the result is worth a run. */
static bool complete(struct combination *c, const struct offer *offer, const struct config *cfg)
{
	uint16_t *at = c->at;
	size_t sizes[SIZES_MAX];
	uint64_t limit =
		combination_injects(c) ? min_u64(offer->inject, offer->largest) : offer->largest;

	/* Only a counter tells when an operation without an entry is done. */
	if (at[AXIS_TX_BIND] ? !at[AXIS_TX_OP] && at[AXIS_COMPLETION] == BY_QUEUE : at[AXIS_TX_OP])
		return false;
	if (combination_has_cq_data(c) && !offer->has_cq_data)
		return false;
	if (at[AXIS_MSG_FLAGS] &&
	    (combination_shape(c) != SHAPE_MSG || !combination_has_cq_data(c)))
		return false;
	if (at[AXIS_CLASS] <= CLASS_TAGGED) {
		at[AXIS_RX_BIND] = at[AXIS_TX_BIND];
		at[AXIS_RX_OP] = at[AXIS_TX_OP];
	}
	if (at[AXIS_TX_OP] && combination_shape(c) == SHAPE_MSG)
		at[AXIS_MSG_FLAGS] |= MSG_COMPLETION;
	if (at[AXIS_COMPLETION] == BY_COUNTER && (offer->counter_waits >> at[AXIS_CQ_WAIT] & 1))
		at[AXIS_COUNTER_WAIT] = at[AXIS_CQ_WAIT];
	/* The count of an atomic is its limit, and that comes before the larger sizes. */
	if (at[AXIS_CLASS] == CLASS_ATOMIC && at[AXIS_SIZES] >= BAND_MEDIUM)
		return at[AXIS_SIZES] == BAND_MAX && !combination_injects(c);
	if (combination_injects(c) && at[AXIS_SIZES] == BAND_MAX)
		return false;
	return band_sizes(at[AXIS_SIZES], cfg, offer->inject, limit, sizes);
}

int matrix_of_provider(struct matrix *matrix, struct referee *referee, bool is_whole)
{
	const struct config *cfg = referee->options;
	struct error first_refusal = { 0 };
	bool offers_any = false;

	for (unsigned i = 0; i < axis_rows[AXIS_ENDPOINT].count * CLASS_COUNT; i++) {
		struct combination base = product_item(&(struct product){ 0 }, 0);
		size_t first = matrix->count;
		struct offer offer;

		base.provider = "";
		base.at[AXIS_ENDPOINT] = i / CLASS_COUNT;
		base.at[AXIS_CLASS] = i % CLASS_COUNT;
		if (config_given(cfg, &cfg->endpoint) && base.at[AXIS_ENDPOINT] != cfg->endpoint)
			continue;
		TRY(survey(referee, &base, &offer, &first_refusal));

		struct product p = product_offered(base, &offer, cfg);

		for (uint64_t j = 0, size = product_size(&p); offer.largest && j < size; j++) {
			struct combination c = product_item(&p, j);

			c.provider = "";
			if (complete(&c, &offer, cfg))
				add(matrix, c, cfg);
		}
		offers_any |= offer.largest;
		if (!is_whole && matrix->count > first)
			matrix->count =
				first + cover_pairs(matrix->items + first, matrix->count - first);
	}
	if (!offers_any)
		return fail(referee->err, STATUS_UNSUPPORTED, "%s", first_refusal.text);
	return 0;
}

static int compare_axes(const struct combination *a, const struct combination *b, enum axis end)
{
	int order = a->provider == b->provider ? 0 : strcmp(a->provider, b->provider);

	for (enum axis axis = 0; !order && axis < end; axis++)
		order = a->at[axis] - b->at[axis];
	return order;
}

int compare_setups(const struct combination *a, const struct combination *b)
{
	return compare_axes(a, b, SETUP_AXES);
}

static int compare_whole(const void *a, const void *b)
{
	return compare_axes(a, b, AXIS_COUNT);
}

void matrix_sort(struct matrix *matrix)
{
	size_t kept = 1;

	if (!matrix->count)
		return;
	qsort(matrix->items, matrix->count, sizeof(*matrix->items), compare_whole);
	for (size_t i = 1; i < matrix->count; i++)
		if (compare_whole(&matrix->items[kept - 1], &matrix->items[i]))
			matrix->items[kept++] = matrix->items[i];
	matrix->count = kept;
}
