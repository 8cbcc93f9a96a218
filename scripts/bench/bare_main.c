/* The two processes of bare_loop, and how long they measure. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <rdma/fi_errno.h>

#include "bare.h"

#define PATIENCE_SECONDS 20
#define PASSES 2
#define BOUNCES 500
#define BOUNCE_BATCHES 9

void die(const char *what, long error)
{
	fprintf(stderr, "bare_loop: %s: %s\n", what, fi_strerror((int)-error));
	exit(EXIT_FAILURE);
}

double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static void require(bool ok, const char *what)
{
	if (!ok)
		die(what, -errno);
}

static void on_signal(int number)
{
	static const char late[] = "bare_loop: timed out\n";
	static const char lost[] = "bare_loop: the server process failed\n";
	ssize_t written = number == SIGALRM ? write(STDERR_FILENO, late, sizeof(late) - 1)
					    : write(STDERR_FILENO, lost, sizeof(lost) - 1);

	(void)written;
	/* SIGTERM rather than _exit: shm's handler for it removes the files in /dev/shm. */
	raise(SIGTERM);
}

static int by_value(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

/* The client picks the length of each pass; 0 ends the size. */
static double lead_pass(struct peer *p, uint64_t count)
{
	p->board->count = count;
	barrier(p);
	if (count)
		return run_pass(p, count);
	barrier(p);
	return 0;
}

static void follow_passes(struct peer *p)
{
	uint64_t count;

	while (barrier(p), (count = p->board->count))
		run_pass(p, count);
	barrier(p);
}

/*
 * A side that polls an empty shm queue keeps taking the cache lines that its peer is about to
 * write, so a rest can gain a third between distant cores, and lose as much between near ones.
 * More acknowledgements keep the sender busy, but cost messages. So the warm-up tries each shape,
 * and the best is measured afresh. The first is the default.
 */
static const struct shape shapes[] = { { 0, 2 }, { 0, 1 }, { 700, 2 }, { 700, 1 }, { 2500, 2 } };

#define SHAPES (sizeof(shapes) / sizeof(*shapes))
#define TRIALS 3

static void choose_shape(struct peer *p, uint64_t count)
{
	double seconds[SHAPES][TRIALS];
	size_t best = 0;

	for (size_t trial = 0; trial < TRIALS; trial++) {
		for (size_t i = 0; i < SHAPES; i++) {
			p->board->shape = shapes[i];
			seconds[i][trial] = lead_pass(p, count);
		}
	}
	for (size_t i = 0; i < SHAPES; i++)
		if (median(seconds[i], TRIALS) < median(seconds[best], TRIALS))
			best = i;
	p->board->shape = shapes[best];
}

static double usec_per_transfer(struct peer *p)
{
	const struct job *job = p->job;
	bool round_trip =
		job->mode == MODE_COUNTERS || (job->mode == MODE_PINGPONG && job->op != OP_READ);
	double goal = job->seconds / PASSES, seconds = 0, last;
	uint64_t count = round_up(job->slots, job->window), total = 0;

	p->board->shape = shapes[0];
	/* The first pass connects and maps pages, so its time says nothing about the rate. */
	lead_pass(p, count);
	while ((last = lead_pass(p, count)) < goal / 4)
		count *= 2;
	if (is_shm(job) && p->inject && (job->mode == MODE_STREAM || job->mode == MODE_COMPLETION))
		choose_shape(p, round_up((count + 2) / 3, job->window));
	do {
		count = round_up((uint64_t)((double)count * goal / last) + 1, job->window);
		last = lead_pass(p, count);
		seconds += last;
		total += count;
	} while (seconds < job->seconds * 0.8);
	lead_pass(p, 0);
	return seconds * 1e6 / (double)total / (round_trip ? 2 : 1);
}

static void sweep(struct peer *p)
{
	const struct job *job = p->job;

	open_fabric(p);
	for (size_t i = 0; i < job->size_count; i++) {
		alarm(PATIENCE_SECONDS + 6 * (unsigned)job->seconds);
		set_size(p, job->sizes[i]);
		if (p->is_client) {
			printf("%zu %.6f\n", job->sizes[i], usec_per_transfer(p));
			require(fflush(stdout) == 0, "stdout");
		} else {
			follow_passes(p);
		}
	}
}

/* The median batch, because the first one waits for the peer and any may be preempted. */
static void distance(struct peer *p)
{
	atomic_ulong *ball = &p->board->ball;
	unsigned long turn = p->is_client;
	double batches[BOUNCE_BATCHES];

	for (int batch = 0; batch < BOUNCE_BATCHES; batch++) {
		double start = now();

		for (int i = 0; i < BOUNCES; i++, turn += 2) {
			while (atomic_load_explicit(ball, memory_order_acquire) != turn)
				;
			atomic_store_explicit(ball, turn + 1, memory_order_release);
		}
		batches[batch] = now() - start;
	}
	if (p->is_client)
		printf("%.1f\n", median(batches, BOUNCE_BATCHES) * 1e9 / BOUNCES / 2);
}

static void pin(size_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	require(sched_setaffinity(0, sizeof(set), &set) == 0, "pinning to the CPU");
}

static void on_child(int number, siginfo_t *child, void *context)
{
	(void)context;
	if (child->si_code != CLD_EXITED || child->si_status != EXIT_SUCCESS)
		on_signal(number);
}

/* Forks, and ties the two lives together: neither spins on after the other has failed. */
static void fork_server(struct peer *p)
{
	struct sigaction watch = { .sa_sigaction = on_child,
				   .sa_flags = SA_SIGINFO | SA_NOCLDSTOP | SA_RESTART };
	pid_t parent = getpid(), child;
	int sockets[2];

	p->board = mmap(NULL, sizeof(*p->board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	require(p->board != MAP_FAILED, "mmap");
	require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0, "socketpair");
	/* Some builds of libfabric load a library that takes this signal over. */
	signal(SIGTERM, SIG_DFL);
	signal(SIGALRM, on_signal);
	sigaction(SIGCHLD, &watch, NULL);

	child = fork();
	require(child >= 0, "fork");
	p->is_client = child > 0;
	p->socket = sockets[p->is_client];
	close(sockets[!p->is_client]);
	if (!p->is_client && (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent))
		exit(EXIT_FAILURE);
	alarm(PATIENCE_SECONDS);
	pin(p->job->cpus[p->is_client]);
}

int main(int argc, char **argv)
{
	struct job job;
	struct peer peer = { .job = &job };
	int status = 0;

	parse_job(&job, argc, argv);
	fork_server(&peer);
	if (job.mode == MODE_DISTANCE) {
		distance(&peer);
	} else {
		sweep(&peer);
		close_fabric(&peer);
	}
	if (peer.is_client)
		require(wait(&status) > 0, "wait");
	return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
