/*
 * The two symbols that replace libfabric's. They carry no version, so they satisfy a reference to
 * any. They call the library's newest version, which suits older callers too, because fi_allocinfo
 * and fi_dupinfo always allocate the newest structures.
 */
#include <dlfcn.h>

#include "strict.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static __typeof__(fi_getinfo) *real_getinfo;
static __typeof__(fi_fabric) *real_fabric;

static void start(void)
{
	/* Before glibc 2.36, RTLD_NEXT finds a symbol's oldest version. */
	void *library = dlopen("libfabric.so.1", RTLD_LAZY);

	if (!library)
		fatal("%s", dlerror());
	real_getinfo = dlsym(library, "fi_getinfo");
	real_fabric = dlsym(library, "fi_fabric");
	if (!real_getinfo || !real_fabric)
		fatal("libfabric lacks fi_getinfo or fi_fabric");
	settings_load();
}

static const void *library_of(const void *address)
{
	Dl_info found;

	return dladdr(address, &found) ? found.dli_fbase : NULL;
}

/*
 * Utility providers open their core provider through the public calls, from many places and
 * threads. A return address in this library is a tail call of theirs.
 */
static bool is_internal(const void *caller)
{
	const void *library = library_of(caller);

	return library == library_of(real_getinfo) || library == library_of(start);
}

/* ofi_rxm leaves RMA addresses to its core provider, so that one has to take pointers too. */
static void make_core_use_pointers(struct fi_info *list)
{
	for (struct fi_info *info = list; info; info = info->next)
		if (info->domain_attr)
			info->domain_attr->mr_mode |= FI_MR_VIRT_ADDR;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	int ret;

	pthread_once(&once, start);
	if (!settings.active || (flags & FI_PROV_ATTR_ONLY) ||
	    is_internal(__builtin_return_address(0))) {
		ret = real_getinfo(version, node, service, flags, hints, info);
		if (!ret && demands(DEMAND_MR_VIRT_ADDR))
			make_core_use_pointers(*info);
		return ret;
	}

	*info = NULL;
	if (hints && !hints_acceptable(hints))
		return -FI_ENODATA;
	struct fi_info *real_hints = hints ? hints_for_provider(hints) : NULL;

	ret = real_getinfo(version, node, service, flags, real_hints, info);
	fi_freeinfo(real_hints);
	if (ret)
		return ret;
	*info = keep_suitable(*info, hints);
	for (struct fi_info *each = *info; each; each = each->next)
		info_for_program(each, hints);
	return *info ? 0 : -FI_ENODATA;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	pthread_once(&once, start);
	int ret = real_fabric(attr, fabric, context);

	if (!ret && settings.active && !is_internal(__builtin_return_address(0)))
		*fabric = fabric_wrap(*fabric, context);
	return ret;
}
