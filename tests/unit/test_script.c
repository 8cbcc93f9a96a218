#include "unit.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../functional/stress/mix.h"

static struct script some_script(uint64_t *seed)
{
	static const enum action endings[] = { ACTION_GOODBYE, ACTION_CLOSE, ACTION_EXIT };
	struct mix mix = { draw_below(seed, 4 * MIB) + 1, draw_below(seed, 40) + 1,
			   draw_below(seed, 2), endings[draw_below(seed, 3)] };
	struct script script = mix_random(&mix, draw(seed));

	for (size_t i = 0; i < script.count; i++) {
		assert_true(script.entries[i].size <= mix.largest);
		assert_true(mix.has_rma || !service_is_rma(script.entries[i].service));
	}
	return script;
}

/* As people might write it: with or without a comment, in any case, with any line ending. */
static char *text_of(const struct script *script, uint64_t *seed)
{
	const char *end = draw_below(seed, 2) ? "\r\n" : "\n";
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (draw_below(seed, 2))
		fprintf(out, "%s\"%sa [comment], \\\"quoted\\\"%s\"%s", end, end, end, end);
	for (size_t i = 0; i < script->count; i++) {
		const struct entry *entry = &script->entries[i];
		const char *quote = draw_below(seed, 2) ? "\"" : "";

		fprintf(out, "%c%s\t{ ", i ? ',' : '[', end);
		if (entry->action == ACTION_REQUEST)
			fprintf(out, "\"size\": %s%" PRIu64 "%s, \"offset \":%" PRIu64 ",", quote,
				entry->size, quote, entry->offset);
		fprintf(out, "\"op\" : \" %s\" }", entry_name(entry));
	}
	fprintf(out, "]%s", end);
	fclose(out);
	for (char *at = text; *at; at++)
		*at = (char)(draw_below(seed, 4) ? *at : toupper(*at));
	return text;
}

static bool are_same(const struct script *a, const struct script *b)
{
	return a->count == b->count &&
	       !memcmp(a->entries, b->entries, a->count * sizeof(*a->entries));
}

TEST(a_mix_that_is_written_out_reads_back_the_same)
{
	for (uint64_t seed = 1, i = 0; i < 300; i++) {
		struct script made = some_script(&seed), read;
		char *text = text_of(&made, &seed);
		struct error err = { 0 };

		script_read(&read, text, &err);
		assert_string_equal(err.text, "");
		assert_true(are_same(&made, &read));
		script_free(&made);
		script_free(&read);
		free(text);
	}
}

TEST(a_mix_follows_from_its_key_alone)
{
	struct mix mix = { MIB, 30, true, ACTION_GOODBYE };
	struct script one = mix_random(&mix, 7), same = mix_random(&mix, 7);
	struct script other = mix_random(&mix, 8);

	assert_true(are_same(&one, &same));
	assert_false(are_same(&one, &other));
	script_free(&one);
	script_free(&same);
	script_free(&other);
}

TEST(a_damaged_script_is_refused_with_a_reason_or_is_within_the_limits)
{
	unsigned refused = 0, taken = 0;

	for (uint64_t seed = 2, i = 0; i < 2000; i++) {
		struct script made = some_script(&seed), read;
		char *text = text_of(&made, &seed);
		struct error err = { 0 };

		text[draw_below(&seed, strlen(text))] =
			"\"\\{}[],:-9e_\x1b\xff"[draw_below(&seed, 15)];
		if (script_read(&read, text, &err)) {
			assert_true(err.text[0] && !strchr(err.text, '\x1b'));
			refused++;
		} else {
			assert_in_range(read.peak_bytes, 0, SCRIPT_BYTES_MAX);
			assert_int_equal(read.count, made.count);
			taken++;
		}
		script_free(&made);
		script_free(&read);
		free(text);
	}
	assert_true(refused && taken);
}

TEST(a_refusal_names_the_entry_and_the_key)
{
	static const char *const cases[][2] = {
		{ "", "line 1" },
		{ "'a\nb'\n[{'op':'noop'},\n]", "line 4" },
		{ "'no end", "closing quote" },
		{ "[]", "1 to 10000 entries" },
		{ "{'op':'noop'}", "within [ ]" },
		{ "[3]", "entry 1, key 'op'" },
		{ "[{'op':'noop'},{}]", "entry 2, key 'op': it is missing" },
		{ "[{'op':'msg'}]", "entry 1, key 'op': no such operation as 'msg'" },
		{ "[{'op':'noop','OP':'exit'}]", "entry 1, key 'op': it is there twice" },
		{ "[{'op':'noop','sise':1}]", "entry 1, key 'sise': no such key" },
		{ "[{'op':'sleep','size':1}]", "key 'size': sleep does not take it" },
		{ "[{'op':'sleep','ms':60001}]",
		  "key 'ms': expected a whole number from 0 to 60000" },
		{ "[{'op':'msg_req','size':-1}]", "key 'size': expected" },
		{ "[{'op':'msg_req','size':1.5}]", "key 'size': expected" },
		{ "[{'op':'msg_req','offset':'big'}]", "key 'offset': expected" },
		{ "[{'op':'noop','count':0}]", "key 'count': expected" },
		{ "[{'op':'tag_req','count':65}]", "key 'count': over 64 requests" },
		{ "[{'op':'tag_req','size':'200m','count':2}]", "key 'size': the waiting" },
		{ "[{'op':'tag_req'},{'op':'msg_resp'}]", "entry 2, key 'op': no request" },
		{ "[{'op':'goodbye'},{'op':'tag_req'}]",
		  "entry 2, key 'op': tag_req after goodbye" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		char *text = strdup(cases[i][0]);
		struct error err = { 0 };
		struct script script;

		for (char *at = text; (at = strchr(at, '\''));)
			*at = '"';
		assert_int_equal(script_read(&script, text, &err), STATUS_FAILED);
		if (!strstr(err.text, cases[i][1]))
			assert_string_equal(err.text, cases[i][1]);
		script_free(&script);
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mix_that_is_written_out_reads_back_the_same),
		cmocka_unit_test(a_mix_follows_from_its_key_alone),
		cmocka_unit_test(a_damaged_script_is_refused_with_a_reason_or_is_within_the_limits),
		cmocka_unit_test(a_refusal_names_the_entry_and_the_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
