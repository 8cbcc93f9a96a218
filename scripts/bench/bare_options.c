/* The command line of bare_loop. */
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bare.h"

#define MAX_WINDOW 120 /* twice this many receives, and a few, must fit tcp's 256 */
#define MAX_SLOTS 65536
#define MAX_BYTES (1UL << 30)
#define MAX_SECONDS 600

static const char usage[] =
	"usage: bare_loop [OPTION]...\n"
	"Fork a peer and print, per size, the bytes and the microseconds per transfer.\n"
	"  -m MODE    stream (default)\n"
	"             pingpong: half a round trip; with -o read, one whole read\n"
	"             counters: ping-pong of sends, completed through counters\n"
	"             completion: from post to local completion, one write at a time\n"
	"             distance: print the nanoseconds a cache line takes between the CPUs\n"
	"  -o OP      write (default), writedata, read, send, tagged\n"
	"  -p NAME    provider: shm (default), tcp, udp\n"
	"  -e TYPE    rdm (default), msg, dgram\n"
	"  -2         stream both ways; the figure is per direction\n"
	"  -W N       window of a stream (64)\n"
	"  -n N       distinct buffers that a stream cycles (the window)\n"
	"  -S N,...   sizes in bytes (64)\n"
	"  -t SECONDS measuring time per size (0.1)\n"
	"  -c A,B     CPUs of the server and the client (0,1)\n";

static _Noreturn void refuse(const char *why, const char *value)
{
	fprintf(stderr, "bare_loop: %s: %s\n", why, value);
	exit(EXIT_FAILURE);
}

static int keyword(const char *text, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (strcmp(text, names[i]) == 0)
			return i;
	refuse("unknown keyword (see -h)", text);
}

static size_t numbers(const char *text, size_t *values, size_t room, size_t low, size_t high)
{
	const char *next = text;

	for (size_t count = 0; count < room;) {
		char *end;
		unsigned long value = strtoul(next, &end, 10);

		if (end == next || value < low || value > high || (*end && *end != ','))
			refuse("not a number in range", text);
		values[count++] = value;
		if (!*end)
			return count;
		next = end + 1;
	}
	refuse("too many values", text);
}

static void parse_option(struct job *job, int letter, const char *value)
{
	static const char *const modes[] = { "stream",     "pingpong", "counters",
					     "completion", "distance", NULL };
	static const char *const ops[] = { "write", "writedata", "read", "send", "tagged", NULL };
	static const char *const type_names[] = { "rdm", "msg", "dgram", NULL };
	static const enum fi_ep_type types[] = { FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM };
	char *end;

	switch (letter) {
	case 'm':
		job->mode = keyword(value, modes);
		break;
	case 'o':
		job->op = keyword(value, ops);
		break;
	case 'p':
		job->provider = value;
		break;
	case 'e':
		job->ep_type = types[keyword(value, type_names)];
		break;
	case '2':
		job->two_way = true;
		break;
	case 'W':
		numbers(value, &job->window, 1, 1, MAX_WINDOW);
		break;
	case 'n':
		numbers(value, &job->slots, 1, 1, MAX_SLOTS);
		break;
	case 'S':
		job->size_count = numbers(value, job->sizes, MAX_SIZES, 1, MAX_BYTES);
		break;
	case 't':
		job->seconds = strtod(value, &end);
		if (*end || !(job->seconds > 0 && job->seconds <= MAX_SECONDS))
			refuse("not a time in range", value);
		break;
	case 'c':
		if (numbers(value, job->cpus, 2, 0, CPU_SETSIZE - 1) != 2 ||
		    job->cpus[0] == job->cpus[1])
			refuse("two different CPUs are needed", value);
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		fputs(usage, stderr);
		exit(EXIT_FAILURE);
	}
}

void parse_job(struct job *job, int argc, char **argv)
{
	int letter;

	*job = (struct job){
		.provider = "shm",
		.ep_type = FI_EP_RDM,
		.window = 64,
		.sizes = { 64 },
		.size_count = 1,
		.cpus = { 0, 1 },
		.seconds = 0.1,
	};
	while ((letter = getopt(argc, argv, "m:o:p:e:2W:n:S:t:c:h")) != -1)
		parse_option(job, letter, optarg);
	if (optind < argc)
		refuse("unexpected argument", argv[optind]);

	if (job->mode != MODE_STREAM && (job->two_way || job->slots > 1))
		refuse("only a stream takes", "-2, -n");
	if (job->mode == MODE_COUNTERS && job->op != OP_SEND)
		refuse("-m counters needs", "-o send");
	if (job->mode == MODE_COMPLETION && job->op != OP_WRITE)
		refuse("-m completion needs", "-o write");
	if (job->ep_type == FI_EP_DGRAM && job->mode != MODE_PINGPONG)
		refuse("a stream would lose datagrams, so -e dgram needs", "-m pingpong");

	if (job->mode != MODE_STREAM)
		job->window = 1;
	if (!job->slots)
		job->slots = job->window;
	for (size_t i = 0; i < job->size_count; i++)
		if (job->sizes[i] > job->largest)
			job->largest = job->sizes[i];
}
