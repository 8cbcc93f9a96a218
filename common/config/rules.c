/* What options mean together. */
#include "config/config.h"

/* An option that could not act is refused, since ignoring it would mislabel the result. */
static const char *contradiction(const struct config *cfg)
{
	bool injects = cfg->inject != UNSET && cfg->inject > 0;

	if (cfg->local && cfg->host[0])
		return "--local starts its own server, so it takes no host";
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
	if (cfg->device == UNSET && config_given(cfg, &cfg->device_index))
		return "-i picks a device, so it needs -D";
	if (cfg->device == UNSET && cfg->dmabuf)
		return "-R registers device memory, so it needs -D";
	return NULL;
}

int config_check(const struct config *cfg, struct error *err)
{
	const char *problem = contradiction(cfg);

	return problem ? fail(err, STATUS_FAILED, "%s", problem) : 0;
}

int config_complete(struct config *cfg, struct error *err)
{
	TRY(config_check(cfg, err));
	if (cfg->direction == UNSET)
		cfg->direction =
			cfg->op == OP_WRITE || cfg->op == OP_READ ? DIRECTION_BI : DIRECTION_UNI;
	if (cfg->slots == UNSET)
		cfg->slots = cfg->window;
	return 0;
}
