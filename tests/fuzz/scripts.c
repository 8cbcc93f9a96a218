/* The same text as a .test file of fi_ubertest and a script of fi_rdm_stress. */
#include "fuzz.h"

#include "../../functional/stress/script.h"
#include "../../functional/uber/testfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size);
	struct testfile file = { 0 };
	struct script script = { 0 };
	struct error err = { 0 };

	check_outcome(testfile_parse(&file, "input", text, &err), &err);
	err = (struct error){ 0 };
	check_outcome(script_read(&script, text, &err), &err);
	free(file.blocks);
	script_free(&script);
	free(text);
	return 0;
}
