/* Names, connections and their events. No rule applies; objects are only translated. */
#include "strict.h"

struct passive {
	struct object object;
	struct fi_info *info; /* says which optional modes its connection requests get */
};

static struct fid_ep *real_ep(struct fid_ep *fid)
{
	return ((struct object *)fid)->real.ep;
}

static struct fid_eq *real_eq(struct fid_eq *fid)
{
	return ((struct object *)fid)->real.eq;
}

static int cm_setname(struct fid *fid, void *addr, size_t len)
{
	return fi_setname(unwrap(fid), addr, len);
}

static int cm_getname(struct fid *fid, void *addr, size_t *len)
{
	return fi_getname(unwrap(fid), addr, len);
}

static int cm_getpeer(struct fid_ep *fid, void *addr, size_t *len)
{
	return fi_getpeer(real_ep(fid), addr, len);
}

static int cm_connect(struct fid_ep *fid, const void *addr, const void *param, size_t len)
{
	return fi_connect(real_ep(fid), addr, param, len);
}

static int cm_listen(struct fid_pep *fid)
{
	return fi_listen(((struct object *)fid)->real.pep);
}

static int cm_accept(struct fid_ep *fid, const void *param, size_t len)
{
	return fi_accept(real_ep(fid), param, len);
}

static int cm_reject(struct fid_pep *fid, struct fid *handle, const void *param, size_t len)
{
	if (len && BUGGY(reject_data_lost))
		len = 0;
	return fi_reject(((struct object *)fid)->real.pep, handle, param, len);
}

static int cm_shutdown(struct fid_ep *fid, uint64_t flags)
{
	return fi_shutdown(real_ep(fid), flags);
}

struct fi_ops_cm connection_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = cm_setname,
	.getname = cm_getname,
	.getpeer = cm_getpeer,
	.connect = cm_connect,
	.listen = cm_listen,
	.accept = cm_accept,
	.reject = cm_reject,
	.shutdown = cm_shutdown,
};

void connector_add(struct fabric *fabric, struct object *object)
{
	object->fabric = fabric;
	pthread_mutex_lock(&fabric->lock);
	list_append(&fabric->connectors, &object->in_fabric);
	pthread_mutex_unlock(&fabric->lock);
}

void connector_remove(struct object *object)
{
	pthread_mutex_lock(&object->fabric->lock);
	list_remove(&object->in_fabric);
	pthread_mutex_unlock(&object->fabric->lock);
}

/* Compares addresses only: an event can name an object that has since been closed. */
static struct fid *wrapper_of(struct fid_eq *eq, struct fid *real)
{
	struct fabric *fabric = ((struct object *)eq)->fabric;
	struct fid *found = real;

	pthread_mutex_lock(&fabric->lock);
	for (struct link *at = fabric->connectors.next; at != &fabric->connectors; at = at->next) {
		struct object *object = OWNER(at, struct object, in_fabric);

		if (object->real.fid == real)
			found = &object->as.fid;
	}
	pthread_mutex_unlock(&fabric->lock);
	return found;
}

static int passive_close(struct fid *fid)
{
	struct passive *passive = (struct passive *)fid;
	int ret = fi_close(unwrap(fid));

	if (ret)
		return ret;
	connector_remove(&passive->object);
	fi_freeinfo(passive->info);
	free(passive);
	return 0;
}

int passive_open(struct fid_fabric *fid, struct fi_info *info, struct fid_pep **out, void *context)
{
	struct fi_info *real_info = info_for_provider(info);
	struct fid_pep *real;
	int ret = fi_passive_ep(((struct object *)fid)->real.fabric, real_info, &real, context);

	fi_freeinfo(real_info);
	if (ret)
		return ret;
	struct passive *passive = allocate(sizeof(*passive));

	object_init(&passive->object, FI_CLASS_PEP, context, passive_close);
	passive->object.real.pep = real;
	passive->object.as.pep.ops = &option_ops;
	passive->object.as.pep.cm = &connection_ops;
	passive->info = fi_dupinfo(info);
	connector_add((struct fabric *)fid, &passive->object);
	*out = &passive->object.as.pep;
	return 0;
}

static ssize_t translate_event(struct fid_eq *fid, ssize_t len, const uint32_t *event, void *buf)
{
	struct fi_eq_cm_entry *entry = buf;

	if (len < (ssize_t)sizeof(*entry))
		return len;
	if (*event != FI_CONNREQ && *event != FI_CONNECTED && *event != FI_SHUTDOWN)
		return len;
	struct fid *real = entry->fid;

	entry->fid = wrapper_of(fid, real);
	if (*event == FI_CONNREQ && entry->fid != real)
		info_for_program(entry->info, ((struct passive *)entry->fid)->info);
	return len;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *event, void *buf, size_t len, uint64_t flags)
{
	if ((flags & FI_PEEK) && BUGGY(event_peek_consumes))
		flags &= ~FI_PEEK;
	return translate_event(fid, fi_eq_read(real_eq(fid), event, buf, len, flags), event, buf);
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *event, void *buf, size_t len, int timeout,
			uint64_t flags)
{
	return translate_event(fid, fi_eq_sread(real_eq(fid), event, buf, len, timeout, flags),
			       event, buf);
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	ssize_t ret = fi_eq_readerr(real_eq(fid), entry, flags);

	if (ret > 0)
		entry->fid = wrapper_of(fid, entry->fid);
	return ret;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t event, const void *buf, size_t len,
			uint64_t flags)
{
	return fi_eq_write(real_eq(fid), event, buf, len, flags);
}

static const char *eq_strerror(struct fid_eq *fid, int error, const void *data, char *buf,
			       size_t len)
{
	return fi_eq_strerror(real_eq(fid), error, data, buf, len);
}

static struct fi_ops_eq eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **out, void *context)
{
	struct fid_eq *real;
	int ret = fi_eq_open(((struct object *)fid)->real.fabric, attr, &real, context);

	if (ret)
		return ret;
	struct object *eq = allocate(sizeof(*eq));

	object_init(eq, FI_CLASS_EQ, context, object_close);
	eq->fabric = (struct fabric *)fid;
	eq->real.eq = real;
	eq->as.eq.ops = &eq_ops;
	*out = &eq->as.eq;
	return 0;
}
