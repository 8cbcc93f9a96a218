#include "cluster/start.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "cluster/options.h"
#include "control/child.h"
#include "session/ends.h"
#include "session/host.h"
#include "session/rendezvous.h"

/* Where fabtests listens on little-endian hosts. */
#define DEFAULT_PORT 9248

static int listen_at(struct start *start, const struct address_list *where, struct error *err)
{
	TRY(listener_open(&start->listener, where, start->call.port, err));

	struct address bound = address_of_socket(start->listener.sockets[0]);

	start->call.port = address_port(&bound);
	return 0;
}

/* On -s, or else on loopback. */
static int listen_at_home(struct start *start, const struct config *cfg, struct error *err)
{
	struct home home = { 0 };

	TRY(rendezvous_lone_home(cfg, &home, err));
	start->call.to = (struct address_list){ 1, { home.address } };
	return listen_at(start, &start->call.to, err);
}

static int start_here(struct start *start, const struct config *cfg, struct error *err)
{
	TRY(listen_at_home(start, cfg, err));
	start->children = must(calloc(start->size, sizeof(*start->children)));
	for (unsigned rank = 1; rank < start->size; rank++) {
		TRY(child_fork(&start->children[rank], err));
		if (start->children[rank])
			continue;
		free(start->children);
		start->children = NULL;
		start->rank = rank;
		listener_close(&start->listener);
		break;
	}
	return 0;
}

/* Whoever gets the port is rank 0. */
static int start_by_rendezvous(struct start *start, const struct config *cfg, struct error *err)
{
	struct error why;

	start->is_numbered = false;
	start->call.host = cfg->source;
	start->call.port = start->call.port ? start->call.port : DEFAULT_PORT;
	TRY(address_resolve(cfg->source, config_family(cfg), &start->call.to, err));
	/* Two that start to listen at the same instant can both be refused. */
	for (int attempt = 0; attempt < 2; attempt++) {
		why = (struct error){ 0 };
		usleep((unsigned)(attempt * (getpid() % 64) * 50));
		if (!listen_at(start, &start->call.to, &why))
			return 0;
		listener_close(&start->listener);
	}
	start->rank = RANK_UNKNOWN;
	if (why.status == EADDRINUSE || why.status == EADDRNOTAVAIL)
		return 0;
	return fail(err, why.status, "%s", why.text);
}

static int by_grade(const void *a, const void *b)
{
	return grade_compare(((const struct end *)b)->interface.grade,
			     ((const struct end *)a)->interface.grade);
}

/* Listens everywhere, and offers the best addresses that the options allow. */
static int listen_for_other_hosts(struct start *start, const struct config *cfg, struct error *err)
{
	struct address_list *offer = &start->call.to;
	struct home home = { 0 };
	struct ends ends;

	TRY(rendezvous_lone_home(cfg, &home, err));
	TRY(ends_gather(&ends, cfg, &home, err));
	qsort(ends.items, ends.count, sizeof(*ends.items), by_grade);
	for (const struct end *end = ends.items; end < ends.items + ends.count; end++)
		if (!end->is_excluded && !address_is_loopback(&end->interface.address) &&
		    offer->count < ADDRESSES_MAX)
			offer->items[offer->count++] = end->interface.address;
	if (!offer->count)
		return fail(err, EHOSTUNREACH,
			    "rank 0 has no interface that other hosts could reach");
	return listen_at(start, &(struct address_list){ 0 }, err);
}

static json_t *place(void)
{
	return json_pack("[o,o]", host_identity(), host_network());
}

static json_t *write_note(const struct call *call)
{
	json_t *addresses = json_array();

	for (size_t i = 0; i < call->to.count; i++)
		json_array_append_new(addresses,
				      json_string(address_text(&call->to.items[i]).text));
	return json_pack("{s:o,s:i,s:o}", "addresses", addresses, "port", call->port, "place",
			 place());
}

static bool is_ours(const struct interface_list *ours, const struct address *address)
{
	for (size_t i = 0; i < ours->count; i++)
		if (address_equals(&ours->items[i].address, address))
			return true;
	return false;
}

/* An address that two hosts both have, as of a container bridge, leads neither to the other. */
static int read_note(struct call *call, json_t *note, struct error *err)
{
	struct interface_list ours = { 0 };
	json_t *here = place(), *text;
	bool is_beside = json_equal(here, json_object_get(note, "place"));
	struct address address;
	size_t i;

	json_decref(here);
	if (!is_beside)
		TRY(interfaces_read(&ours, err));
	call->port = (uint16_t)json_integer_value(json_object_get(note, "port"));
	json_array_foreach (json_object_get(note, "addresses"), i, text)
		if (i < ADDRESSES_MAX && json_is_string(text) &&
		    address_parse(json_string_value(text), &address) && !is_ours(&ours, &address))
			call->to.items[call->to.count++] = address;
	free(ours.items);
	return call->to.count
		       ? 0
		       : fail(err, EHOSTUNREACH, "rank 0 has no address that this host lacks");
}

static int start_by_launcher(struct start *start, const struct config *cfg, struct error *err)
{
	struct launcher *launcher = &start->launcher;

	if (!launcher_is_present())
		return fail(err, STATUS_FAILED,
			    "no launcher started this process; use mpirun, prterun or srun "
			    "--mpi=pmix, or give -n N with -s HOST or --local");
	TRY(launcher_open(launcher, err));
	if (start->size && start->size != launcher->size)
		return fail(err, STATUS_FAILED, "-n %u: the launcher started %u ranks", start->size,
			    launcher->size);
	if (launcher->size < 2 || launcher->size > TEAM_MAX)
		return fail(err, STATUS_FAILED,
			    "a job has 2 to %d ranks, but the launcher started %u", TEAM_MAX,
			    launcher->size);
	start->rank = launcher->rank;
	start->size = launcher->size;

	bool stays_home = cfg->source[0] || (launcher->is_one_host && !cfg->interfaces[0]);

	if (!start->rank)
		TRY((stays_home ? listen_at_home : listen_for_other_hosts)(start, cfg, err));

	json_t *note = start->rank ? NULL : write_note(&start->call);

	if (!launcher_pass(launcher, &note, cfg->timeout_ns, err) && start->rank)
		read_note(&start->call, note, err);
	json_decref(note);
	return err->status;
}

int start_ranks(struct start *start, const struct config *cfg, struct error *err)
{
	uint64_t starter = own_number(cfg, OWN_STARTER), size = own_number(cfg, OWN_RANKS);

	*start = (struct start){ .size = size == UNSET ? 0 : (unsigned)size,
				 .is_numbered = true,
				 .call = { "the host of rank 0",
					   .port = cfg->port == UNSET ? 0 : (uint16_t)cfg->port,
					   .timeout_ns = cfg->timeout_ns } };
	if (starter == STARTER_PMI)
		return fail(err, STATUS_UNSUPPORTED,
			    "-u pmi: only PMIx is supported; with Slurm, use srun --mpi=pmix");
	if (cfg->local && starter == STARTER_PMIX)
		return fail(err, STATUS_FAILED,
			    "--local starts its own ranks, so it does not go with -u pmix");
	if (starter == STARTER_PMIX || (starter == UNSET && !cfg->local && !cfg->source[0]))
		return start_by_launcher(start, cfg, err);
	if (!start->size)
		return fail(err, STATUS_FAILED,
			    "without a launcher, -n must give the number of ranks");
	if (!cfg->local && !cfg->source[0])
		return fail(err, STATUS_FAILED, "-u none needs -s HOST or --local");
	return (cfg->local ? start_here : start_by_rendezvous)(start, cfg, err);
}

void start_kill_children(const struct start *start)
{
	for (unsigned rank = 1; start->children && rank < start->size; rank++)
		if (start->children[rank] > 0)
			kill(start->children[rank], SIGKILL);
}

void start_close(struct start *start, const struct config *cfg, struct error *err)
{
	uint64_t deadline =
		now_ns() + (err->status ? 2 * NS_PER_S : 2 * cfg->timeout_ns + NS_PER_S);

	listener_close(&start->listener);
	for (unsigned rank = 1; start->children && rank < start->size; rank++) {
		struct error fate = { 0 };
		char name[16];

		snprintf(name, sizeof(name), "rank %u", rank);
		if (start->children[rank] <= 0 ||
		    !child_reap(start->children[rank], deadline - min_u64(deadline, now_ns()), name,
				&fate))
			continue;
		if (err->status == ECONNRESET && fate.status != ECONNRESET)
			text_join(err->text, sizeof(err->text), "; ", fate.text);
		error_set(err, fate.status, "%s", fate.text);
	}
	free(start->children);
}
