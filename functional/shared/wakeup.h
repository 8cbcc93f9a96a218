/* Blocking calls: that they last, and that another thread can end them. */
#pragma once

#include "base/clock.h"
#include "conform/test.h"

/* For a blocking call that nothing will end. */
#define SHORT_WAIT_MS 12
#define FOREVER (-1)

/* A blocking call with a timeout of SHORT_WAIT_MS, which must give this result, and not early. */
#define TIMES_OUT(t, expected, call)                                                               \
	do {                                                                                       \
		uint64_t start_ = now_ns();                                                        \
		RETURNS(t, expected, call);                                                        \
		expect_waited(t, start_);                                                          \
	} while (0)

void expect_waited(struct trial *t, uint64_t start_ns);

/* Whether an object opened with this wait object. No attribute says which there are. */
bool opened_with(struct trial *t, enum fi_wait_obj wait, const char *call, ssize_t code);

/* A program that has wakers makes this one of its SETTINGS. */
#define THREAD_SAFE_BY_DEFAULT                                                                     \
	{                                                                                          \
		"threading", "safe|completion|domain"                                              \
	}

struct waker;

/*
 * Calls `wake` from a second thread, over and over, since nothing tells when the first has gone
 * to sleep. It must succeed. Skips the case unless the domain is FI_THREAD_SAFE.
 */
struct waker *waker_start(struct trial *t, const char *call, ssize_t (*wake)(void *object),
			  void *object);

void waker_stop(struct waker *waker);
