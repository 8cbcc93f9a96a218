#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../functional/uber/cover.h"
#include "../../functional/uber/testfile.h"
#include "base/text.h"
#include "unit.h"

TEST(spelling_does_not_matter_and_a_mistake_has_its_line)
{
	static const char *const gaps[] = { " ", ",\t", "\n", "\r\n", " # ] } note\n", "\r" };
	static const char *const tokens[] = { "{",         "Prov_Name:", "UDP;ofi_rxd", "ep_type:[",
					      "fi_ep_msg", "FI_EP_RDM",  "]",           "av_type:",
					      "FI_AV_MAP", "}" };

	for (uint64_t seed = 1, round = 0; round < 2000; round++) {
		size_t bad = round % 2 ? 4 + draw_below(&seed, 2) : SIZE_MAX;
		char text[512] = "\xef\xbb\xbf", expected[64] = "";
		struct error err = { 0 };
		struct testfile file;

		for (size_t i = 0, line = 1; i < 10; i++) {
			size_t gap = draw_below(&seed, 6);

			if (i == bad)
				snprintf(expected, sizeof(expected),
					 "f, line %zu: unknown value 'odd'", line);
			text_join(text, sizeof(text), "", i == bad ? "odd" : tokens[i]);
			text_join(text, sizeof(text), "", gaps[gap]);
			line += gap >= 2;
		}
		assert_int_equal(testfile_parse(&file, "f", text, &err), round % 2);
		assert_non_null(strstr(err.text, expected));
		if (!err.status) {
			assert_string_equal(file.blocks->provider, "udp;ofi_rxd");
			assert_int_equal(product_size(file.blocks), 2);
		}
		free(file.blocks);
		/* No file is whole without its last brace. */
		text[draw_below(&seed, (uint64_t)(strchr(text, '[') - text))] = '\0';
		assert_int_equal(testfile_parse(&file, "f", text, &(struct error){ 0 }), 1);
		free(file.blocks);
	}
}

TEST(the_cover_has_every_pair)
{
	for (uint64_t seed = 7, round = 0; round < 30; round++) {
		struct combination all[400] = { 0 }, few[400];

		for (size_t i = 0; i < 400; i++)
			for (int a = SETUP_AXES - 3; a < SETUP_AXES + 3; a++)
				all[i].at[a] = draw_below(&seed, 2 + round % 4);
		memcpy(few, all, sizeof(all));

		size_t count = cover_pairs(few, 400);

		assert_in_range(count, 4, 100);
		for (size_t i = 0; i < 400; i++) {
			for (int pair = 0; pair < AXIS_COUNT * AXIS_COUNT; pair++) {
				int a = pair / AXIS_COUNT, b = pair % AXIS_COUNT;
				size_t j = 0;

				while (j < count && (few[j].at[a] != all[i].at[a] ||
						     few[j].at[b] != all[i].at[b]))
					j++;
				assert_true(j < count);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spelling_does_not_matter_and_a_mistake_has_its_line),
		cmocka_unit_test(the_cover_has_every_pair)
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
