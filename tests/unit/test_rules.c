/* Rules and config files: however they are spaced, spelt and ended, they mean the same. */
#include "unit.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "config/rules.h"

#define RULES 12

static const struct program program = { "fi_test", .options = OPTS_BENCH | OPTS_SWEEP | OPTS_WINDOW,
					SETTINGS({ "op", "write|read" }) };

struct file {
	int fd;
	char path[32];
};

static struct file file_new(void)
{
	struct file file = { memfd_create("text", 0) };

	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

/* A space stands for one or more blanks, ~ for any number, and a newline for any line ending. */
static void write_untidily(int fd, const char *text, uint64_t *seed)
{
	static const char *const endings[] = { "\n", "\r\n", "\r", " \n\n", "\t# note\r\n" };

	for (; *text; text++) {
		if (*text == '\n')
			dprintf(fd, "%s", endings[draw_below(seed, LENGTH(endings))]);
		else if (*text == ' ' || *text == '~')
			dprintf(fd, "%.*s", (*text == ' ') + (int)draw_below(seed, 3), "\t  ");
		else
			dprintf(fd, "%c", draw_below(seed, 2) ? toupper(*text) : *text);
	}
}

static int parse(struct config *cfg, const char *option, struct file *file, struct error *err)
{
	return config_parse(cfg, &program, 3, (char *[]){ "", (char *)option, file->path, NULL },
			    err);
}

TEST(the_last_rule_that_covers_a_size_stands)
{
	struct config *cfg = must(malloc(sizeof(*cfg)));
	uint64_t seed = 3, first[RULES], last[RULES];

	for (int trial = 0; trial < 100; trial++) {
		struct file file = file_new();
		struct rules rules = { 0 };
		struct error err = { 0 };
		char line[128];

		for (int i = 0; i < RULES; i++) {
			first[i] = draw_below(&seed, 60);
			last[i] = first[i] + draw_below(&seed, 9);
			snprintf(line, sizeof(line),
				 "~tcp~;~ofi_rxm %s %" PRIu64 "k~-~%" PRIu64 " window~=~%d\n",
				 i % 3 ? "write" : "read", first[i], last[i] * KIB, i + 1);
			write_untidily(file.fd, line, &seed);
		}
		assert_int_equal(parse(cfg, "--rules", &file, &err), 0);
		rules_load(&rules, cfg, &err);
		assert_string_equal(err.text, "");
		for (uint64_t size = 0; size < 70; size++) {
			json_t *settings =
				rules_match(&rules, cfg,
					    &(struct occasion){ "tcp;ofi_rxm", "tcp", size * KIB });
			uint64_t window = 64;

			for (int i = 0; i < RULES; i++)
				if (i % 3 && size >= first[i] && size <= last[i])
					window = (uint64_t)i + 1;
			assert_int_equal(rules_apply(cfg, settings, &err), 0);
			assert_int_equal(cfg->window, window);
			json_decref(settings);
		}
		rules_free(&rules);
		config_free(cfg);
		close(file.fd);
	}
	free(cfg);
}

TEST(an_untidy_config_file_means_the_same)
{
	struct config *cfg = must(malloc(sizeof(*cfg)));
	uint64_t seed = 4;

	for (int trial = 0; trial < 200; trial++) {
		struct file file = file_new();
		struct error err = { 0 };

		write_untidily(file.fd,
			       "~op~=~read\n~size~=~l:4k~,~1mib\n\nuse_fi-more\nwindow~=~0x10",
			       &seed);
		parse(cfg, "--config", &file, &err);
		assert_string_equal(err.text, "");
		assert_true(cfg->op == OP_READ && cfg->use_more && cfg->window == 16);
		assert_true(cfg->sizes.count == 2 && cfg->sizes.bytes[1] == MIB);
		config_free(cfg);
		close(file.fd);
	}
	free(cfg);
}

TEST(a_bad_rule_is_named_with_its_line)
{
	static const char *const cases[][2] = {
		{ "tcp write 4k", "a rule is" },
		{ "tcp 4k window=2 inject=0", "a rule is" },
		{ "tcp wrte * window=2", "no operation 'wrte'" },
		{ "tcp * 4x window=2", "sizes '4x'" },
		{ "tcp * * windw=2", "did you mean window?" },
		{ "tcp * * window=0", "at least 1" },
		{ "tcp * * window", "has no value" },
		{ "tcp * -4k window=1,024", "'024' has no value" },
		{ "tcp * * provider=shm", "fixed at start" },
		{ "tcp * * op=read", "a rule cannot set op" },
		{ "tcp * * inject=8 use-fi-more=on", "does not go with" },
	};
	struct config *cfg = must(malloc(sizeof(*cfg)));

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct file file = file_new();
		struct rules rules = { 0 };
		struct error err = { 0 };

		dprintf(file.fd, "# one\r\n* * * inject=8\r\n%s\r\n", cases[i][0]);
		assert_int_equal(parse(cfg, "--rules", &file, &err), 0);
		assert_int_equal(rules_load(&rules, cfg, &err), STATUS_FAILED);
		assert_non_null(strstr(err.text, "line 3: "));
		assert_non_null(strstr(err.text, cases[i][1]));
		config_free(cfg);
		close(file.fd);
	}
	free(cfg);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_rule_that_covers_a_size_stands),
		cmocka_unit_test(an_untidy_config_file_means_the_same),
		cmocka_unit_test(a_bad_rule_is_named_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
