/* SPDX-License-Identifier: GPL-2.0 */
/* One request that has something wrong with it, and all that both ends then see. */
#ifndef VHCA_TESTS_ERROR_CASE_H
#define VHCA_TESTS_ERROR_CASE_H

#include "binding.h"

/* What a request is like on a given type of QP. A row of errors names those that it needs. */
enum trait {
	RELIABLE = 1 << 0,
	CONNECTED = 1 << 1,
	DATAGRAM = 1 << 2,
	UNSUPPORTED = 1 << 3,	/* the type has no such request; this trait comes alone */
	REACHES_PEER = 1 << 4,
	HAS_LKEY = 1 << 5,
	HAS_RKEY = 1 << 6,
	ANY_LENGTH = 1 << 7,
	TAKES_RECEIVE = 1 << 8,
	FILLS_RECEIVE = 1 << 9,
	WRITES = 1 << 10,	/* to its rkey, with no response */
	FETCHES = 1 << 11,
	HAS_RESPONSE = 1 << 12,
	ONE_WORD = 1 << 13,
	FITS_MW = 1 << 14,
	BINDS = 1 << 15,
	LOCAL_INV = 1 << 16,
	REMOTE_INV = 1 << 17,
};

/* Memory that a request names, and the rights that it needs there. */
struct range {
	struct endpoint *owner;
	struct ibv_sge sge;
	int access;
};

/* For a bind, LOCAL is the memory that the MW is bound to. */
enum place { LOCAL, REMOTE, RECEIVE, PLACES };

/* A case starts out correct, and its row's make_wrong() changes it. */
struct error_case {
	const struct request *request;
	struct endpoint *a, *b;
	struct range ranges[PLACES];
	struct range *range;		/* the one at the row's place */
	int send_flags;
	u32 invalidate_key;		/* 0: that of an MW bound for the purpose */
	struct ibv_ah *ah;		/* NULL: a's own */
	bool no_receive;
};

/* Zero stands for success, for a receive that does not fail, and for no event or drop. */
struct outcome {
	enum ibv_wc_status request, receive;
	enum ibv_event_type event;
	const char *dropped;
	bool filled;	/* the receive fails only once the data is in it */
};

struct expectation {
	enum ibv_wc_status anywhere;	/* the request fails alike on every type */
	struct outcome reliable, unreliable;
};

struct error_row {
	const char *name;
	unsigned int traits;
	enum place place;
	void (*make_wrong)(struct error_case *t);
	const struct expectation *expectation;
};

/* Every right that this kernel knows, for an MR and for a QP. */
int every_mr_right(void);
int every_qp_right(void);

/* Change the length of the message, and of its ranges with it. */
void resize_message(struct error_case *t, u32 length);

/* Try each row with each request that has its traits on tested_type(). */
void run_error_cases(const struct error_row *rows, size_t count);

#endif /* VHCA_TESTS_ERROR_CASE_H */
