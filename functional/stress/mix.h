/*
 * Scripts that are made, not read. They ask for one untagged message at a time, and so rely on no
 * order. That is fi_ordering's subject, and a breach would show here only by chance.
 */
#pragma once

#include "script.h"

/* The most requests that wait at once. */
#define MIX_WINDOW 8

struct mix {
	uint64_t largest, requests;
	bool has_rma;
	enum action ending; /* goodbye; or close or exit, which come with requests under way */
};

/* The same key gives the same script. */
struct script mix_random(const struct mix *mix, uint64_t key);

/* Each service in turn, in a small size and in the largest. */
struct script mix_thorough(const struct mix *mix);
