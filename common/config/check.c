/* What options mean together. */
#include "config/options.h"

#include <inttypes.h>

/* An option that could not act is refused, since ignoring it would mislabel the result. */
static const char *contradiction(const struct config *cfg, bool complete)
{
	bool injects = cfg->inject != UNSET && cfg->inject > 0;

	if (cfg->local && cfg->host[0] && (cfg->program->options & OPTS_PAIR))
		return "--local starts its own server, so it takes no host";
	if (cfg->interactive && cfg->sweep[0])
		return "--sweep and --interactive both set variables; give one";
	if (cfg->interactive && cfg->persistent)
		return "--interactive has one input, so it does not go with --persistent";
	if (cfg->provider[0] && cfg->ranks[0])
		return "--rank orders the automatic choice, so it does not go with a named -p";
	if (cfg->local && (cfg->interfaces[0] || cfg->excluded_interfaces[0]))
		return "--local uses loopback only, so it takes no --iface or --exclude-iface";
	if (cfg->persistent && config_is_client(cfg))
		return "--persistent is for a server, so it takes neither a host nor --local";
	if (cfg->control_progress == PROGRESS_UNIFIED && cfg->data_progress == PROGRESS_AUTO)
		return "--control-progress unified implies manual progress, not --data-progress "
		       "auto";
	if (complete && cfg->alternate && cfg->threads < 2)
		return "-g needs two threads or more (-n)";
	if (complete && cfg->use_more && cfg->window == 1)
		return "--use-fi-more needs a window above 1 (-W)";
	if (cfg->alternate && cfg->direction == DIRECTION_BI)
		return "-g gives each thread one direction, so it does not go with --direction bi";
	if (injects && (cfg->op == OP_FETCH || cfg->op == OP_COMPARE))
		return "-j does not apply to atomics that fetch: they are never injected";
	if (cfg->local && cfg->oob_address[0])
		return "--local meets on loopback, so it takes no -O";
	if (!cfg->host[0] && cfg->port != UNSET && cfg->peer_port != UNSET &&
	    cfg->port != cfg->peer_port)
		return "-B and -P differ, but a server has one port and does not choose its "
		       "client's";
	if (cfg->machine_readable && cfg->format != FORMAT_YAML)
		return "-m means --format yaml, so it cannot go with another format";
	if (cfg->samples != UNSET && cfg->duration_ns != UNSET)
		return "--samples and --duration both say when to stop; give one";
	if (injects && cfg->op == OP_READ)
		return "-j does not apply to -o read: reads are never injected";
	if (injects && cfg->delivery_complete)
		return "-j does not go with -U: an injected transfer has no completion to wait for";
	if (injects && cfg->use_more)
		return "-j does not go with --use-fi-more: the inject calls take no flags";
	if (cfg->av_name[0] && cfg->endpoint == ENDPOINT_MSG)
		return "-a does not apply to -e msg: connected endpoints have no address vector";
	if (cfg->av_name[0] && cfg->threads > 1)
		return "-a names one address vector, but each thread (-n) needs its own";
	if (cfg->device == UNSET && config_given(cfg, &cfg->device_indexes))
		return "-i picks a device, so it needs -D";
	if (cfg->device == UNSET && cfg->dmabuf)
		return "-R registers device memory, so it needs -D";
	if (cfg->device == UNSET && cfg->stage)
		return "--stage moves device memory, so it needs -D";
	if (cfg->device_indexes.count > 1 && !(cfg->program->options & OPTS_SCATTER))
		return "-i names several devices, but this program has one region to put on one";
	if (cfg->stage && cfg->dmabuf)
		return "-R does not go with --stage, which registers only host memory";
	if (cfg->stage && op_is_atomic(cfg->op))
		return "--stage does not apply to atomics: on a copy they would not be atomic";
	if (cfg->stage && (cfg->op == OP_FRESH || cfg->op == OP_CACHED))
		return "--stage registers only host memory; leave out -D to measure that";
	if (injects && cfg->device != UNSET && !cfg->stage)
		return "-j does not go with -D, unless staged: device memory is never injected";
	if (injects && (cfg->op == OP_FRESH || cfg->op == OP_CACHED))
		return "-j does not apply to registration: no transfer is timed";
	if (cfg->poll_rest_ns != UNSET && (cfg->wait == WAIT_SREAD || cfg->wait == WAIT_FD))
		return "--poll-rest does not go with -c sread or fd, which sleep instead of "
		       "polling";
	if (complete && cfg->completion == COMPLETION_COUNTER && cfg->op != OP_WRITEDATA &&
	    config_given(cfg, &cfg->cq_batch))
		return "--cq-batch does not go with -t counter, which reads no entries";
	if (injects && cfg->merge)
		return "-j does not go with --merge: the inject calls take one block";
	if (cfg->use_more && !cfg->merge && (cfg->program->options & OPTS_SCATTER) && complete)
		return "--use-fi-more needs --merge here: single blocks are not posted in bursts";
	return NULL;
}

static int check_elements(const struct config *cfg, bool complete, struct error *err)
{
	/* The peer may still name a narrower type. */
	uint64_t element = datatype_size(
		complete || config_given(cfg, &cfg->datatype) ? cfg->datatype : DATATYPE_INT32);

	for (uint64_t i = 0; !cfg->sizes.is_preset && i < cfg->sizes.count; i++)
		if (!cfg->sizes.bytes[i] || cfg->sizes.bytes[i] % element)
			return fail(err, STATUS_FAILED,
				    "-S %" PRIu64 ": not a whole number of %s elements, of %" PRIu64
				    " bytes each",
				    cfg->sizes.bytes[i], config_word(cfg, &cfg->datatype),
				    datatype_size(cfg->datatype));
	return 0;
}

int config_check(const struct config *cfg, bool complete, struct error *err)
{
	const char *problem = contradiction(cfg, complete);

	if (problem)
		return fail(err, STATUS_FAILED, "%s", problem);
	return op_is_atomic(cfg->op) ? check_elements(cfg, complete, err) : 0;
}

static void fit_preset_to_elements(struct config *cfg)
{
	struct size_list *sizes = &cfg->sizes;
	uint64_t element = datatype_size(cfg->datatype), kept = 0;

	if (!config_given(cfg, sizes))
		sizes->bytes[0] = element;
	for (uint64_t i = 0; i < sizes->count; i++)
		if (sizes->bytes[i] % element == 0)
			sizes->bytes[kept++] = sizes->bytes[i];
	sizes->count = kept;
}

int config_complete(struct config *cfg, struct error *err)
{
	bool streams = cfg->program->options & OPTS_WINDOW;

	TRY(config_check(cfg, true, err));
	if (!option_named(cfg, "window"))
		cfg->window = 1;
	if (cfg->direction == UNSET)
		cfg->direction = streams && (cfg->op == OP_WRITE || cfg->op == OP_READ)
					 ? DIRECTION_BI
					 : DIRECTION_UNI;
	if (cfg->slots == UNSET)
		cfg->slots = cfg->program->options & OPTS_SCATTER ? cfg->blocks : cfg->window;
	if (op_is_atomic(cfg->op))
		fit_preset_to_elements(cfg);
	return 0;
}
