/*
 * Payloads that tell on faults. Every 8-byte word depends on the key and on its offset, so data
 * from another transfer or another place matches nowhere.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `stream` tells apart senders, threads and sizes. */
uint64_t pattern_key(uint64_t stream, uint64_t transfer);

/* The key under which the same pattern carries on from `offset`, a multiple of 8. */
uint64_t pattern_advance(uint64_t key, size_t offset);

uint8_t pattern_byte(uint64_t key, size_t offset);
void pattern_fill(void *buffer, size_t size, uint64_t key);

/* The offset of the first wrong byte, or `size`. */
size_t pattern_check(const void *buffer, size_t size, uint64_t key);
