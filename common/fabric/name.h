/* An endpoint's address, as the provider writes it. Names travel over the control channel. */
#pragma once

#include "control/channel.h"
#include "fabric/api.h"

/* ucx has the longest names, at 1024 bytes. */
#define NAME_MAX_BYTES 4096

struct name {
	size_t size;
	/* Zero beyond `size`, so that a provider cannot read past a short one. */
	_Alignas(8) char bytes[NAME_MAX_BYTES + 1];
};

int name_of(struct fid *object, struct name *name, struct error *err);
json_t *name_json(const struct name *name);
bool name_read(struct name *name, json_t *json);

int name_send(struct channel *ch, const struct name *name);
int name_receive(struct channel *ch, struct name *name);

/* Makes it the destination of `info`: verbs resolves its route when the endpoint is opened. */
void name_aim(const struct name *name, struct fi_info *info);

/* The endpoint's file in /dev/shm, or "". */
const char *name_file(const struct name *name, const struct fi_info *info);
