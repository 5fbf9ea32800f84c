// SPDX-License-Identifier: GPL-2.0
/* Event queues: ownership, interrupts, and events that find no room. */

#include "device/queue/eq.h"
#include "rig/rig.h"

#define SOURCES 5
#define MAX_EVENTS 4096

static void raise_event(struct cq *cq)
{
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	ASSERT(cq_inject(cq, 0, CQE_PLAIN));
	cq_drain(cq);
}

static u32 interrupts(struct eq *eq)
{
	return host_take_interrupts(&eq->adapter->host, eq->number);
}

TEST(eq_owner_bit_flips_with_each_pass)
{
	struct eq *eq = eq_create(adapter_create(), 2, 4);
	struct vhca_eqe *slots = (void *)eq->memory->page[0];
	struct cq *cq = cq_create_on(eq, 1, 0);

	for (u32 i = 0; i < 12; i++) {
		u8 owner = i < 4 || i >= 8;

		ASSERT_EQ(slots[i % 4].owner, !owner);
		raise_event(cq);
		ASSERT_EQ(slots[i % 4].owner, owner);
		EXPECT_EVENT(eq, COMPLETION, cq->number);
	}
}

TEST(rule12_an_event_raised_while_the_eq_is_unarmed_interrupts_afterwards)
{
	struct eq *eq = adapter_create()->completions;
	struct cq *cq = cq_create_on(eq, 1, 0);

	eq_ring(eq, VHCA_DB_EQ_ARM);
	ASSERT_EQ(interrupts(eq), 0);
	raise_event(cq);
	ASSERT_EQ(interrupts(eq), 1);
	ASSERT_EQ(eq_drain(eq), 1);

	raise_event(cq);
	ASSERT_EQ(interrupts(eq), 0);
	eq_ring(eq, VHCA_DB_EQ_ARM);
	ASSERT_EQ(interrupts(eq), 1);
}

TEST(rule11_a_full_eq_serves_its_waiting_cqs_in_turn)
{
	struct eq *eq = eq_create(adapter_create(), 2, 1);
	struct cq *busy = cq_create_on(eq, 1, 0), *quiet = cq_create_on(eq, 1, 0);

	for (int i = 0; i < 4; i++)
		raise_event(busy);
	raise_event(quiet);
	ASSERT_EQ(counter(eq->adapter, VHCA_COUNT_EQ_FULL_DEFERRALS), 4);

	EXPECT_EVENT(eq, COMPLETION, busy->number);
	EXPECT_EVENT(eq, COMPLETION, busy->number);
	EXPECT_EVENT(eq, COMPLETION, quiet->number);
	ASSERT_EQ(eq_drain(eq), 2);
}

struct model {
	struct eq *eq;
	struct cq *cqs[SOURCES];
	u32 deferred[SOURCES];
	/* Sources with deferred events, in turn. */
	u32 waiters[SOURCES];
	u32 waiting;
	/* Every event that should be in memory by now. These counts start at zero. */
	u32 objects[MAX_EVENTS];
	u32 written;
	u32 polled;
	u32 reported;
	u32 deferrals;
	bool armed;
};

static void remove_waiter(struct model *model, u32 source)
{
	u32 kept = 0;

	for (u32 i = 0; i < model->waiting; i++)
		if (model->waiters[i] != source)
			model->waiters[kept++] = model->waiters[i];
	model->waiting = kept;
}

static bool has_room(const struct model *model)
{
	return model->written - model->reported < model->eq->entries;
}

static void step_event(struct model *model, u32 source)
{
	raise_event(model->cqs[source]);
	model->deferrals += !has_room(model);
	if (!model->deferred[source]++)
		model->waiters[model->waiting++] = source;
}

static void step_replace(struct model *model, u32 source)
{
	MUST(model->eq->adapter, DESTROY_CQ, model->cqs[source]->number);
	model->cqs[source] = cq_create_on(model->eq, 1, 0);
	model->deferred[source] = 0;
	remove_waiter(model, source);
}

static void step_poll(struct model *model)
{
	struct vhca_eqe eqe;
	bool found = eq_poll(model->eq, &eqe);

	ASSERT_EQ(found, model->polled < model->written);
	if (found) {
		ASSERT_EQ(eqe.type, VHCA_EQE_COMPLETION);
		ASSERT_EQ(eqe.object, model->objects[model->polled++]);
	}
}

static void step_doorbell(struct model *model, enum vhca_doorbell kind)
{
	eq_ring(model->eq, kind);
	model->reported = model->polled;
	model->armed |= kind == VHCA_DB_EQ_ARM;
}

/* An index just outside the range from the last one to the device's own. */
static void step_impossible_doorbell(struct model *model)
{
	struct eq *eq = model->eq;
	u32 index = one_in(2) ? model->written + 1 : model->reported - 1;

	doorbell(eq->adapter, VHCA_DB_EQ_UPDATE, eq->number, eq->consumed - model->polled + index);
}

static void catch_up(struct model *model)
{
	struct adapter *adapter = model->eq->adapter;
	bool interrupt;

	while (model->waiting && has_room(model)) {
		u32 source = model->waiters[0];

		model->objects[model->written++] = model->cqs[source]->number;
		remove_waiter(model, source);
		if (--model->deferred[source])
			model->waiters[model->waiting++] = source;
	}
	interrupt = model->armed && model->written > model->reported;
	model->armed &= !interrupt;

	ASSERT_EQ(interrupts(model->eq), interrupt);
	ASSERT_EQ(counter(adapter, VHCA_COUNT_EQES), model->written);
	ASSERT_EQ(counter(adapter, VHCA_COUNT_EQ_FULL_DEFERRALS), model->deferrals);
}

static void random_step(struct model *model, u32 events_in_100)
{
	if (one_in(50))
		step_replace(model, random_below(SOURCES));
	else if (one_in(50))
		step_impossible_doorbell(model);
	else if (random_below(100) < events_in_100)
		step_event(model, random_below(SOURCES));
	else if (one_in(4))
		step_doorbell(model, one_in(2) ? VHCA_DB_EQ_ARM : VHCA_DB_EQ_UPDATE);
	else
		step_poll(model);
	catch_up(model);
}

TEST(rule11_an_eq_loses_no_event_and_is_never_overrun)
{
	for (u32 round = 0; round < 100; round++) {
		struct adapter *adapter = adapter_create();
		struct model model = {};
		struct vdev_eq *device_eq;
		u32 events_in_100;

		random_round(round);
		events_in_100 = random_between(20, 70);
		model.eq = eq_create(adapter, 2, 1 << (one_in(8) ? 10 : random_below(6)));
		for (u32 i = 0; i < SOURCES; i++)
			model.cqs[i] = cq_create_on(model.eq, 1, 0);

		/*
		 * Start two passes before the counts wrap, where the owner bits are as in a new EQ.
		 */
		model.eq->consumed = -2 * model.eq->entries;
		device_eq = vdev_table_find(&adapter->vdev->eqs, 2);
		device_eq->produced = model.eq->consumed;
		device_eq->consumed = model.eq->consumed;

		for (u32 step = 0; step < MAX_EVENTS; step++)
			random_step(&model, events_in_100);
		while (model.reported < model.written) {
			step_poll(&model);
			step_doorbell(&model, VHCA_DB_EQ_UPDATE);
			catch_up(&model);
		}
		ASSERT_EQ(eq_drain(model.eq), 0);
		adapter_destroy(adapter);
	}
}
