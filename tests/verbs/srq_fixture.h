/* SPDX-License-Identifier: GPL-2.0 */
/* SRQs whose receives each have a buffer of their own, so that a mix-up shows in the data. */
#ifndef VHCA_TESTS_SRQ_FIXTURE_H
#define VHCA_TESTS_SRQ_FIXTURE_H

#include "fixture.h"

/* The ids of receives are below this. */
#define SRQ_IDS 4096

struct ibv_srq *new_srq(u32 depth, u32 sges);
struct ibv_srq_attr query_srq(struct ibv_srq *srq);
int try_resize_srq(struct ibv_srq *srq, u32 depth);
int try_limit_srq(struct ibv_srq *srq, u32 limit);

/* An endpoint with queues of its own, whose ->peer receives from @srq. */
struct endpoint *new_sender_to(struct ibv_srq *srq);

/* Post receives with ids from @first on. */
int try_fill_srq(struct ibv_srq *srq, u32 first, u32 count);
#define fill_srq(srq, first, count) ASSERT_EQ(try_fill_srq(srq, first, count), 0)

/* @sender's next @count messages arrive intact, in the receives from @first on. */
void expect_taken_at(const char *where, struct endpoint *sender, u32 first, u32 count);
#define expect_taken(sender, first, count) expect_taken_at(HERE, sender, first, count)

/*
 * For racing threads: post receives with these ids, and send as many messages.
 * Those may land in another thread's receives, but none in a receive twice.
 */
void fill_srq_and_send(struct endpoint *sender, u32 first, u32 count);
void expect_each_taken_once(u32 count);

#endif /* VHCA_TESTS_SRQ_FIXTURE_H */
