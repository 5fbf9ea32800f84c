// SPDX-License-Identifier: GPL-2.0
/* An open device: its objects, and calls to the module. */

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "libvhca.h"

struct vhca_verbs vhca_stock;
struct vhca_table vhca_contexts;
static struct vhca_table checked_contexts;
struct vhca_destroy *vhca_destroys;
static pthread_mutex_t destroys_mutex = PTHREAD_MUTEX_INITIALIZER;

#define REQUEST(object, method) VHCA_REQUEST(VHCA_OBJECT_##object, method)

int vhca_request_send(struct ibv_context *context, struct vhca_request *request)
{
	struct ib_uverbs_ioctl_hdr *header = &request->header;

	header->length = sizeof(*header) + header->num_attrs * sizeof(*request->attrs);
	header->driver_id = RDMA_DRIVER_RXE;
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, request) ? errno : 0;
}

static int vhca_call(struct ibv_context *context, enum vhca_user_method method, uint64_t value)
{
	struct vhca_request request = REQUEST(LIBRARY, method);

	vhca_request_add(&request, VHCA_ATTR_VALUE, sizeof(value), value);
	return vhca_request_send(context, &request);
}

/* A chroot may have no /proc. Ringing twice does no harm, so ib_uverbs is left all failures. */
int vhca_ring_doorbell(struct ibv_context *context, uint32_t doorbell)
{
	if (!ioctl(vhca_context_of(context)->uar, VHCA_IOCTL_RING, (unsigned long)doorbell))
		return 0;
	return vhca_call(context, VHCA_METHOD_RING, doorbell);
}

int vhca_report_polled(struct ibv_cq *ibcq, uint32_t index)
{
	struct vhca_request request = REQUEST(LIBRARY, VHCA_METHOD_POLLED);

	vhca_request_add(&request, VHCA_ATTR_HANDLE, 0, ibcq->handle);
	vhca_request_add(&request, VHCA_ATTR_VALUE, sizeof(uint64_t), index);
	return vhca_request_send(ibcq->context, &request);
}

int vhca_query(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
	       void *result, size_t size)
{
	struct vhca_request request = REQUEST(LIBRARY, method);

	/* Valgrind does not know what the call writes. */
	memset(result, 0, size);
	vhca_request_add(&request, VHCA_ATTR_HANDLE, 0, handle);
	vhca_request_add(&request, VHCA_ATTR_RESULT, size, (uintptr_t)result);
	return vhca_request_send(context, &request);
}

int vhca_query_check(struct ibv_context *context, struct vhca_user_check *result)
{
	struct vhca_request request = REQUEST(CHECK, VHCA_METHOD_QUERY_CHECK);

	vhca_request_add(&request, VHCA_ATTR_RESULT, sizeof(*result), (uintptr_t)result);
	return vhca_request_send(context, &request);
}

/* @line has more than the eight bytes that would go in the attribute itself. */
int vhca_send_line(struct ibv_context *context, const char *line)
{
	struct vhca_request request = REQUEST(CHECK, VHCA_METHOD_LOG);

	vhca_request_add(&request, VHCA_ATTR_TEXT, strlen(line), (uintptr_t)line);
	return vhca_request_send(context, &request);
}

int vhca_query_clock(struct ibv_context *context, struct vhca_user_clock *result)
{
	struct vhca_request request = REQUEST(CLOCK, VHCA_METHOD_QUERY_CLOCK);

	*result = (struct vhca_user_clock) {};
	vhca_request_add(&request, VHCA_ATTR_RESULT, sizeof(*result), (uintptr_t)result);
	return vhca_request_send(context, &request);
}

int vhca_timestamp_cq(struct ibv_context *context, uint32_t handle)
{
	struct vhca_request request = REQUEST(CLOCK, VHCA_METHOD_TIMESTAMP_CQ);

	vhca_request_add(&request, VHCA_ATTR_HANDLE, 0, handle);
	return vhca_request_send(context, &request);
}

struct ibv_context *vhca_context_checked(struct ibv_context *context)
{
	return vhca_table_get(&checked_contexts, context->cmd_fd) == context ? context : NULL;
}

struct ibv_context *vhca_context_any_checked(void)
{
	return vhca_table_first(&checked_contexts);
}

void vhca_context_end_check(struct ibv_context *context)
{
	vhca_table_remove(&checked_contexts, context->cmd_fd, context);
}

struct vhca_ring vhca_ring_of(const struct vhca_user_ring *ring)
{
	return (struct vhca_ring) {
		.header = (void *)(uintptr_t)ring->address,
		.mask = ring->mask,
		.entry_shift = ring->entry_shift,
		.depth = ring->depth,
		.max_sge = ring->max_sge,
		.number = ring->number,
		.doorbell = ring->doorbell,
	};
}

/* Asks where the ring of a CQ or an SRQ is mapped. Leaves *@ring as it was on failure. */
static int vhca_query_ring(struct ibv_context *context, enum vhca_user_method method,
			   uint32_t handle, struct vhca_ring *ring)
{
	struct vhca_user_ring result;
	int err = vhca_query(context, method, handle, &result, sizeof(result));

	if (!err)
		*ring = vhca_ring_of(&result);
	return err;
}

/*
 * A resize that fails can still lose the old mapping, if it is the new ring's mmap() that fails.
 * Such a queue is left empty and without room, so that using it crashes nothing.
 */
int vhca_finish_resize(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
		       struct vhca_ring *ring, int err)
{
	static struct vhca_ring_header no_ring;
	int query_err = vhca_query_ring(context, method, handle, ring);

	if (!ring->header || (query_err && !err))
		*ring = (struct vhca_ring) { .header = &no_ring, .doorbell = ring->doorbell };
	return err ?: query_err;
}

static void vhca_init_locks(void *entry)
{
	struct vhca_object *object = entry;

	if (object->init_locks)
		object->init_locks(object);
}

void *vhca_object_alloc(size_t size, struct vhca_object base)
{
	struct vhca_object *object = calloc(1, size);

	if (object) {
		*object = base;
		vhca_init_locks(object);
	}
	return object;
}

void vhca_object_free(void *entry)
{
	struct vhca_object *object = entry;

	if (object && object->release)
		object->release(object);
	free(object);
}

void *vhca_destroy_begin(struct vhca_destroy *destroy, const void *ibobj,
			 const struct ibv_context *context, uint32_t handle)
{
	struct vhca_table *objects = vhca_objects(context);

	pthread_mutex_lock(&destroys_mutex);
	*destroy = (struct vhca_destroy) {
		ibobj, vhca_table_get(objects, handle), objects, handle, vhca_destroys,
	};
	WRITE_ONCE(vhca_destroys, destroy);
	pthread_mutex_unlock(&destroys_mutex);
	return destroy->object;
}

void vhca_destroy_end(struct vhca_destroy *destroy, int err)
{
	struct vhca_destroy **link = &vhca_destroys;

	if (!err)
		vhca_table_remove(destroy->objects, destroy->handle, destroy->object);

	pthread_mutex_lock(&destroys_mutex);
	while (*link != destroy)
		link = &(*link)->next;
	WRITE_ONCE(*link, destroy->next);
	pthread_mutex_unlock(&destroys_mutex);
}

void *vhca_destroy_find(const void *ibobj)
{
	void *object = NULL;

	pthread_mutex_lock(&destroys_mutex);
	for (struct vhca_destroy *destroy = vhca_destroys; destroy; destroy = destroy->next)
		if (destroy->ibobj == ibobj)
			object = destroy->object;
	pthread_mutex_unlock(&destroys_mutex);
	return object;
}

int vhca_object_add(const void *ibobj, const struct ibv_context *context, uint32_t handle,
		    void *object)
{
	/*
	 * The stock provider frees its structure before the destroy leaves the list, so @ibobj may
	 * have the address of an object that is still listed.
	 */
	if (READ_ONCE(vhca_destroys)) {
		pthread_mutex_lock(&destroys_mutex);
		for (struct vhca_destroy *destroy = vhca_destroys; destroy; destroy = destroy->next)
			if (destroy->ibobj == ibobj)
				destroy->ibobj = NULL;
		pthread_mutex_unlock(&destroys_mutex);
	}
	return vhca_table_set(vhca_objects(context), handle, object);
}

void *vhca_queue_adopt(const struct vhca_queue_type *type, void *ibobj, struct ibv_context *context,
		       uint32_t handle)
{
	void *queue = vhca_object_alloc(type->size, type->base);
	int err = !queue ? ENOMEM :
		  vhca_query_ring(context, type->query, handle, queue + type->ring_offset) ?:
		  vhca_object_add(ibobj, context, handle, queue);

	if (!err)
		return ibobj;

	vhca_object_free(queue);
	type->stock_destroy(ibobj);
	errno = err;
	return NULL;
}

int vhca_queue_destroy(const struct vhca_queue_type *type, void *ibobj,
		       const struct ibv_context *context, uint32_t handle)
{
	struct vhca_destroy destroy;
	void *queue = vhca_destroy_begin(&destroy, ibobj, context, handle);
	int err = type->stock_destroy(ibobj);

	vhca_destroy_end(&destroy, err);
	if (!err)
		vhca_object_free(queue);
	return err;
}

static void vhca_init_context_locks(void *context)
{
	vhca_table_for_each(&((struct vhca_context *)context)->objects, vhca_init_locks);
}

static void vhca_after_fork(void)
{
	pthread_mutex_init(&destroys_mutex, NULL);
	vhca_destroys = NULL;
	vhca_table_for_each(&vhca_contexts, vhca_init_context_locks);
}

static void vhca_watch_forks(void)
{
	pthread_atfork(NULL, NULL, vhca_after_fork);
}

/*
 * The objects that a closed context leaves behind are freed when another context gets the same
 * file descriptor.
 */
static int vhca_prepare_objects(struct ibv_context *context)
{
	void **slot = vhca_table_slot(&vhca_contexts, context->cmd_fd);

	if (!slot)
		return ENOMEM;
	if (!*slot) {
		*slot = calloc(1, sizeof(struct vhca_context));
		return *slot ? 0 : ENOMEM;
	}
	vhca_table_for_each(vhca_objects(context), vhca_object_free);
	vhca_table_clear(vhca_objects(context));
	return 0;
}

static void vhca_open_uar(struct ibv_context *context)
{
	int fd = open("/proc/" VHCA_UAR_FILE, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		vhca_call(context, VHCA_METHOD_BIND_FILE, fd);
	vhca_context_of(context)->uar = fd;
}

void vhca_free_context(struct ibv_context *context)
{
	if (vhca_context_of(context)->uar >= 0)
		close(vhca_context_of(context)->uar);
	vhca_stock.free_context(context);
}

int vhca_context_attach(struct ibv_context *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ibv_context_ops *ops = &context->ops;
	int err = vhca_prepare_objects(context) ?:
		  vhca_call(context, VHCA_METHOD_ATTACH, VHCA_USER_VERSION) ?:
		  vhca_table_set(&checked_contexts, context->cmd_fd,
				 vhca_log_open(context) ? context : NULL);

	if (err)
		return err;

	vhca_open_uar(context);
	pthread_once(&once, vhca_watch_forks);
	ops->poll_cq = vhca_poll_cq;
	ops->req_notify_cq = vhca_req_notify_cq;
	ops->post_send = vhca_post_send;
	ops->post_recv = vhca_post_recv;
	ops->post_srq_recv = vhca_post_srq_recv;
	ops->bind_mw = vhca_bind_mw;
	vhca_extended_install(verbs_get_ctx(context));
	return 0;
}
