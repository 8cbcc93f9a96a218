#include "conform/expect.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"

#define NAMED(constant)                                                                            \
	{                                                                                          \
		constant, #constant                                                                \
	}

static const struct {
	int code;
	const char *name;
} own_codes[] = {
	NAMED(FI_EOTHER),    NAMED(FI_ETOOSMALL), NAMED(FI_EOPBADSTATE), NAMED(FI_EAVAIL),
	NAMED(FI_EBADFLAGS), NAMED(FI_ENOEQ),     NAMED(FI_EDOMAIN),     NAMED(FI_ENOCQ),
	NAMED(FI_ECRC),      NAMED(FI_ETRUNC),    NAMED(FI_ENOKEY),      NAMED(FI_ENOAV),
	NAMED(FI_EOVERRUN),  NAMED(FI_ENORX),
};

struct words code_text(ssize_t code)
{
	int error = (int)-code;
	const char *name = code < 0 ? strerrorname_np(error) : NULL;
	struct words words;

	for (size_t i = 0; i < LENGTH(own_codes); i++)
		if (own_codes[i].code == error)
			name = own_codes[i].name + strlen("FI_");
	if (name)
		snprintf(words.text, sizeof(words.text), "-FI_%s (%s)", name, fi_strerror(error));
	else
		snprintf(words.text, sizeof(words.text), "%zd", code);
	return words;
}

struct words flags_text(uint64_t flags, enum fi_type type)
{
	struct words words = { "" };

	fi_tostr_r(words.text, sizeof(words.text), &flags, type);
	if (!words.text[0])
		snprintf(words.text, sizeof(words.text), flags ? "0x%" PRIx64 : "none", flags);
	return words;
}

ssize_t expect_success(struct trial *t, const char *call, ssize_t code)
{
	if (code < 0)
		trial_fail(t, "%.*s: expected success, found %s", call_name_length(call), call,
			   code_text(code).text);
	return code;
}

void expect_code(struct trial *t, const char *call, ssize_t expected, ssize_t found)
{
	if (found != expected)
		trial_fail(t, "%.*s: expected %s, found %s", call_name_length(call), call,
			   code_text(expected).text, code_text(found).text);
}

void expect_optional(struct trial *t, const char *feature, const char *call, ssize_t code)
{
	if (code == -FI_ENOSYS || code == -FI_EOPNOTSUPP || code == -FI_ENOPROTOOPT)
		trial_skip(t, "provider %s does not offer %s: %.*s gives %s", t->slate->provider,
			   feature, call_name_length(call), call, code_text(code).text);
	expect_success(t, call, code);
}

void expect_number(struct trial *t, const char *what, uint64_t expected, uint64_t found)
{
	if (found != expected)
		trial_fail(t, "%s: expected %" PRIu64 ", found %" PRIu64, what, expected, found);
}

void expect_at_least(struct trial *t, const char *what, uint64_t least, uint64_t found)
{
	if (found < least)
		trial_fail(t, "%s: expected at least %" PRIu64 ", found %" PRIu64, what, least,
			   found);
}

void expect_hex(struct trial *t, const char *what, uint64_t expected, uint64_t found)
{
	if (found != expected)
		trial_fail(t, "%s: expected 0x%" PRIx64 ", found 0x%" PRIx64, what, expected,
			   found);
}

void expect_pointer(struct trial *t, const char *what, const void *expected, const void *found)
{
	if (found != expected)
		trial_fail(t, "%s: expected %p, found %p", what, expected, found);
}

void expect_bytes(struct trial *t, const char *what, const void *expected, const void *found,
		  size_t size)
{
	const uint8_t *should = expected, *is = found;

	for (size_t i = 0; i < size; i++)
		if (should[i] != is[i])
			trial_mismatch(t, "byte %zu of %s: expected 0x%02x, found 0x%02x", i, what,
				       should[i], is[i]);
}

static struct words field_of(const struct completion *c, const char *field)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), "%s of %s", field, c->op->what);
	return words;
}

void expect_flags(const struct completion *c, uint64_t present, uint64_t absent)
{
	uint64_t missing = present & ~c->flags;

	if (missing || (c->flags & absent))
		trial_fail(c->op->trial, "%s: expected %s%s, found %s", field_of(c, "flags").text,
			   missing ? "" : "no ",
			   flags_text(missing ? present : c->flags & absent, FI_TYPE_CQ_EVENT_FLAGS)
				   .text,
			   flags_text(c->flags, FI_TYPE_CQ_EVENT_FLAGS).text);
}

void expect_length(const struct completion *c, size_t length)
{
	expect_number(c->op->trial, field_of(c, "length").text, length, c->len);
}

void expect_tag(const struct completion *c, uint64_t tag)
{
	expect_hex(c->op->trial, field_of(c, "tag").text, tag, c->tag);
}

void expect_cq_data(const struct completion *c, uint64_t data)
{
	size_t bytes = c->op->trial->info->domain_attr->cq_data_size;
	uint64_t mask = bytes < 8 ? (UINT64_C(1) << 8 * bytes) - 1 : UINT64_MAX;

	expect_flags(c, FI_REMOTE_CQ_DATA, 0);
	expect_hex(c->op->trial, field_of(c, "CQ data").text, data & mask, c->data & mask);
}

void await_count(struct trial *t, struct fid_cntr *counter, const char *what, uint64_t value)
{
	uint64_t found, shown = UINT64_MAX;

	while ((found = fi_cntr_read(counter)) < value && !fi_cntr_readerr(counter)) {
		if (found != shown)
			trial_step(t, "waiting for %s to reach %" PRIu64 ", from %" PRIu64, what,
				   value, shown = found);
		trial_poll(t);
	}
	if (fi_cntr_readerr(counter))
		trial_fail(t, "errors on %s: expected 0, found %" PRIu64, what,
			   fi_cntr_readerr(counter));
	expect_number(t, what, value, found);
}
