/* A script of fi_rdm_stress. */
#include "fuzz.h"

#include "../../functional/stress/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size);
	struct script script = { 0 };
	struct error err = { 0 };

	check_outcome(script_read(&script, text, &err), &err);
	script_free(&script);
	free(text);
	return 0;
}
