#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"
#include "config/lists.h"

static uint64_t size_of(const char *text)
{
	uint64_t value = 0;

	assert_null(parse_size(text, &value));
	return value;
}

TEST(sizes_mean_what_people_mean)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} cases[] = {
		{ "0", 0 },
		{ "010", 10 },
		{ "4k", 4096 },
		{ "4K", 4096 },
		{ "4 KiB", 4096 },
		{ "1MiB", MIB },
		{ "1mib", MIB },
		{ "1.5M", 1572864 },
		{ ".5k", 512 },
		{ "8g", 8 * GIB },
		{ "0x1000", 4096 },
		{ "0X1e", 30 },
		{ "64B", 64 },
		{ "1e3", 1000 },
		{ "+7", 7 },
		{ "2.50k", 2560 },
		{ "4294967297", 4294967297 },
		{ "9223372036854775807", INT64_MAX },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		assert_int_equal(size_of(cases[i].text), cases[i].bytes);
}

TEST(doubtful_sizes_are_refused)
{
	static const char *const cases[] = {
		"",
		"banana",
		"-1",
		"k",
		".",
		"0x",
		"1.5",
		"0.1k",
		"4kb",
		"4x",
		"4k4",
		"1 2",
		"1e",
		"1e99",
		"1..5k",
		"inf",
		"nan",
		"9223372036854775808",
		"99999999999t",
		"\xff",
		"340282366920938463463374607431768211457",
	};
	uint64_t value;

	for (size_t i = 0; i < LENGTH(cases); i++)
		assert_non_null(parse_size(cases[i], &value));
}

TEST(counts_and_times)
{
	uint64_t value = 0;

	assert_null(parse_count("1e6", &value));
	assert_int_equal(value, 1000000);
	assert_null(parse_count("2.5E3", &value));
	assert_int_equal(value, 2500);
	assert_non_null(parse_count("1e-1", &value));
	assert_non_null(parse_count("4k", &value));
	assert_null(parse_duration("0.25", &value));
	assert_int_equal(value, 250000000);
	assert_null(parse_duration("250 MS", &value));
	assert_int_equal(value, 250000000);
}

TEST(any_size_survives_being_written_and_read)
{
	uint64_t seed = 1;
	char text[40];

	for (int i = 0; i < 20000; i++) {
		uint64_t size = (draw(&seed) >> (32 + draw_below(&seed, 32)))
				<< draw_below(&seed, 31);

		assert_int_equal(size_of(label_size(size).text), size);
		snprintf(text, sizeof(text), "0x%" PRIx64, size);
		assert_int_equal(size_of(text), size);
		snprintf(text, sizeof(text), "%" PRIu64 ".25KiB", size >> 11);
		assert_int_equal(size_of(text), (size >> 11) * 1024 + 256);
	}
}

TEST(noise_is_refused_or_gives_a_list_within_limits)
{
	static const char alphabet[] = "0123456789019,,:.-+ekmgxlrKiB \t";
	struct size_list sizes;
	uint64_t seed = 2, accepted = 0;

	for (int i = 0; i < 50000; i++) {
		char text[16] = "l:";
		size_t length = 2 + draw_below(&seed, 12);

		text[0] = "lr1"[draw_below(&seed, 3)];
		for (size_t j = text[0] == '1' ? 1 : 2; j < length; j++)
			text[j] = alphabet[draw_below(&seed, sizeof(alphabet) - 1)];
		if (parse_size_list(text, &sizes))
			continue;
		accepted++;
		assert_in_range(sizes.count, 1, SIZES_MAX);
		assert_in_range(sizes.bytes[sizes.count - 1], 0, INT64_MAX);
	}
	assert_true(accepted > 1000);
}

TEST(a_range_holds_each_step_up_to_its_end)
{
	struct size_list list;
	uint64_t seed = 3;
	char text[80];

	for (int i = 0; i < 2000; i++) {
		uint64_t start = draw_below(&seed, 1000), step = 1 + draw_below(&seed, 99);
		uint64_t end = start + draw_below(&seed, 4000);

		snprintf(text, sizeof(text), "R: %" PRIu64 ", %" PRIu64 " ,%" PRIu64, start, step,
			 end);
		assert_null(parse_size_list(text, &list));
		assert_int_equal(list.count, (end - start) / step + 1);
		assert_int_equal(list.bytes[list.count - 1], start + (list.count - 1) * step);
	}
}

TEST(all_is_the_list_of_fabtests)
{
	struct size_list list;

	assert_null(parse_size_list((char[]){ "All" }, &list));
	assert_int_equal(list.count, 46);
	assert_memory_equal(list.bytes, ((uint64_t[]){ 1, 2, 3, 4, 6, 8 }), 6 * sizeof(uint64_t));
	assert_int_equal(list.bytes[44], 6 * MIB);
	assert_int_equal(list.bytes[45], 8 * MIB);
}

TEST(core_lists)
{
	struct core_list list;

	assert_null(parse_core_list((char[]){ "0, 2-4" }, &list));
	assert_int_equal(CPU_COUNT(&list.cores), 4);
	assert_true(CPU_ISSET(4, &list.cores) && !CPU_ISSET(1, &list.cores));
	assert_non_null(parse_core_list((char[]){ "4-2" }, &list));
	assert_non_null(parse_core_list((char[]){ "1," }, &list));
	assert_non_null(parse_core_list((char[]){ "0-99999" }, &list));
}

TEST(labels)
{
	assert_string_equal(label_size(1536).text, "1.5k");
	assert_string_equal(label_size(4097).text, "4097");
	assert_string_equal(label_total(1280000).text, "1.2m");
	assert_string_equal(label_total(20480000).text, "19m");
	assert_string_equal(label_count(20000).text, "20k");
	assert_string_equal(label_count(1500).text, "1500");
	assert_string_equal(label_count(3000000000).text, "3b");
	assert_string_equal(label_figure(0.00297).text, "0.002970");
	assert_string_equal(label_figure(12345.678).text, "12345.68");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_mean_what_people_mean),
		cmocka_unit_test(doubtful_sizes_are_refused),
		cmocka_unit_test(counts_and_times),
		cmocka_unit_test(any_size_survives_being_written_and_read),
		cmocka_unit_test(noise_is_refused_or_gives_a_list_within_limits),
		cmocka_unit_test(a_range_holds_each_step_up_to_its_end),
		cmocka_unit_test(all_is_the_list_of_fabtests),
		cmocka_unit_test(core_lists),
		cmocka_unit_test(labels),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
