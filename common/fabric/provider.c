#include "fabric/provider.h"

#include <string.h>

const char *proof_name(enum proof proof)
{
	static const char *const names[] = { "ordered-send",      "shm-queue",  "fence",
					     "delivery-complete", "cq-data",    "pattern",
					     "receipt",           "completion", "last-byte" };

	return names[proof];
}

bool provider_uses_ip(const struct fi_info *info)
{
	return info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
	       info->addr_format == FI_SOCKADDR_IN6;
}

bool provider_is_shm(const struct fi_info *info)
{
	return !strcmp(info->fabric_attr->prov_name, "shm");
}

bool provider_demands(const struct fi_info *info, uint64_t mode)
{
	return (info->mode | info->tx_attr->mode | info->rx_attr->mode) & mode;
}

size_t provider_prefix(const struct fi_info *info, uint64_t direction)
{
	uint64_t tx = info->tx_attr->mode & FI_MSG_PREFIX, rx = info->rx_attr->mode & FI_MSG_PREFIX;

	/* verbs wants it on receives only, and says so by marking that side alone. */
	if (tx || rx ? (direction == FI_SEND ? tx : rx) : info->mode & FI_MSG_PREFIX)
		return info->ep_attr->msg_prefix_size;
	return 0;
}

bool provider_upgrade(struct needs *needs, const struct needs *more, struct fi_info **info)
{
	struct fi_info *better = needs_match(more);
	bool taken =
		better && !strcmp(better->fabric_attr->prov_name, (*info)->fabric_attr->prov_name);

	fi_freeinfo(taken ? *info : better);
	if (taken) {
		*info = better;
		*needs = *more;
	}
	return taken;
}

static int refuse_unbuilt_options(const struct config *cfg, struct error *err)
{
	if (cfg->control_progress == PROGRESS_UNIFIED && fi_version() < FI_VERSION(1, 21))
		return fail(err, STATUS_UNSUPPORTED,
			    "--control-progress unified needs libfabric 1.21 or later");
	if (cfg->max_msg_size != UNSET && api_version() < FI_VERSION(1, 22))
		return fail(err, STATUS_UNSUPPORTED,
			    "--max-msg-size needs a build on libfabric 1.22 or later");
	if (cfg->dmabuf && api_version() < FI_VERSION(1, 20))
		return fail(err, STATUS_UNSUPPORTED, "-R needs a build on libfabric 1.20 or later");
	return 0;
}

uint64_t signal_level(const struct config *cfg)
{
	static const uint64_t levels[] = { FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE,
					   FI_COMMIT_COMPLETE };

	return cfg->sync_level == UNSET ? 0 : levels[cfg->sync_level];
}

/* Asked apart, since a level in the hints would become the default of the data too. */
static int check_signal_level(struct needs needs, struct error *err)
{
	needs.level = signal_level(needs.cfg);
	if (!needs.level)
		return 0;

	struct fi_info *info = needs_match(&needs);

	fi_freeinfo(info);
	return info ? 0 : needs_explain(&needs, err);
}

/*
 * Each domain is used by one thread, and saying so spares a lock on every poll. It implies manual
 * progress, so a provider that makes its own is left to it; tcp only says that it does.
 */
static void prefer_unified_progress(struct needs *needs, struct fi_info **info)
{
	const struct config *cfg = needs->cfg;
	struct needs unified = *needs;
	bool is_manual = (*info)->domain_attr->data_progress == FI_PROGRESS_MANUAL ||
			 !strcmp((*info)->fabric_attr->prov_name, "tcp");

	unified.unified_progress = true;
	if (is_manual && fi_version() >= FI_VERSION(2, 0) && cfg->data_progress == UNSET &&
	    cfg->control_progress == UNSET && cfg->threading != THREADING_SAFE &&
	    (cfg->program->options & OPTS_BENCH))
		provider_upgrade(needs, &unified, info);
}

int provider_match(struct needs *needs, struct fi_info **info, struct error *err)
{
	TRY(refuse_unbuilt_options(needs->cfg, err));
	/*
	 * Naming the largest size steers efa away from its fabric for small messages. If nothing
	 * takes that size, the sweep finds the limit and says what it leaves out.
	 */
	*info = needs_match(needs);
	if (!*info) {
		needs->largest = 0;
		*info = needs_match(needs);
	}
	if (!*info)
		return needs_explain(needs, err);

	struct needs near = *needs;

	/* With only loopback up, tcp answers FI_REMOTE_COMM with an entry that has no address. */
	near.remote_peer = false;
	if (needs->remote_peer && !provider_uses_ip(*info) && !(*info)->src_addr)
		provider_upgrade(needs, &near, info);
	return 0;
}

int provider_bind(struct needs *needs, const struct home *home, struct fi_info **info,
		  struct error *err)
{
	struct needs bound = *needs;

	bound.source = home->address;
	/* tcp offers no FI_REMOTE_COMM on loopback, where peers that share no memory can be too. */
	bound.remote_peer &= !address_is_loopback(&home->address);
	if (provider_uses_ip(*info) && !provider_upgrade(needs, &bound, info) && home->required)
		return needs_explain(&bound, err);
	if (!provider_uses_ip(*info) && address_port(&home->address))
		return fail(err, STATUS_UNSUPPORTED,
			    "-B and -P go to the provider with -E, but %s has no ports",
			    (*info)->fabric_attr->prov_name);
	if (needs->cfg->prefix && !provider_demands(*info, FI_MSG_PREFIX))
		return fail(err, STATUS_UNSUPPORTED, "-k: provider %s does not use FI_MSG_PREFIX",
			    (*info)->fabric_attr->prov_name);
	prefer_unified_progress(needs, info);
	return check_signal_level(*needs, err);
}

enum proof provider_prove_writes(const struct needs *needs, bool keep_completion, bool are_plain,
				 struct fi_info **info)
{
	struct needs same = *needs;

	if (needs->level == FI_DELIVERY_COMPLETE)
		return PROOF_DELIVERY;
	if ((*info)->tx_attr->msg_order & (*info)->rx_attr->msg_order & FI_ORDER_SAW)
		return PROOF_ORDER;
	/*
	 * Asking shm for ordering or delivery turns its fast path off. It needs neither: a write
	 * that has completed was either copied already or stands in the queue that sends use.
	 */
	if (provider_is_shm(*info))
		return PROOF_SHM_QUEUE;

	struct needs fence = same, delivery = same, cq_data = same;

	fence.caps |= FI_FENCE;
	delivery.level = FI_DELIVERY_COMPLETE;
	cq_data.cq_data = true;
	if (provider_upgrade(&same, &fence, info))
		return PROOF_FENCE;
	if (keep_completion)
		return PROOF_PATTERN;
	if (provider_upgrade(&same, &delivery, info))
		return PROOF_DELIVERY;
	/* Atomics carry no CQ data, and a batch of blocks is not held to credits. */
	bool has_twin = are_plain && !(needs->cfg->program->options & OPTS_SCATTER);

	return has_twin && provider_upgrade(&same, &cq_data, info) ? PROOF_CQ_DATA : PROOF_PATTERN;
}
