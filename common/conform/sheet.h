/* What a conformance program prints, and the score that its exit status follows from. */
#pragma once

#include "conform/known.h"
#include "conform/test.h"

struct sheet {
	const struct config *cfg;
	bool is_silent; /* the server of --local */
	unsigned passed, skipped, known, failed;
	unsigned omitted, mismatched; /* among the skipped, and the failed */
	struct error first_skip, first_failure;
};

void sheet_list(const struct test *test, const struct test_case *c, const struct config *cfg);

int sheet_record(struct sheet *sheet, const struct test_case *c, const struct verdict *verdict,
		 const struct known_failure *known, double seconds, struct error *err);

/* Makes the score the run's result in `err`, unless the run itself has failed. */
void sheet_score(const struct sheet *sheet, struct error *err);

void sheet_end(const struct sheet *sheet, struct error *err);
