/* Tells a simulated NIC what the GPU's kernel driver would tell a real one. */
#include <sys/stat.h>

#include "double.h"
#include "probe.h"

static const struct dmabuf *export_of(const struct allocation *allocation, int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	for (const struct dmabuf *each = allocation->exports; each; each = each->next)
		if (each->filesystem == status.st_dev && each->inode == status.st_ino)
			return each;
	return NULL;
}

bool cuda_double_probe(const void *address, int fd, struct cuda_probe *probe)
{
	/* Asking is no use of CUDA, so it neither starts the double nor offends in a child. */
	if (!is_in_use())
		return false;
	lock();
	const struct allocation *allocation = allocation_near(address);

	if (allocation) {
		const struct dmabuf *dmabuf = export_of(allocation, fd);

		*probe = (struct cuda_probe){ .base = allocation->base,
					      .size = allocation->size,
					      .alias = allocation->alias,
					      .device = allocation->device,
					      .sync_memops = allocation->sync_memops,
					      .thread_has_device = thread_has_device(),
					      .export_base = dmabuf ? dmabuf->base : NULL,
					      .export_size = dmabuf ? dmabuf->size : 0 };
	}
	unlock();
	return allocation;
}
