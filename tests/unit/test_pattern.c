#include "unit.h"

#include <string.h>

#include "base/pattern.h"

#define ROOM 5000

TEST(a_wrong_byte_is_found_wherever_it_is)
{
	uint8_t memory[ROOM + 80];
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		size_t size = 1 + draw_below(&seed, i % 2 ? ROOM : 40),
		       wrong = draw_below(&seed, size);
		uint8_t *buffer = memory + 1 + draw_below(&seed, 64);
		uint64_t key = pattern_key(draw(&seed), draw(&seed));

		buffer[-1] = buffer[size] = 0xee;
		pattern_fill(buffer, size, key);
		assert_true(buffer[-1] == 0xee && buffer[size] == 0xee);
		assert_int_equal(pattern_check(buffer, size, key), size);
		assert_int_equal(buffer[wrong], pattern_byte(key, wrong));
		buffer[wrong] ^= 1 << draw_below(&seed, 8);
		assert_int_equal(pattern_check(buffer, size, key), wrong);
	}
}

TEST(other_data_fails_within_its_first_word)
{
	uint8_t buffer[ROOM];
	uint64_t seed = 2;

	for (int i = 0; i < 5000; i++) {
		uint64_t stream = draw_below(&seed, 4), transfer = draw_below(&seed, 1000);
		uint64_t key = pattern_key(stream, transfer);

		pattern_fill(buffer, ROOM, key);
		assert_true(pattern_check(buffer, 64, pattern_key(stream, transfer + 64)) < 8);
		assert_true(pattern_check(buffer, 64, pattern_key(stream ^ 1, transfer)) < 8);
		assert_true(pattern_check(buffer + 1 + draw_below(&seed, 4096), 64, key) < 8);
		memset(buffer, 0, 64);
		assert_true(pattern_check(buffer, 64, key) < 8);
	}
}

TEST(a_pattern_can_be_made_in_pieces)
{
	uint8_t buffer[ROOM];

	pattern_fill(buffer, 1024, 7);
	pattern_fill(buffer + 1024, ROOM - 1024, pattern_advance(7, 1024));
	assert_int_equal(pattern_check(buffer, ROOM, 7), ROOM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wrong_byte_is_found_wherever_it_is),
		cmocka_unit_test(other_data_fails_within_its_first_word),
		cmocka_unit_test(a_pattern_can_be_made_in_pieces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
