/* A .test file of fi_ubertest. */
#include "fuzz.h"

#include "../../functional/uber/testfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size);
	struct testfile file = { 0 };
	struct error err = { 0 };

	check_outcome(testfile_parse(&file, "input", text, &err), &err);
	free(file.blocks);
	free(text);
	return 0;
}
