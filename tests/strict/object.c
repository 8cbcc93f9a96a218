/* What all wrappers have in common: by default, a call goes to the real object. */
#include "strict.h"

static int object_open_ops(struct fid *fid, const char *name, uint64_t flags, void **ops,
			   void *context)
{
	(void)fid, (void)name, (void)flags, (void)ops, (void)context;
	/* Extensions would reach the real provider unchecked. */
	return -FI_ENOSYS;
}

bool is_wrapper(const struct fid *fid)
{
	return fid && fid->ops && fid->ops->ops_open == object_open_ops;
}

struct fid *unwrap(struct fid *fid)
{
	return is_wrapper(fid) ? ((struct object *)fid)->real.fid : fid;
}

int object_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct fid *real = unwrap(fid);

	return real->ops->bind(real, unwrap(other), flags);
}

int object_control(struct fid *fid, int command, void *arg)
{
	/* Their results would reach the real provider unchecked. */
	if (command == FI_ALIAS || command == FI_DUP || command == FI_QUEUE_WORK)
		return -FI_ENOSYS;
	return fi_control(unwrap(fid), command, arg);
}

int object_close(struct fid *fid)
{
	int ret = fi_close(unwrap(fid));

	if (!ret)
		free(fid);
	return ret;
}

void object_init(struct object *object, size_t fclass, void *context, int (*close)(struct fid *))
{
	object->ops = (struct fi_ops){
		.size = sizeof(struct fi_ops),
		.close = close,
		.bind = object_bind,
		.control = object_control,
		.ops_open = object_open_ops,
	};
	object->as.fid = (struct fid){ fclass, context, &object->ops };
}
