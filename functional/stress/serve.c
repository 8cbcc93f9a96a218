/* One endpoint of the server. It never waits for one client, since that one may be dead. */
#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "crew.h"

#define LETTERBOXES 32

/* Polls with no news, by which the provider has seen all that the clients left behind. */
#define SETTLING_POLLS 64

struct guest {
	uint32_t id, turn; /* the number of the request that is next to start */
	fi_addr_t address;
	unsigned jobs;
	struct guest *next;
};

enum stage {
	STAGE_PAYLOAD,
	STAGE_RECEIPT,
	STAGE_OVER
};

struct job {
	struct request request;
	struct guest *guest;
	enum stage stage;
	struct parcel *parcel;
	uint64_t key;
	bool is_mapped, is_cancelled;
	struct job *next;
};

struct server {
	struct hand *hand;
	struct trial *t;
	struct desk *desk;
	struct parcel *boxes[LETTERBOXES];
	struct guest *guests;
	struct job *jobs;
	uint32_t released, retired; /* rounds */
	uint64_t steps_seen, quiet_polls;
	const char *rest; /* the step that it is at, if that is not a job's */
};

static void job_step(struct server *s, const struct job *job, const char *what)
{
	static const char *const names[SERVICE_COUNT] = { "send",           "inject", "tagged send",
							  "tagged receive", "read",   "write",
							  "hello",          "goodbye" };
	const struct request *request = &job->request;

	trial_step(s->t, "%s the %s of %" PRIu64 " bytes, for request %u of round %u", what,
		   names[request->service], request->size, request->number,
		   GUEST_ROUND(request->guest));
	s->rest = NULL;
}

static void rest(struct server *s, const char *step)
{
	if (s->rest != step)
		trial_step(s->t, "%s", step);
	s->rest = step;
}

static struct guest *guest_of(struct server *s, const struct request *request)
{
	struct guest *guest = s->guests;
	struct name name = { request->attached };

	while (guest && guest->id != request->guest)
		guest = guest->next;
	if (guest)
		return guest;
	if (request->service != SERVICE_HELLO)
		trial_fail(s->t, "expected a hello first, found request %u", request->number);
	memcpy(name.bytes, request->attachment, name.size);
	guest = trial_alloc(sizeof(*guest));
	*guest = (struct guest){ request->guest, 0, av_insert(s->t, s->desk->port->av, &name),
				 .next = s->guests };
	return s->guests = guest;
}

static void accept_request(struct server *s, const struct parcel *box)
{
	struct request request;
	struct job **end = &s->jobs;

	memcpy(&request, box->data, sizeof(request));
	rest(s, "reading a request");
	if (request.attached > ATTACHMENT_MAX || request.check != request_check(&request) ||
	    request.service >= SERVICE_COUNT || request.size > SCRIPT_BYTES_MAX)
		trial_mismatch(s->t, "expected the bytes that a client sent, found others");
	expect_number(s->t, "the length of the request",
		      box->recv_prefix + REQUEST_HEAD + request.attached, box->entry.len);
	if (GUEST_ROUND(request.guest) <= s->retired)
		return;

	struct guest *guest = guest_of(s, &request);

	if (request.number < guest->turn)
		trial_fail(s->t, "request %u: expected it once, found it twice", request.number);
	while (*end)
		end = &(*end)->next;
	*end = trial_alloc(sizeof(**end));
	**end = (struct job){ request, guest,
			      request.service < SERVICE_HELLO ? STAGE_PAYLOAD : STAGE_RECEIPT };
	guest->jobs++;
	s->hand->holds += request.is_held;
}

/* An error is passed over: it may be a dead client's, and a live one will miss its answer. */
static void tend_box(struct server *s, struct parcel *box)
{
	if (box->is_done && !box->entry.err)
		accept_request(s, box);
	if (box->is_posted && !box->is_done)
		return;

	ssize_t code = fi_recv(s->desk->port->ep, RECV_ARGS(box, box->size), FI_ADDR_UNSPEC, box);

	if (code != -FI_EAGAIN)
		expect_code(s->t, "fi_recv", 0, code);
	box->is_posted = !code;
	box->is_done = false;
}

static void pack(struct server *s, struct job *job)
{
	struct request *request = &job->request;
	bool is_receipt = job->stage == STAGE_RECEIPT;

	job_step(s, job, is_receipt ? "acknowledging" : "posting");
	job->parcel = parcel_new(s->desk, is_receipt ? RECEIPT_SIZE : request->size, 0, 0);
	if (is_receipt || (request->service != SERVICE_SEND && request->service != SERVICE_READ))
		parcel_fill(job->parcel, request);
	if (is_receipt || !service_is_rma(request->service))
		return;
	job->key = request->key;
	job->is_mapped = request->attached;
	if (job->is_mapped)
		expect_code(s->t, "fi_mr_map_raw", 0,
			    fi_mr_map_raw(s->t->domain, request->raw_base, request->attachment,
					  request->attached, &job->key, 0));
}

static ssize_t post(struct server *s, struct job *job)
{
	struct fid_ep *ep = s->desk->port->ep;
	struct parcel *p = job->parcel;
	fi_addr_t to = job->guest->address;
	uint64_t tag = request_tag(&job->request), address = job->request.address;
	enum service service = job->stage == STAGE_RECEIPT ? SERVICE_TAG : job->request.service;

	if (service == SERVICE_INJECT && p->size <= s->t->info->tx_attr->inject_size) {
		ssize_t code =
			fi_inject(ep, p->data - p->send_prefix, p->size + p->send_prefix, to);

		p->is_done = !code;
		return code;
	}
	switch (service) {
	case SERVICE_TAG:
		return fi_tsend(ep, SEND_ARGS(p, p->size), to, tag, p);
	case SERVICE_SEND:
		return fi_trecv(ep, RECV_ARGS(p, p->size), FI_ADDR_UNSPEC, tag, 0, p);
	case SERVICE_READ:
		return fi_read(ep, p->data, p->size, p->desc, to, address, job->key, p);
	case SERVICE_WRITE:
		return fi_write(ep, p->data, p->size, p->desc, to, address, job->key, p);
	default:
		return fi_send(ep, SEND_ARGS(p, p->size), to, p);
	}
}

/* Only a client that will not wait for it may make a transfer fail. */
static void give_up(struct server *s, struct job *job, ssize_t code)
{
	job->stage = STAGE_OVER;
	if (!job->request.is_doomed && job->request.service != SERVICE_GOODBYE)
		trial_fail(s->t, "for a well-behaved client: expected success, found %s",
			   code_text(code).text);
}

static bool may_start(const struct server *s, const struct job *job)
{
	const struct request *request = &job->request;

	/* In turn, as untagged messages match by their order; a goodbye after all else is over. */
	return request->number <= job->guest->turn &&
	       (!request->is_held || GUEST_ROUND(request->guest) <= s->released) &&
	       (request->service != SERVICE_GOODBYE || job->guest->jobs == 1);
}

static void start(struct server *s, struct job *job)
{
	if (!job->parcel)
		pack(s, job);

	ssize_t code = post(s, job);

	if (code == -FI_EAGAIN)
		return;
	job->guest->turn += job->request.number == job->guest->turn;
	job->parcel->is_posted = !code;
	if (code)
		give_up(s, job, code);
}

/* What a provider calls a success must have the right data, even from a client that died. */
static void complete(struct server *s, struct job *job)
{
	enum service service = job->request.service;
	bool is_payload = job->stage == STAGE_PAYLOAD;

	job_step(s, job, "checking");
	if (job->parcel->entry.err) {
		give_up(s, job, -abs(job->parcel->entry.err));
		return;
	}
	if (is_payload && service == SERVICE_SEND)
		parcel_expect_message(s->desk, job->parcel, &job->request, true);
	else
		parcel_expect(s->desk, job->parcel, &job->request);
	parcel_free(s->desk, job->parcel);
	job->parcel = NULL;
	job->stage = is_payload && service > SERVICE_TAG ? STAGE_RECEIPT : STAGE_OVER;
}

static void advance(struct server *s, struct job *job)
{
	bool is_gone = GUEST_ROUND(job->request.guest) <= s->retired;
	/* A message that nothing receives would stay in the provider, and use its sender's address.
	 */
	bool receives = job->stage == STAGE_PAYLOAD && job->request.service == SERVICE_SEND;

	if (job->parcel && job->parcel->is_done) {
		complete(s, job);
	} else if (!job->parcel || !job->parcel->is_posted) {
		if (is_gone && !receives)
			job->stage = STAGE_OVER;
		else if (is_gone || may_start(s, job))
			start(s, job);
	} else if (is_gone && receives && !job->is_cancelled) {
		job_step(s, job, "cancelling");
		fi_cancel(&s->desk->port->ep->fid, job->parcel);
		job->is_cancelled = true;
	}
}

static void drop_job(struct server *s, struct job **at)
{
	struct job *job = *at;

	if (job->is_mapped)
		expect_code(s->t, "fi_mr_unmap_key", 0, fi_mr_unmap_key(s->t->domain, job->key));
	job->guest->jobs--;
	*at = job->next;
	free(job);
}

static void tend_jobs(struct server *s)
{
	for (struct job **at = &s->jobs; *at;) {
		advance(s, *at);
		if ((*at)->stage == STAGE_OVER) {
			parcel_free(s->desk, (*at)->parcel);
			drop_job(s, at);
		} else {
			at = &(*at)->next;
		}
	}
}

static void take_orders_when_quiet(struct server *s)
{
	uint32_t release = s->hand->crew->release, retire = s->hand->crew->retire;

	if ((release == s->released && retire == s->retired) ||
	    s->steps_seen != s->t->slate->steps) {
		s->quiet_polls = 0;
	} else if (++s->quiet_polls >= SETTLING_POLLS) {
		s->released = release;
		s->retired = retire;
		s->quiet_polls = 0;
	}
	s->steps_seen = s->t->slate->steps;
}

/* fi_av(3) leaves it undefined to remove an address that an operation still uses. */
static void forget_guests(struct server *s)
{
	for (struct guest **at = &s->guests; *at;) {
		struct guest *guest = *at;

		if (guest->jobs || GUEST_ROUND(guest->id) > s->retired) {
			at = &guest->next;
			continue;
		}
		s->rest = NULL;
		CALL(s->t, fi_av_remove(s->desk->port->av, &guest->address, 1, 0));
		*at = guest->next;
		free(guest);
	}
}

/* Whether a client that has had all its responses waits only for the server's completions. */
static bool is_owed(const struct server *s)
{
	for (const struct job *job = s->jobs; job; job = job->next)
		if (job->request.service == SERVICE_GOODBYE && job->guest->jobs > 1)
			return true;
	return false;
}

static void measure_use(uint64_t use[USE_COUNT])
{
	struct mallinfo2 heap = mallinfo2();
	DIR *files = must(opendir("/proc/self/fd"));
	FILE *maps = must(fopen("/proc/self/maps", "re"));
	char line[512];

	use[USE_HEAP] = heap.uordblks + heap.hblkhd;
	for (use[USE_FILES] = 0; readdir(files);)
		use[USE_FILES]++;
	for (use[USE_MAPPINGS] = 0; fgets(line, sizeof(line), maps);)
		use[USE_MAPPINGS] += strstr(line, " rw-s ") != NULL;
	closedir(files);
	fclose(maps);
}

static void audit(struct server *s, uint32_t round)
{
	if (s->jobs) {
		rest(s, "waiting for the transfers of clients that are gone to end");
		return;
	}
	for (int i = 0; i < SETTLING_POLLS; i++)
		desk_poll(s->desk);
	measure_use(s->hand->use);
	s->hand->has_audited = round;
}

void stress_serve(struct hand *hand)
{
	struct server s = { hand, &hand->trial, &hand->desk };
	const struct crew *crew = hand->crew;

	for (size_t i = 0; i < LETTERBOXES; i++)
		s.boxes[i] = parcel_new(s.desk, sizeof(struct request), 0, 0);
	while (!crew->must_stop) {
		take_orders_when_quiet(&s);
		for (size_t i = 0; i < LETTERBOXES; i++)
			tend_box(&s, s.boxes[i]);
		tend_jobs(&s);
		forget_guests(&s);
		hand->has_released = s.released;
		hand->has_retired = s.retired;
		hand->is_owed = is_owed(&s);
		if (crew->audit != hand->has_audited)
			audit(&s, crew->audit);
		else
			rest(&s, hand->is_owed
					 ? "waiting for a completion, though its client has had all"
					 : "reading its queue");
		desk_poll(s.desk);
	}
	desk_close(s.desk);
	while (s.jobs)
		drop_job(&s, &s.jobs);
	if (crew->closes_domain)
		trial_close_all(s.t);
}
