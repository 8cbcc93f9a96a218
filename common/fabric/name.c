#include "fabric/name.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "fabric/provider.h"

int name_of(struct fid *object, struct name *name, struct error *err)
{
	*name = (struct name){ .size = NAME_MAX_BYTES };
	return required(fi_getname(object, name->bytes, &name->size), "fi_getname", err);
}

json_t *name_json(const struct name *name)
{
	return hex_json(name->bytes, name->size);
}

bool name_read(struct name *name, json_t *json)
{
	memset(name, 0, sizeof(*name));
	return json_is_string(json) &&
	       hex_decode(json_string_value(json), name->bytes, NAME_MAX_BYTES, &name->size) &&
	       name->size;
}

int name_send(struct channel *ch, const struct name *name)
{
	return channel_send(ch, "name", json_pack("{s:o}", "name", name_json(name)));
}

int name_receive(struct channel *ch, struct name *name)
{
	json_t *body;

	TRY(channel_receive(ch, "name", &body));

	bool valid = name_read(name, json_object_get(body, "name"));

	json_decref(body);
	return valid ? 0 : channel_malformed(ch, "name");
}

void name_aim(const struct name *name, struct fi_info *info)
{
	free(info->dest_addr);
	info->dest_addr = memcpy(must(malloc(name->size)), name->bytes, name->size);
	info->dest_addrlen = name->size;
}

const char *name_file(const struct name *name, const struct fi_info *info)
{
	const char *scheme_end = strstr(name->bytes, "://");

	return provider_is_shm(info) && scheme_end ? scheme_end + 3 : "";
}
