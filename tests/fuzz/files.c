/* The same text as a config file, a rules file and a file of known failures. */
#include "fuzz.h"

#include "config/rules.h"
#include "conform/known.h"

static void read_config(struct config *cfg, struct file *file)
{
	struct error err = { 0 };

	check_outcome(config_parse(cfg, &fuzzed_program, 3,
				   (char *[]){ "", "--config", file->path, NULL }, &err),
		      &err);
	config_free(cfg);
}

static void read_rules(struct config *cfg, struct file *file)
{
	struct rules rules = { 0 };
	struct error err = { 0 };

	config_parse(cfg, &fuzzed_program, 4, (char *[]){ "", "-U", "--rules", file->path, NULL },
		     &err);

	int status = rules_load(&rules, cfg, &err);
	json_t *settings = rules_match(&rules, cfg, &(struct occasion){ "tcp", "tcp", 4096 });

	check_outcome(status ? status : rules_apply(cfg, settings, &err), &err);
	json_decref(settings);
	rules_free(&rules);
	config_free(cfg);
}

static void read_known(struct config *cfg, const struct file *file)
{
	struct verdict verdict = { OUTCOME_FAIL, { 1, "found" }, "", "tcp", 0x20006 };
	struct known_list known = { 0 };
	struct error err = { 0 };

	config_init(cfg, &fuzzed_program);
	memcpy(cfg->known_failures, file->path, sizeof(file->path));
	check_outcome(known_load(&known, cfg, &err), &err);
	known_find(&known, cfg, "case", &verdict);
	known_free(&known);
	config_free(cfg);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct config *cfg = must(malloc(sizeof(*cfg)));
	struct file file = file_of(data, size);

	read_config(cfg, &file);
	read_rules(cfg, &file);
	read_known(cfg, &file);
	close(file.fd);
	free(cfg);
	return 0;
}
