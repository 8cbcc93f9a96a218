#include "conform/test.h"

#define ACCESS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
/* Clear of the keys that the harness asks for. */
#define FIRST_KEY 200
#define SEGMENTS_MAX 4
#define SEGMENT 96

enum call {
	CALL_REG,
	CALL_REGV,
	CALL_REGATTR
};

static bool has_mode(const struct trial *t, int mode)
{
	return t->info->domain_attr->mr_mode & mode;
}

/* Host memory that is not registered. */
static struct block *bare_block(struct port *port, size_t size, size_t skew)
{
	struct block *block = block_planned(
		port, size,
		&(struct block_plan){ .on_host = true, .is_exact = true, .skew = skew });

	block_unregister(block);
	return block;
}

/* Makes this the block's region, ready for use. */
static void adopt(struct block *block, struct fid_mr *mr)
{
	struct trial *t = block->port->trial;

	trial_own(t, &mr->fid);
	if (has_mode(t, FI_MR_ENDPOINT)) {
		CALL(t, fi_mr_bind(mr, &block->port->ep->fid, 0));
		CALL(t, fi_mr_enable(mr));
	}
	block->mr = block->region.mr = mr;
	block->desc = fi_mr_desc(mr);
}

static void register_by(enum call call, struct block *block, uint64_t key)
{
	struct trial *t = block->port->trial;
	struct fid_domain *domain = block->port->domain;
	struct iovec iov = { block->data, block->size };
	struct fi_mr_attr attr = { .mr_iov = &iov,
				   .iov_count = 1,
				   .access = ACCESS,
				   .requested_key = key,
				   .context = block };
	struct fid_mr *mr;

	if (call == CALL_REG)
		CALL(t, fi_mr_reg(domain, block->data, block->size, ACCESS, 0, key, 0, &mr, block));
	else if (call == CALL_REGV)
		CALL(t, fi_mr_regv(domain, &iov, 1, ACCESS, 0, key, 0, &mr, block));
	else
		CALL(t, fi_mr_regattr(domain, &attr, 0, &mr));
	adopt(block, mr);
	expect_pointer(t, "context of the region", block, mr->fid.context);
	if (!has_mode(t, FI_MR_PROV_KEY | FI_MR_RAW))
		expect_number(t, "key of the region", key, fi_mr_key(mr));
}

/* The region is the target of a write, and then its descriptor serves a write back. */
static void use(struct block *block, uint64_t seed)
{
	struct port *port = block->port;
	struct block *other = block_new(port, block->size);

	await_done(post_write(other, block->size, seed, block_trade(port, block)));
	await_pattern(block, 0, block->size, seed);
	await_done(post_write(block, block->size, seed + 1, block_trade(port, other)));
	await_pattern(other, 0, block->size, seed + 1);
}

static void region_works(struct trial *t)
{
	static const size_t sizes[] = { 1, 100, 4096, 4097, 65536 + 3 };
	struct port *port = port_open(t, NULL);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i]);
		struct block *block;

		/* The harness knows which attributes device memory needs. */
		if (t->variant == CALL_REGATTR && t->devices.count) {
			block = block_planned(port, size,
					      &(struct block_plan){ .is_exact = !t->cfg->dmabuf });
		} else {
			block = bare_block(port, size, i);
			register_by((enum call)t->variant, block, FIRST_KEY + i);
		}
		use(block, 2 * i);
	}
}

static void segments_are_joined(struct trial *t)
{
	size_t count = min_u64(t->info->domain_attr->mr_iov_limit, SEGMENTS_MAX);

	if (count < 2)
		trial_skip(t, "the provider's mr_iov_limit is %zu", count);

	struct port *port = port_open(t, NULL);
	struct block *blocks[SEGMENTS_MAX], *sink = block_new(port, count * SEGMENT);
	struct iovec iov[SEGMENTS_MAX];
	struct fid_mr *mr;

	for (size_t i = 0; i < count; i++) {
		blocks[i] = bare_block(port, SEGMENT, 0);
		iov[i] = (struct iovec){ blocks[i]->data, SEGMENT };
		block_fill(blocks[i], 0, SEGMENT, i);
	}
	CALL(t, fi_mr_regv(port->domain, iov, count, ACCESS, 0, FIRST_KEY, 0, &mr, NULL));
	adopt(blocks[0], mr);
	await_done(post_read(sink, sink->size, block_trade(port, blocks[0])));
	for (size_t i = 0; i < count; i++)
		block_expect(sink, i * SEGMENT, SEGMENT, i);
}

static void key_is_exclusive(struct trial *t)
{
	if (has_mode(t, FI_MR_PROV_KEY))
		trial_skip(t, "the provider takes no requested keys (FI_MR_PROV_KEY)");

	struct port *port = port_open(t, NULL);
	struct block *first = bare_block(port, SEGMENT, 0), *second = bare_block(port, SEGMENT, 0);
	struct fid_mr *mr;

	register_by(CALL_REG, first, FIRST_KEY);
	/* A key that belongs to an endpoint is taken only when its region is enabled. */
	if (!has_mode(t, FI_MR_ENDPOINT))
		RETURNS(t, -FI_ENOKEY,
			fi_mr_reg(port->domain, second->data, SEGMENT, ACCESS, 0, FIRST_KEY, 0, &mr,
				  NULL));
	use(first, 1);
	block_unregister(first);
	register_by(CALL_REG, second, FIRST_KEY);
	use(second, 3);
}

static void raw_key_works(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct block *target =
		block_planned(port, SEGMENT, &(struct block_plan){ .is_exact = !t->cfg->dmabuf });
	struct remote to = block_trade(port, target);
	uint64_t base = 0;
	size_t size = 0;

	ssize_t code = RESULT(t, fi_mr_raw_attr(target->mr, &base, trial_alloc(0), &size, 0));

	if (code == -FI_ENOSYS && !has_mode(t, FI_MR_RAW))
		trial_skip(t, "provider %s does not offer raw keys (FI_MR_RAW)",
			   t->slate->provider);
	expect_code(t, "fi_mr_raw_attr", -FI_ETOOSMALL, code);
	expect_at_least(t, "key_size", 1, size);

	uint8_t *raw = trial_alloc(size);

	CALL(t, fi_mr_raw_attr(target->mr, &base, raw, &size, 0));
	CALL(t, fi_mr_map_raw(port->domain, base, raw, size, &to.key, 0));
	await_done(post_write(block_new(port, SEGMENT), SEGMENT, 1, to));
	await_pattern(target, 0, SEGMENT, 1);
	CALL(t, fi_mr_unmap_key(port->domain, to.key));
}

static void opens_and_closes(struct trial *t)
{
	struct fid_domain *domain = trial_domain(t);
	char *memory = trial_alloc(MIB);
	uint64_t key = FIRST_KEY;

	for (size_t size = 1; size <= MIB; size *= 16) {
		struct fid_mr *mr;

		OPEN(t, mr,
		     fi_mr_reg(domain, memory, size, FI_SEND | FI_RECV, 0, key++, 0, &mr, NULL));
		expect_number(t, "fclass of a region", FI_CLASS_MR, mr->fid.fclass);
	}
}

#define PAGE "fi_mr(3)"
#define USE_RULE "the key of a region reaches its bytes, and its descriptor serves to send them"
#define WITH_RMA FI_RMA, .endpoints = ON_RDM

static const struct test_case cases[] = {
	{ "overlapping", opens_and_closes, PAGE,
	  "memory can be registered at any size, and more than once", FI_MSG },
	{ "reg", region_works, PAGE, USE_RULE, WITH_RMA, .variant = CALL_REG },
	{ "regv", region_works, PAGE, USE_RULE, WITH_RMA, .variant = CALL_REGV },
	{ "regattr", region_works, PAGE, USE_RULE, WITH_RMA, .variant = CALL_REGATTR },
	{ "segments", segments_are_joined, PAGE,
	  "fi_mr_regv makes up to mr_iov_limit buffers a single region", WITH_RMA },
	{ "key-in-use", key_is_exclusive, PAGE,
	  "a requested key gives -FI_ENOKEY while it is in use, and is free once its region closes",
	  WITH_RMA },
	{ "raw-key", raw_key_works, PAGE,
	  "fi_mr_raw_attr reports the size of a raw key, which maps to a key that works",
	  WITH_RMA },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_mr_test",
	.summary = "Memory registration",
	.description = "Registers memory through each call, and writes to it and from it.",
	.options = OPTS_DATA,
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
