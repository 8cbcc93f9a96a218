#include "combination.h"

#include "sizes.h"
#include "volley.h"

/* A volley ends once its buffers are this large. */
#define VOLLEY_BYTES (12 * MIB)

/* Few enough for a socket's buffer. */
#define DATAGRAMS_MAX 16

/* A file's latency and bandwidth tests make each transfer up to a size several times. */
#define REPEATS 5
#define REPEATED_SIZE_MAX (16 * KIB)

struct loader {
	struct rig *rig;
	const struct combination *c;
	struct parcel *parcels;
	size_t count, most, end;
	bool has_any;
};

static size_t most_at_once(const struct rig *rig, const struct combination *c)
{
	/* Without a tag, only their order says which receive a message is for. */
	if (c->at[AXIS_CLASS] == CLASS_MSG && !rig->limits.is_ordered)
		return 1;
	return min_u64(max_u64(rig->limits.depth, 1),
		       c->at[AXIS_ENDPOINT] == ENDPOINT_DGRAM ? DATAGRAMS_MAX : VOLLEY_MAX);
}

static void fire(struct loader *l)
{
	if (!l->count)
		return;
	rig_reserve(l->rig, l->end);
	volley_run(l->parcels, l->count);
	l->count = l->end = 0;
}

static void load(struct loader *l, size_t count, size_t unit, enum fi_op op, enum fi_datatype type)
{
	bool repeats = l->c->at[AXIS_STYLE] != STYLE_UNIT && count * unit <= REPEATED_SIZE_MAX;

	for (int i = 0; i < (repeats ? REPEATS : 1); i++) {
		struct parcel *p = &l->parcels[l->count++];

		*p = (struct parcel){ l->rig, l->c, count * unit, unit, op, type };
		l->end = parcel_lay_out(p, l->end);
		if (l->count == l->most || l->end > VOLLEY_BYTES)
			fire(l);
	}
	l->has_any = true;
}

static uint64_t size_limit(const struct loader *l)
{
	const struct limits *limits = &l->rig->limits;

	return combination_injects(l->c) ? min_u64(limits->inject, limits->largest)
					 : limits->largest;
}

static void load_bytes(struct loader *l)
{
	size_t sizes[SIZES_MAX];
	size_t count = band_sizes(l->c->at[AXIS_SIZES], l->rig->trial->cfg, l->rig->limits.inject,
				  size_limit(l), sizes);

	for (size_t i = 0; i < count; i++)
		load(l, sizes[i], 1, 0, 0);
}

static void load_elements(struct loader *l, enum fi_op op, enum fi_datatype type)
{
	const struct limits *limits = &l->rig->limits;
	uint64_t most = limits->elements[combination_action(l->c) - ACTION_ATOMIC][op][type];
	enum band band = l->c->at[AXIS_SIZES];

	if (!most)
		return;

	size_t unit = element_size(type), counts[SIZES_MAX], count = 0;

	most = min_u64(most, min_u64(size_limit(l), SIZE_LIMIT_MAX) / unit);
	if (band == BAND_SMALL) {
		counts[count++] = 1;
		counts[count++] = SAMPLE_COUNT;
	} else if (band >= BAND_INJECT) {
		counts[count++] = band == BAND_MAX ? most : limits->inject / unit;
		counts[count++] = band == BAND_MAX ? 0 : limits->inject / unit + 1;
	} else {
		count = band_sizes(band, l->rig->trial->cfg, 0, most * unit, counts);
		for (size_t i = 0; i < count; i++)
			counts[i] = div_up(counts[i], unit);
	}
	for (size_t i = 0; i < count; i++)
		if (counts[i] && counts[i] <= most && (!i || counts[i] != counts[i - 1]))
			load(l, counts[i], unit, op, type);
}

static bool takes_in(const struct combination *c, enum axis axis, unsigned constant)
{
	return !c->at[axis] || combination_meaning(c, axis) == constant;
}

void combination_run(struct trial *t)
{
	const struct combination *c = combination_of(t->test_case);
	struct rig *rig = rig_of(t);

	if (combination_has_cq_data(c) && !rig->limits.has_cq_data) {
		trial_omit(t, "provider %s does not offer remote CQ data", t->slate->provider);
		return;
	}

	struct loader l = { rig, c, rig->parcels, .most = most_at_once(rig, c) };

	if (!l.parcels)
		l.parcels = rig->parcels = trial_alloc(VOLLEY_MAX * sizeof(*l.parcels));
	if (c->at[AXIS_CLASS] != CLASS_ATOMIC)
		load_bytes(&l);
	for (enum fi_op op = 0; c->at[AXIS_CLASS] == CLASS_ATOMIC && op < OP_COUNT; op++)
		for (enum fi_datatype type = 0; type < ELEMENT_TYPES; type++)
			if (takes_in(c, AXIS_OP, op) && takes_in(c, AXIS_DATATYPE, type))
				load_elements(&l, op, type);
	fire(&l);
	if (!l.has_any)
		trial_omit(t, "provider %s does not offer fi_%s %s", t->slate->provider,
			   combination_call(c).text,
			   c->at[AXIS_CLASS] == CLASS_ATOMIC ? "for this operation, type and size"
							     : "at these sizes");
}
