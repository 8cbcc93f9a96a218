/* A command line, one word to a line. */
#include "fuzz.h"

#include "base/arith.h"
#include "base/text.h"
#include "config/grid.h"
#include "config/share.h"
#include "fabric/rank.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size), *rest = text, *argv[64] = { "fi_fuzzed" };
	struct config *cfg = must(malloc(sizeof(*cfg)));
	struct grid grid = { 0 };
	struct error err = { 0 };
	int argc = 1;

	while (rest && argc + 1 < (int)LENGTH(argv))
		argv[argc++] = strsep(&rest, "\n");
	/* It would read any file of this host. */
	for (int i = 1; i < argc; i++)
		if (text_matches(argv[i], "--conf*", '|'))
			argv[i] = "-v";

	int status = config_parse(cfg, &fuzzed_program, argc, argv, &err);

	status = status ? status : ranking_read(&(struct ranking){ 0 }, cfg->ranks, &err);
	status = status ? status : grid_parse(&grid, cfg, &err);
	status = status ? status : grid_apply(&grid, cfg, grid.points - 1, &err);
	check_outcome(status, &err);
	if (!status)
		json_decref(config_record(cfg));
	grid_free(&grid);
	config_free(cfg);
	free(cfg);
	free(text);
	return 0;
}
