// SPDX-License-Identifier: GPL-2.0
/* The driver's side of include/vhca/user.h: the methods that libvhca calls. */

#define UVERBS_MODULE_NAME vhca_user
#include <linux/ctype.h>
#include <rdma/uverbs_named_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "hca/check.h"
#include "verbs.h"

#define CLOCK_TRIES 3

#define HANDLE(type) \
	UVERBS_ATTR_IDR(VHCA_ATTR_HANDLE, UVERBS_OBJECT_##type, UVERBS_ACCESS_READ, UA_MANDATORY)
#define VALUE UVERBS_ATTR_PTR_IN(VHCA_ATTR_VALUE, UVERBS_ATTR_TYPE(u64), UA_MANDATORY)
#define RESULT(type) \
	UVERBS_ATTR_PTR_OUT(VHCA_ATTR_RESULT, UVERBS_ATTR_TYPE(struct type), UA_MANDATORY)

/* For a method that has a VALUE and names no object. */
static struct vhca_ucontext *vhca_user_context(struct uverbs_attr_bundle *attrs, u64 *value)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);

	if (uverbs_copy_from(value, attrs, VHCA_ATTR_VALUE))
		return ERR_PTR(-EINVAL);
	return IS_ERR(context) ? ERR_CAST(context) : vhca_to_ucontext(context);
}

static int UVERBS_HANDLER(VHCA_METHOD_ATTACH)(struct uverbs_attr_bundle *attrs)
{
	u64 version;
	struct vhca_ucontext *context = vhca_user_context(attrs, &version);

	if (IS_ERR(context))
		return PTR_ERR(context);
	if (version != VHCA_USER_VERSION)
		return -EPROTO;

	WRITE_ONCE(context->has_library, true);
	return 0;
}

static int UVERBS_HANDLER(VHCA_METHOD_BIND_FILE)(struct uverbs_attr_bundle *attrs)
{
	u64 fd;
	struct vhca_ucontext *context = vhca_user_context(attrs, &fd);

	return PTR_ERR_OR_ZERO(context) ?: vhca_uar_bind_file(context->uar, fd);
}

static int UVERBS_HANDLER(VHCA_METHOD_RING)(struct uverbs_attr_bundle *attrs)
{
	u64 doorbell;
	struct vhca_ucontext *context = vhca_user_context(attrs, &doorbell);

	return PTR_ERR_OR_ZERO(context) ?: vhca_uar_ring(context->uar, doorbell);
}

/*
 * Also gives the object its @doorbell, if it is of a kind that has one. @mutex keeps out a resize,
 * which would replace @ring, and another query.
 */
static int vhca_user_describe_ring(struct uverbs_attr_bundle *attrs, const struct vhca_ring *ring,
				   struct mutex *mutex, struct vhca_uar_slot *doorbell,
				   struct vhca_user_ring *result)
{
	int err = 0;

	mutex_lock(mutex);
	*result = vhca_ring_for_library(ring);
	if (doorbell) {
		err = vhca_uar_add(vhca_to_ucontext(attrs->context)->uar, doorbell);
		result->doorbell = doorbell->number * VHCA_DOORBELL_STRIDE;
	}
	mutex_unlock(mutex);
	return err;
}

static int UVERBS_HANDLER(VHCA_METHOD_QUERY_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_cq *cq = vhca_to_cq(uverbs_attr_get_obj(attrs, VHCA_ATTR_HANDLE));
	struct vhca_user_ring result;
	int err = vhca_user_describe_ring(attrs, &cq->ring, &cq->mutex, &cq->doorbell, &result);

	result.number = cq->cqn;
	return err ?: uverbs_copy_to(attrs, VHCA_ATTR_RESULT, &result, sizeof(result));
}

static int UVERBS_HANDLER(VHCA_METHOD_QUERY_SRQ)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_srq *srq = vhca_to_srq(uverbs_attr_get_obj(attrs, VHCA_ATTR_HANDLE));
	struct vhca_user_ring result;

	vhca_user_describe_ring(attrs, &srq->wq.ring, &srq->mutex, NULL, &result);
	result.number = srq->srqn;
	return uverbs_copy_to(attrs, VHCA_ATTR_RESULT, &result, sizeof(result));
}

static int UVERBS_HANDLER(VHCA_METHOD_QUERY_QP)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_qp *qp = vhca_to_qp(uverbs_attr_get_obj(attrs, VHCA_ATTR_HANDLE));
	struct vhca_user_qp result = { .max_inline = qp->max_inline };

	if (!qp->ibqp.srq)
		result.rq = vhca_ring_for_library(&qp->rq.ring);
	return vhca_user_describe_ring(attrs, &qp->sq.ring, &qp->mutex, &qp->doorbell,
				       &result.sq) ?:
	       uverbs_copy_to(attrs, VHCA_ATTR_RESULT, &result, sizeof(result));
}

static int UVERBS_HANDLER(VHCA_METHOD_QUERY_AH)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_ah *ah = vhca_to_ah(uverbs_attr_get_obj(attrs, VHCA_ATTR_HANDLE));
	struct vhca_user_ah result = { .av = ah->av, .number = ah->number };

	return uverbs_copy_to(attrs, VHCA_ATTR_RESULT, &result, sizeof(result));
}

static int UVERBS_HANDLER(VHCA_METHOD_POLLED)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_cq *cq = vhca_to_cq(uverbs_attr_get_obj(attrs, VHCA_ATTR_HANDLE));
	struct vhca_command cmd = { .opcode = VHCA_CMD_POLLED, .object = cq->cqn };
	u64 index;

	if (uverbs_copy_from(&index, attrs, VHCA_ATTR_VALUE))
		return -EINVAL;
	cmd.value = index;
	return vhca_cmd(vhca_to_dev(cq->ibcq.device), &cmd);
}

static int UVERBS_HANDLER(VHCA_METHOD_TIMESTAMP_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_cq *cq = vhca_to_cq(uverbs_attr_get_obj(attrs, VHCA_ATTR_HANDLE));
	struct vhca_command cmd = { .opcode = VHCA_CMD_TIMESTAMP_CQ, .object = cq->cqn };

	return vhca_cmd(vhca_to_dev(cq->ibcq.device), &cmd);
}

/* The device of a method that names no object. */
static struct vhca_dev *vhca_user_device(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);

	return IS_ERR(context) ? ERR_CAST(context) : vhca_to_dev(context->device);
}

/* Of a few tries, the quickest is the one that is least likely to have been interrupted. */
static int UVERBS_HANDLER(VHCA_METHOD_QUERY_CLOCK)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_CLOCK };
	struct vhca_dev *dev = vhca_user_device(attrs);
	struct vhca_user_clock result = {};
	u64 quickest = U64_MAX;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	for (int i = 0; i < CLOCK_TRIES; i++) {
		u64 start = ktime_get_real_ns(), took;
		int err = vhca_cmd(dev, &cmd);

		if (err)
			return err;
		took = ktime_get_real_ns() - start;
		if (took <= quickest)
			result = (struct vhca_user_clock) { cmd.ticks, start + took / 2 };
		quickest = min(quickest, took);
	}
	return uverbs_copy_to(attrs, VHCA_ATTR_RESULT, &result, sizeof(result));
}

static int UVERBS_HANDLER(VHCA_METHOD_QUERY_CHECK)(struct uverbs_attr_bundle *attrs)
{
	struct vhca_dev *dev = vhca_user_device(attrs);
	struct vhca_user_check *result;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	if (!vhca_check_is_running(dev))
		return -ENOTCONN;
	result = uverbs_alloc(attrs, sizeof(*result));
	if (IS_ERR(result))
		return PTR_ERR(result);
	return vhca_check_query(dev, result) ?:
	       uverbs_copy_to(attrs, VHCA_ATTR_RESULT, result, sizeof(*result));
}

static int UVERBS_HANDLER(VHCA_METHOD_LOG)(struct uverbs_attr_bundle *attrs)
{
	const char *text = uverbs_attr_get_alloced_ptr(attrs, VHCA_ATTR_TEXT);
	int length = uverbs_attr_get_len(attrs, VHCA_ATTR_TEXT);
	struct vhca_dev *dev = vhca_user_device(attrs);
	char *line, name[TASK_COMM_LEN];
	int used;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	if (!vhca_check_is_running(dev))
		return -ENOTCONN;
	for (int i = 0; i < length; i++)
		if (!isascii(text[i]) || !isprint(text[i]))
			return -EINVAL;
	line = uverbs_alloc(attrs, length + VHCA_LOG_RECORD - VHCA_MAX_LOG_LINE);
	if (IS_ERR(line))
		return PTR_ERR(line);

	get_task_comm(name, current->group_leader);
	used = sprintf(line, "log pid=%d owner=", task_tgid_nr(current));
	used += vhca_escape_name(name, line + used);
	line[used++] = ' ';
	memcpy(line + used, text, length);
	line[used + length] = '\n';
	return vhca_check_log(dev, line, used + length + 1);
}

DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_ATTACH, VALUE);
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_QUERY_CQ, HANDLE(CQ), RESULT(vhca_user_ring));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_QUERY_SRQ, HANDLE(SRQ), RESULT(vhca_user_ring));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_QUERY_QP, HANDLE(QP), RESULT(vhca_user_qp));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_QUERY_AH, HANDLE(AH), RESULT(vhca_user_ah));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_BIND_FILE, VALUE);
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_RING, VALUE);
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_POLLED, HANDLE(CQ), VALUE);
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_QUERY_CLOCK, RESULT(vhca_user_clock));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_TIMESTAMP_CQ, HANDLE(CQ));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_QUERY_CHECK, RESULT(vhca_user_check));
DECLARE_UVERBS_NAMED_METHOD(VHCA_METHOD_LOG,
			    UVERBS_ATTR_PTR_IN(VHCA_ATTR_TEXT,
					       UVERBS_ATTR_SIZE(1, VHCA_MAX_LOG_LINE), UA_MANDATORY,
					       UA_ALLOC_AND_COPY));

DECLARE_UVERBS_GLOBAL_METHODS(VHCA_OBJECT_LIBRARY,
			      &UVERBS_METHOD(VHCA_METHOD_ATTACH),
			      &UVERBS_METHOD(VHCA_METHOD_QUERY_CQ),
			      &UVERBS_METHOD(VHCA_METHOD_QUERY_SRQ),
			      &UVERBS_METHOD(VHCA_METHOD_QUERY_QP),
			      &UVERBS_METHOD(VHCA_METHOD_QUERY_AH),
			      &UVERBS_METHOD(VHCA_METHOD_BIND_FILE),
			      &UVERBS_METHOD(VHCA_METHOD_RING),
			      &UVERBS_METHOD(VHCA_METHOD_POLLED));
DECLARE_UVERBS_GLOBAL_METHODS(VHCA_OBJECT_CHECK,
			      &UVERBS_METHOD(VHCA_METHOD_QUERY_CHECK),
			      &UVERBS_METHOD(VHCA_METHOD_LOG));
DECLARE_UVERBS_GLOBAL_METHODS(VHCA_OBJECT_CLOCK,
			      &UVERBS_METHOD(VHCA_METHOD_QUERY_CLOCK),
			      &UVERBS_METHOD(VHCA_METHOD_TIMESTAMP_CQ));

const struct uapi_definition vhca_user_methods[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(VHCA_OBJECT_LIBRARY),
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(VHCA_OBJECT_CHECK),
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(VHCA_OBJECT_CLOCK),
	{}
};
