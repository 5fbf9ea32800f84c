/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Doorbells.
 *
 * A doorbell has a kind, the number of an object, and an index. It has no
 * answer, and one for an object that does not exist is ignored. It may reach
 * the device late, though before any later command, which is why it carries the
 * index that the driver saw. The driver rings each queue's doorbells in order.
 *
 * All but VHCA_DB_SEND_NOW may be rung in any context.
 */

#ifndef _VHCA_DOORBELL_H
#define _VHCA_DOORBELL_H

enum vhca_doorbell {
	/*
	 * A QP's send queue has WQEs up to this producer index. If the QP has
	 * not reached RTS, the device frees their slots and ignores them. The
	 * same index again tells a check that a post has been refused.
	 */
	VHCA_DB_SEND,
	/* The same, from a caller that can sleep and lends the device its CPU. */
	VHCA_DB_SEND_NOW,
	/*
	 * A QP has new receives. Optional, and without an index: the device
	 * looks for receives when it needs one, and on a timer while it flushes.
	 */
	VHCA_DB_RECV,
	/*
	 * Raise one event for the first CQE beyond this producer index, at once
	 * if there is one already that no event has covered. The index is not
	 * masked, since the ring may go round before the doorbell arrives.
	 */
	VHCA_DB_ARM_NEXT,
	/* The same, but only for a solicited receive or a CQE in error. */
	VHCA_DB_ARM_SOLICITED,
	/* The driver has consumed this many entries of an EQ. */
	VHCA_DB_EQ_UPDATE,
	/*
	 * The same, and raise the vector once: now if the EQ has more entries,
	 * else with the next. An EQ starts out unarmed.
	 */
	VHCA_DB_EQ_ARM,
};

#endif
