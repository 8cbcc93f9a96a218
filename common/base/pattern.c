#include "base/pattern.h"

#include <string.h>

/* Odd, and with no zero byte, so neighbouring words differ in every byte. */
#define STEP UINT64_C(0x9e3779b97f4a7c15)

/* Lanes are checked this many words at a time, with no branch in between. */
#define BLOCK_WORDS 128

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

typedef uint64_t word __attribute__((aligned(1), may_alias));

/* The finaliser of splitmix64. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
	return x ^ (x >> 31);
}

uint64_t pattern_key(uint64_t stream, uint64_t transfer)
{
	return mix(mix(stream + STEP) + transfer);
}

uint64_t pattern_advance(uint64_t key, size_t offset)
{
	return key + offset / 8 * STEP;
}

uint8_t pattern_byte(uint64_t key, size_t offset)
{
	uint64_t value = pattern_advance(key, offset);
	uint8_t bytes[8];

	memcpy(bytes, &value, sizeof(bytes));
	return bytes[offset % 8];
}

VECTORISED static void fill_words(word *words, size_t count, uint64_t value)
{
	for (size_t i = 0; i < count; i++, value += STEP)
		words[i] = value;
}

/* How many words come before the first block with a wrong one. */
VECTORISED static size_t check_words(const word *words, size_t count, uint64_t value)
{
	for (size_t done = 0; done < count; done += BLOCK_WORDS) {
		size_t block = count - done < BLOCK_WORDS ? count - done : BLOCK_WORDS;
		uint64_t wrong = 0;

		for (size_t i = 0; i < block; i++, value += STEP)
			wrong |= words[done + i] ^ value;
		if (wrong)
			return done;
	}
	return count;
}

void pattern_fill(void *buffer, size_t size, uint64_t key)
{
	uint64_t last = pattern_advance(key, size);

	fill_words(buffer, size / 8, key);
	memcpy((char *)buffer + size / 8 * 8, &last, size % 8);
}

size_t pattern_check(const void *buffer, size_t size, uint64_t key)
{
	size_t offset = 8 * check_words(buffer, size / 8, key);

	while (offset < size && ((const uint8_t *)buffer)[offset] == pattern_byte(key, offset))
		offset++;
	return offset;
}
