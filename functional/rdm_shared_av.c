#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "conform/test.h"
#include "control/child.h"
#include "shared/ports.h"

#define SIZE 200
#define ENTRIES 8

/* What each side's first process, which owns the vector, tells the second, which reads it. */
struct note {
	void *map_address;
	fi_addr_t address;
	struct name name;
};

/* One of the two. The reader is a copy of the trial, so its failures are the case's. */
struct process {
	struct trial *trial;
	struct fi_av_attr attr;
	int fd;
	pid_t reader; /* 0 in the reader */
};

static struct fi_av_attr named(struct trial *t, uint64_t flags)
{
	char *name = trial_alloc(TEXT_MAX);

	/* Both sides may be on one host, and so may other runs. */
	if (t->cfg->av_name[0])
		snprintf(name, TEXT_MAX, "%.200s-%s", t->cfg->av_name,
			 t->is_client ? "client" : "server");
	else
		snprintf(name, TEXT_MAX, "fabmark-av-%d", getpid());
	trial_note_file(t, name);
	return (struct fi_av_attr){ t->info->domain_attr->av_type, .count = ENTRIES, .name = name,
				    .flags = flags };
}

static void tell(const struct process *p, const struct note *note)
{
	if (send(p->fd, note, sizeof(*note), MSG_NOSIGNAL) < 0)
		trial_fail(p->trial, "cannot reach the other process: %s", strerror(errno));
}

static void hear(const struct process *p, struct note *note)
{
	struct trial *t = p->trial;
	ssize_t size;

	while ((size = recv(p->fd, note, sizeof(*note), MSG_DONTWAIT)) < 0 && errno == EAGAIN)
		trial_poll(t);
	if (size == sizeof(*note))
		return;
	if (p->reader)
		trial_try(t, child_await(p->reader, "the process that reads the vector", &t->err));
	_exit(STATUS_FAILED);
}

static _Noreturn void be_reader(struct process *p)
{
	struct trial *t = p->trial;
	struct name found = { .size = NAME_MAX_BYTES };
	struct fid_av *av;
	struct note note;

	hear(p, &note);
	p->attr.flags = FI_READ;
	p->attr.map_addr = note.map_address;
	OPEN(t, av, fi_av_open(trial_domain(t), &p->attr, &av, NULL));

	struct port *port =
		port_create(t, &(struct port_plan){ .info = info_for_another(t), .av = av });

	tell(p, &note);
	hear(p, &note);
	CALL(t, fi_av_lookup(av, note.address, found.bytes, &found.size));
	expect_bytes(t, "the address that the other process inserted", note.name.bytes, found.bytes,
		     note.name.size);
	port->peer = note.address;
	/* A child cannot use its parent's device. */
	await_done(post_send(block_planned(port, SIZE, &(struct block_plan){ .on_host = true }),
			     SIZE, t->is_client));
	tell(p, &note);
	hear(p, &note);
	ops_audit(t);
	trial_close_all(t);
	_exit(0);
}

static void be_owner(struct process *p, bool inserts_late)
{
	struct trial *t = p->trial;
	struct fid_av *av;

	OPEN(t, av, fi_av_open(trial_domain(t), &p->attr, &av, NULL));

	struct port *port = port_create(t, &(struct port_plan){ .av = av });
	struct op *receive = post_recv(block_new(port, SIZE));
	struct note note = { p->attr.map_addr, .name = trial_trade_names(t, &port->ep->fid) };

	/* Its own address goes first, so that the peer's is not the one that any vector starts at.
	 */
	struct name own;

	trial_try(t, name_of(&port->ep->fid, &own, &t->err));
	av_insert(t, av, &own);
	if (!inserts_late)
		note.address = av_insert(t, av, &note.name);
	tell(p, &note);
	hear(p, &note);
	if (inserts_late)
		note.address = av_insert(t, av, &note.name);
	tell(p, &note);
	hear(p, &note);
	await_message(receive, SIZE, !t->is_client);

	/* The owner's use of the vector outlasts the reader's. */
	trial_barrier(t, "both readers are done");
	tell(p, &note);
	trial_try(t, child_await(p->reader, "the process that reads the vector", &t->err));
	port->peer = note.address;
	pass_message(port, true, SIZE, 2);
}

/* The fork comes before any object is open, so the two share the vector by its name alone. */
static void across_processes(struct trial *t)
{
	struct process p = { t, named(t, 0) };
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds))
		trial_try(t, fail_errno(&t->err, errno, "cannot open a socket pair"));
	trial_try(t, child_fork(&p.reader, &t->err));
	p.fd = fds[!p.reader];
	close(fds[!!p.reader]);
	if (p.reader)
		be_owner(&p, t->variant);
	else
		be_reader(&p);
}

static void expect_refusal(struct trial *t, struct fi_av_attr *attr, const char *what)
{
	struct fid_av *av;

	if (RESULT(t, fi_av_open(trial_domain(t), attr, &av, NULL)) >= 0)
		trial_fail(t, "fi_av_open with FI_READ and %s: expected an error, found success",
			   what);
}

static void nothing_to_read(struct trial *t)
{
	struct fi_av_attr attr = named(t, FI_READ);

	expect_refusal(t, &attr, "a name that nothing has");
	attr.name = NULL;
	expect_refusal(t, &attr, "no name");
}

static const struct test_case cases[] = {
	{ "inserted-before", across_processes, "fi_av(3)",
	  "an address that one process inserted serves another that opens the vector by name" },
	{ "inserted-after", across_processes, "fi_av(3)",
	  "an address also serves a process that had the vector open before it was inserted",
	  .variant = true },
	{ "read-only", nothing_to_read, "fi_av(3)",
	  "a vector that is opened with FI_READ must have a name, and must exist" },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_shared_av",
	.summary = "An address vector that processes share",
	.description = "On each side, one process sends to an address that another inserted.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG | FI_SHARED_AV,
	SETTINGS({ "endpoint", "rdm" },
		 { "av-name", NULL, "the vector's name, to which -client or -server is added" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
