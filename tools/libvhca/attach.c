// SPDX-License-Identifier: GPL-2.0
/*
 * Attaching between libibverbs and the stock provider. Only this file knows their internals.
 *
 * libibverbs loads us as it would a provider, under a name that ends in "-rdmavNN.so". But a
 * provider needs private headers, so we register nothing. We load the stock provider instead,
 * and take over its one call of verbs_set_ops(), which it makes for each device that is opened.
 */

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "got.h"
#include "libvhca.h"

#define SET_OPS "verbs_set_ops"
/* More entries than any release has in its table of verbs, or words in struct verbs_context. */
#define MAX_OPS 256

static const struct link_map *provider_map;
static void (*set_ops)(void *verbs_context, void *const *ops);

static bool vhca_is_turned_off(void)
{
	const char *value = getenv("VHCA_NO_LIBRARY");

	return value && *value && strcmp(value, "0");
}

/* Every verbs program loads the library, so it stays silent where vhca cannot be in use. */
static void vhca_warn_once(const char *why)
{
	static bool has_warned;

	if (vhca_is_turned_off() || access("/sys/module/vhca", F_OK))
		return;
	if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
		fprintf(stderr, "libvhca: %s; using the stock provider alone\n", why);
}

/* struct verbs_context grows at its front. It ends with its own size, and then the context. */
static struct ibv_context *vhca_find_context(size_t *words)
{
	for (size_t i = 1; i < MAX_OPS; i++)
		if (words[i - 1] == i * sizeof(*words) + sizeof(struct ibv_context))
			return (struct ibv_context *)&words[i];
	return NULL;
}

static bool vhca_is_vhca_device(const struct ibv_device *device)
{
	char path[IBV_SYSFS_PATH_MAX + sizeof("/node_desc")], text[sizeof(VHCA_NODE_DESC)] = "";
	ssize_t length;
	int fd;

	snprintf(path, sizeof(path), "%s/node_desc", device->ibdev_path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		vhca_warn_once(errno == ENOENT ? "a device has been renamed since it was listed" :
						"cannot read a device's node_desc");
		return false;
	}
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	return length > 0 && !strcmp(text, VHCA_NODE_DESC);
}

/* Where the table has each verb of struct vhca_verbs that has a public copy. */
#define VERB(name, copy) { offsetof(struct vhca_verbs, name), offsetof(struct verbs_context, copy) }
#define COMPAT_VERB(name) VERB(name, context.ops._compat_##name)

static const struct {
	size_t offset;
	size_t copy_offset;
} public_verbs[] = {
	COMPAT_VERB(alloc_pd), COMPAT_VERB(dealloc_pd),
	COMPAT_VERB(reg_mr), COMPAT_VERB(rereg_mr), COMPAT_VERB(dereg_mr),
	VERB(alloc_mw, context.ops.alloc_mw), VERB(dealloc_mw, context.ops.dealloc_mw),
	COMPAT_VERB(create_cq), COMPAT_VERB(resize_cq), COMPAT_VERB(destroy_cq),
	COMPAT_VERB(create_srq), VERB(create_srq_ex, create_srq_ex),
	COMPAT_VERB(modify_srq), COMPAT_VERB(destroy_srq),
	COMPAT_VERB(create_qp), VERB(create_qp_ex, create_qp_ex),
	COMPAT_VERB(modify_qp), COMPAT_VERB(query_qp), COMPAT_VERB(destroy_qp),
	COMPAT_VERB(attach_mcast), COMPAT_VERB(detach_mcast),
	COMPAT_VERB(create_ah), COMPAT_VERB(destroy_ah),
	COMPAT_VERB(cq_event), COMPAT_VERB(async_event),
};

#define VERBS (sizeof(struct vhca_verbs) / sizeof(void *))
#define VERB_NUMBER(name) (offsetof(struct vhca_verbs, name) / sizeof(void *))

/* For each member of struct vhca_verbs: its index in the table, and the function that is set. */
struct vhca_layout {
	size_t indices[VERBS];
	void *functions[VERBS];
};

static bool vhca_has_word(void *const *words, size_t size, const void *word)
{
	for (size_t i = 0; i < size / sizeof(*words); i++)
		if (words[i] == word)
			return true;
	return false;
}

static bool vhca_learn_private_verb(struct vhca_layout *layout, size_t verb, void *const *ops,
				    size_t index)
{
	if (index >= MAX_OPS)
		return false;

	layout->indices[verb] = index;
	layout->functions[verb] = ops[index];
	return ops[index];
}

/*
 * The order of the table changes between releases. But verbs_set_ops() copies most of it to public
 * structures. So we give it a scratch context and a table of markers, and see where they land.
 */
static bool vhca_learn_layout(struct vhca_layout *layout, void *verbs_context,
			      struct ibv_context *context, void *const *ops)
{
	void *scratch[2 * MAX_OPS] = {}, *private[2 * MAX_OPS] = {}, *markers[MAX_OPS];
	size_t size = (void *)(context + 1) - verbs_context, index;
	struct verbs_context *marked = (void *)scratch + size - sizeof(*marked);
	const void *real = (void *)(context + 1) - sizeof(*marked);

	for (size_t i = 0; i < MAX_OPS; i++)
		markers[i] = &markers[i];
	marked->priv = (void *)private;
	set_ops(scratch, markers);

	for (size_t i = 0; i < sizeof(public_verbs) / sizeof(*public_verbs); i++) {
		size_t verb = public_verbs[i].offset / sizeof(void *);
		void **marker = *(void ***)((void *)marked + public_verbs[i].copy_offset);

		if (!marker)
			return false;
		layout->indices[verb] = marker - markers;
		layout->functions[verb] = *(void *const *)(real + public_verbs[i].copy_offset);
	}

	/* The table is alphabetical, and free_context is the provider's next without a copy. */
	index = layout->indices[VERB_NUMBER(detach_mcast)];
	while (index < MAX_OPS && (!ops[index] || vhca_has_word(scratch, size, markers[index])))
		index++;
	return vhca_learn_private_verb(layout, VERB_NUMBER(free_context), ops, index) &&
	       vhca_learn_private_verb(layout, VERB_NUMBER(create_cq_ex), ops,
				       layout->indices[VERB_NUMBER(create_cq)] + 1);
}

/* Puts @wrappers on top of the context's verbs, and saves those in @wrapped. */
static void vhca_wrap(void *verbs_context, struct vhca_layout *layout,
		      const struct vhca_verbs *wrappers, struct vhca_verbs *wrapped)
{
	void *const *functions = (void *const *)wrappers;
	void *ops[MAX_OPS] = {};

	memcpy(wrapped, layout->functions, sizeof(*wrapped));
	for (size_t verb = 0; verb < VERBS; verb++) {
		ops[layout->indices[verb]] = functions[verb];
		layout->functions[verb] = functions[verb] ?: layout->functions[verb];
	}
	/* verbs_set_ops() skips null entries, so the other verbs stay as they are. */
	set_ops(verbs_context, ops);
}

static const struct vhca_verbs vhca_wrappers = {
	.create_cq = vhca_create_cq,
	.create_cq_ex = vhca_create_cq_ex,
	.resize_cq = vhca_resize_cq,
	.destroy_cq = vhca_destroy_cq,
	.create_srq = vhca_create_srq,
	.create_srq_ex = vhca_create_srq_ex,
	.modify_srq = vhca_modify_srq,
	.destroy_srq = vhca_destroy_srq,
	.create_qp = vhca_create_qp,
	.create_qp_ex = vhca_create_qp_ex,
	.modify_qp = vhca_modify_qp,
	.destroy_qp = vhca_destroy_qp,
	.create_ah = vhca_create_ah,
	.destroy_ah = vhca_destroy_ah,
	.free_context = vhca_free_context,
};

static void vhca_set_ops(void *verbs_context, void *const *ops)
{
	struct ibv_context *context = vhca_find_context(verbs_context);
	struct vhca_layout layout;
	int err;

	set_ops(verbs_context, ops);
	if (vhca_is_turned_off() || (context && !vhca_is_vhca_device(context->device)))
		return;
	if (!context || !vhca_learn_layout(&layout, verbs_context, context, ops)) {
		vhca_warn_once("this release of libibverbs is not understood");
		return;
	}

	err = vhca_context_attach(context);
	if (err) {
		vhca_warn_once(err == EPROTO || err == EPROTONOSUPPORT ?
			       "the vhca module that is loaded is of another version" :
			       strerror(err));
		return;
	}
	vhca_wrap(verbs_context, &layout, &vhca_wrappers, &vhca_stock);
	if (vhca_context_checked(context)) {
		vhca_wrap(verbs_context, &layout, &vhca_checked, &vhca_unchecked);
		vhca_checked_open(context);
	}
}

static bool vhca_find_provider_call(const char *name, struct vhca_got_entry *entry)
{
	*entry = (struct vhca_got_entry) { .map = provider_map };
	while (vhca_got_next(entry))
		if (!strcmp(entry->name, name))
			return true;
	return false;
}

/* The provider is loaded with RTLD_NOW, so its slots are bound. */
void vhca_wrap_provider_free(typeof(free) *wrapper, typeof(free) **next)
{
	struct vhca_got_entry entry;

	if (vhca_find_provider_call("free", &entry)) {
		*next = *entry.slot;
		vhca_got_write(&entry, wrapper);
	}
}

/* Loads the rxe provider of this process's libibverbs. Our own file name has the ABI number. */
static void *vhca_load_stock_provider(void *libibverbs)
{
	static const char *const places[] = { "libibverbs/", "" };
	char directory[PATH_MAX], path[2 * PATH_MAX];
	void *provider = NULL;
	const char *suffix;
	Dl_info self;

	if (!dladdr(vhca_set_ops, &self) || dlinfo(libibverbs, RTLD_DI_ORIGIN, directory))
		return NULL;
	suffix = strrchr(self.dli_fname, '-');
	/* The second place is that of rdma-core's build tree. */
	for (size_t i = 0; suffix && !provider && i < 2; i++) {
		snprintf(path, sizeof(path), "%s/%slibrxe%s", directory, places[i], suffix);
		provider = dlopen(path, RTLD_NOW);
	}
	return provider;
}

static bool vhca_is_in_a_libvhca(const void *function)
{
	Dl_info info;

	return dladdr(function, &info) && strstr(info.dli_fname, "/libvhca-rdmav");
}

static bool vhca_hook_provider(void)
{
	void *libibverbs = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	void *provider = libibverbs ? vhca_load_stock_provider(libibverbs) : NULL;
	struct vhca_got_entry entry;

	if (!provider || dlinfo(provider, RTLD_DI_LINKMAP, &provider_map))
		return false;

	set_ops = dlsym(libibverbs, SET_OPS);
	if (!set_ops || !vhca_find_provider_call(SET_OPS, &entry))
		return false;
	/* The first libvhca wins: that of RDMAV_DRIVERS is loaded before the installed one. */
	return vhca_is_in_a_libvhca(*entry.slot) || vhca_got_write(&entry, vhca_set_ops);
}

static __attribute__((constructor)) void vhca_load(void)
{
	if (!vhca_hook_provider())
		vhca_warn_once("rdma-core's rxe provider is missing, or is not understood");
}
