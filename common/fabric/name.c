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

int name_send(struct channel *ch, const struct name *name)
{
	return channel_send(ch, "name",
			    json_pack("{s:o}", "name", hex_json(name->bytes, name->size)));
}

int name_receive(struct channel *ch, struct name *name)
{
	const char *hex;
	json_t *body;

	memset(name, 0, sizeof(*name));
	TRY(channel_receive(ch, "name", &body));

	bool valid = !json_unpack(body, "{s:s}", "name", &hex) &&
		     hex_decode(hex, name->bytes, NAME_MAX_BYTES, &name->size) && name->size;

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
