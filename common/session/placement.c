#include "session/placement.h"

int placement_pin(const struct config *cfg, struct error *err)
{
	cpu_set_t granted;

	if (!CPU_COUNT(&cfg->pin.cores))
		return 0;
	/* The kernel silently drops cores that are missing or forbidden. */
	if (sched_setaffinity(0, sizeof(granted), &cfg->pin.cores) ||
	    sched_getaffinity(0, sizeof(granted), &granted))
		CPU_ZERO(&granted);
	for (int core = 0; core < CPU_SETSIZE; core++)
		if (CPU_ISSET(core, &cfg->pin.cores) && !CPU_ISSET(core, &granted))
			return fail(
				err, STATUS_FAILED,
				"--pin-core: core %d does not exist or is not open to this process",
				core);
	return 0;
}

void placement_step_aside(void)
{
	cpu_set_t allowed, others;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	others = allowed;
	CPU_CLR(sched_getcpu(), &others);
	if (!sched_setaffinity(0, sizeof(others), &others))
		sched_setaffinity(0, sizeof(allowed), &allowed);
}

json_t *placement_cores(void)
{
	json_t *cores = json_array();
	cpu_set_t allowed;

	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int core = 0; core < CPU_SETSIZE; core++)
		if (CPU_ISSET(core, &allowed))
			json_array_append_new(cores, json_integer(core));
	return cores;
}
