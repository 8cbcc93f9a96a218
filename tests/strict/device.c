/* Device memory, which the real provider reaches through the CUDA double's alias of it. */
#include <dlfcn.h>

#include "../cuda/probe.h"
#include "strict.h"

typedef __typeof__(cuda_double_probe) *probe_call;

/* Looks again each time, because the program may load CUDA at any point. */
static probe_call find_double(void)
{
	static const char *const names[] = { "libcuda.so.1", "libcudart.so.13", "libcudart.so.12" };
	static _Atomic(probe_call) found;

	for (size_t i = 0; !found && i < sizeof(names) / sizeof(*names); i++) {
		/* Never closed, so that the function stays where it is. */
		void *library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
		probe_call call = library ? (probe_call)dlsym(library, "cuda_double_probe") : NULL;

		if (call)
			found = call;
	}
	return found;
}

static bool on_device(const void *address, int fd, struct cuda_probe *memory)
{
	probe_call call = offers(OFFER_HMEM) ? find_double() : NULL;

	return call && call(address, fd, memory);
}

static char *alias_of(const struct cuda_probe *memory, const void *address)
{
	return memory->alias + ((const char *)address - memory->base);
}

static void check_attributes(const struct domain *domain, const struct fi_mr_attr *attr,
			     const struct cuda_probe *memory)
{
	if (!domain->has_hmem)
		violation("fi_mr_regattr: device memory without the capability FI_HMEM");
	if (attr->iface != FI_HMEM_CUDA)
		violation("fi_mr_regattr: device memory needs iface FI_HMEM_CUDA");
	if (attr->device.cuda != memory->device)
		violation("fi_mr_regattr: device.cuda is %d, but the memory is on device %d",
			  attr->device.cuda, memory->device);
	if (!memory->sync_memops)
		violation("fi_mr_regattr: SYNC_MEMOPS is not set on the allocation");
}

#ifdef FI_MR_DMABUF
static struct extent locate_dmabuf(const struct domain *domain, const struct fi_mr_attr *attr)
{
	const struct fi_mr_dmabuf *dmabuf = attr->dmabuf;
	struct cuda_probe memory;

	if (FI_VERSION_LT(domain->object.fabric->object.as.fabric.api_version, FI_VERSION(1, 20)))
		violation("fi_mr_regattr: FI_MR_DMABUF needs API version 1.20");
	if (!on_device(dmabuf->base_addr, dmabuf->fd, &memory))
		violation("fi_mr_regattr: base_addr %p is not device memory", dmabuf->base_addr);
	if (!memory.export_base)
		violation("fi_mr_regattr: fd %d is no open dmabuf of this allocation", dmabuf->fd);
	if (dmabuf->base_addr != memory.export_base)
		violation("fi_mr_regattr: base_addr is %p, but the dmabuf starts at %p",
			  dmabuf->base_addr, (void *)memory.export_base);
	if (!fits(dmabuf->offset, dmabuf->len, memory.export_size))
		violation("fi_mr_regattr: %zu bytes at offset %zu lie outside the dmabuf of %zu",
			  dmabuf->len, (size_t)dmabuf->offset, memory.export_size);
	check_attributes(domain, attr, &memory);
	char *start = memory.export_base + dmabuf->offset;

	return (struct extent){ { start, dmabuf->len }, alias_of(&memory, start) };
}
#endif

/* Checks a registration, and finds the memory that it means. */
int device_locate(const struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags,
		  struct extent *extent)
{
	struct cuda_probe memory;

#ifdef FI_MR_DMABUF
	if ((flags & FI_MR_DMABUF) && offers(OFFER_HMEM)) {
		*extent = locate_dmabuf(domain, attr);
		return 0;
	}
#endif
	struct iovec span = *attr->mr_iov;

	*extent = (struct extent){ span, NULL };
	if (!on_device(span.iov_base, -1, &memory)) {
		if (offers(OFFER_HMEM) && attr->iface == FI_HMEM_CUDA)
			violation("fi_mr_regattr: FI_HMEM_CUDA, but %p is not device memory",
				  span.iov_base);
		return 0;
	}
	check_attributes(domain, attr, &memory);
	if (!(flags & FI_HMEM_DEVICE_ONLY))
		violation("fi_mr_regattr: device memory needs the flag FI_HMEM_DEVICE_ONLY");
	if (!fits((uintptr_t)span.iov_base - (uintptr_t)memory.base, span.iov_len, memory.size))
		violation("fi_mr_regattr: %zu bytes at %p lie outside their allocation",
			  span.iov_len, span.iov_base);
	extent->alias = alias_of(&memory, span.iov_base);
	return offers(OFFER_DMABUF_ONLY) ? -FI_EFAULT : 0;
}

/* True if the buffer is device memory. */
bool device_check_use(const char *call, const struct buffer *buffer, bool injected)
{
	struct cuda_probe memory;

	if (!on_device(buffer->base, -1, &memory))
		return false;
	if (injected)
		violation("%s: device memory cannot be injected", call);
	if (!memory.thread_has_device)
		violation("%s: device memory, in a thread that never called cudaSetDevice", call);
	return true;
}

static void use_aliases(struct segments *segments)
{
	struct cuda_probe memory;

	for (struct buffer *at = segments->at; at < segments->at + segments->count; at++)
		if (at->len && on_device(at->base, -1, &memory))
			at->base = alias_of(&memory, at->base);
}

void device_translate(struct request *request)
{
	use_aliases(&request->local);
	use_aliases(&request->compare);
	use_aliases(&request->result);
}
