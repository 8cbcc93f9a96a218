#include "session/neighbour.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define PAGE_BYTES 4096
#define SIGNATURE 32 /* the word that the client sets, well clear of the line */
#define BLOCKS 5
#define TRIPS_PER_BLOCK 32
#define PROBE_LIMIT_NS NS_PER_MS
#define SPINS_PER_LOOK 8192

struct page_name {
	char text[32];
};

/* Only a number crosses the wire, so a peer cannot name another file. */
static struct page_name page_name(json_int_t token)
{
	struct page_name name;

	snprintf(name.text, sizeof(name.text), "/fabmark-%016" PRIx64, (uint64_t)token);
	return name;
}

static void map_page(struct neighbour *n, json_int_t token, bool create)
{
	int fd = shm_open(page_name(token).text, O_RDWR | (create ? O_CREAT | O_EXCL : 0), 0600);
	struct stat file;

	if (fd < 0)
		return;
	/* Root can open any user's page, but shm's files must open in both directions. */
	if ((!create || !posix_fallocate(fd, 0, PAGE_BYTES)) && !fstat(fd, &file) &&
	    file.st_size == PAGE_BYTES && file.st_uid == geteuid()) {
		void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		n->line = page == MAP_FAILED ? NULL : page;
	}
	close(fd);
}

int neighbour_open(struct neighbour *n, struct channel *ch, bool is_client)
{
	json_int_t token = 0;
	int found = false;

	if (is_client) {
		TRY(channel_unpack(ch, "page", "{s:I}", "token", &token));
		map_page(n, token, false);
		if (n->line)
			n->line[SIGNATURE] = 1;
		return channel_send(ch, "page", json_pack("{s:b}", "found", n->line != NULL));
	}
	if (getrandom(&token, sizeof(token), 0) > 0)
		map_page(n, token, true);
	if (!channel_send(ch, "page", json_pack("{s:I}", "token", token)))
		channel_unpack(ch, "page", "{s:b}", "found", &found);
	shm_unlink(page_name(token).text);
	/* Its word is not enough: with shm, a client names files for this side to open. */
	if (found && !(n->line && n->line[SIGNATURE]))
		channel_malformed(ch, "page");
	if (!found || ch->err->status)
		neighbour_close(n);
	return ch->err->status;
}

void neighbour_close(struct neighbour *n)
{
	if (n->line)
		munmap((void *)n->line, PAGE_BYTES);
	n->line = NULL;
}

/* The client writes odd numbers and the server answers each with the next. `end` is even. */
static void echo(_Atomic uint64_t *line, uint64_t end, const struct channel *ch)
{
	for (unsigned spins = 1; !channel_stopped(ch); spins++) {
		uint64_t value = atomic_load_explicit(line, memory_order_relaxed);

		if (value == end)
			return;
		if (value % 2) {
			/* A plain store could overwrite `end` from a client that ran out of time.
			 */
			atomic_compare_exchange_strong(line, &value, value + 1);
			spins = 0;
		} else if (spins % SPINS_PER_LOOK == 0) {
			sched_yield();
		}
	}
}

static bool bounce(_Atomic uint64_t *line, uint64_t value, uint64_t deadline)
{
	atomic_store_explicit(line, value, memory_order_relaxed);
	for (unsigned spins = 1; atomic_load_explicit(line, memory_order_relaxed) == value; spins++)
		if (spins % SPINS_PER_LOOK == 0 && now_ns() > deadline)
			return false;
	return true;
}

double neighbour_distance_ns(struct neighbour *n, struct channel *ch, bool is_client)
{
	if (!n->line)
		return NAN;

	uint64_t end = ++n->probes << 32, value = 1, deadline = now_ns() + PROBE_LIMIT_NS;
	double best = NAN;
	bool answered = true;

	if (!is_client) {
		echo(n->line, end, ch);
		return NAN;
	}
	/* The best block is the one that nothing interrupted. */
	for (int block = 0; block < BLOCKS && answered; block++) {
		uint64_t start = now_ns();

		for (int trip = 0; trip < TRIPS_PER_BLOCK && answered; trip++, value += 2)
			answered = bounce(n->line, value, deadline);
		if (answered && block)
			best = fmin(best, (double)(now_ns() - start) / (2 * TRIPS_PER_BLOCK));
	}
	*n->line = end;
	return best;
}
