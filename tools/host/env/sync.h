/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Locks, RCU, counts and completions. With one thread there is nobody to wait
 * for, so these only check that the same calls would be right in a kernel.
 */

#ifndef _VHCA_ENV_SYNC_H
#define _VHCA_ENV_SYNC_H

#include "base.h"

struct host_context {
	u32 locks;
	u32 rcu_readers;
	bool in_irq;
	u64 locks_taken;
	u64 atomic_sections;	/* ended by a chance to reschedule */
};

extern struct host_context host_context;

static inline void might_sleep(void)
{
	host_require(!host_context.locks && !host_context.rcu_readers && !host_context.in_irq,
		     "sleeping in atomic context");
}

static inline void cond_resched(void)
{
	might_sleep();
	host_context.atomic_sections++;
}

#define synchronize_rcu() might_sleep()
#define synchronize_rcu_expedited() might_sleep()
#define cpu_relax() host_bug("a spin would never end")

struct host_lock {
	bool held;
};

#define spinlock_t struct host_lock
#define DEFINE_SPINLOCK(name) struct host_lock name

static inline void spin_lock_init(struct host_lock *lock)
{
	lock->held = false;
}

static inline void lockdep_assert_held(const struct host_lock *lock)
{
	host_require(lock->held, "a lock is not held");
}

static inline unsigned long host_lock_take(struct host_lock *lock)
{
	host_require(!lock->held, "a lock is taken twice");
	lock->held = true;
	host_context.locks++;
	host_context.locks_taken++;
	return 0;
}

static inline void spin_lock(struct host_lock *lock)
{
	host_require(!host_context.in_irq, "an interrupt takes a lock that is not irqsave");
	host_lock_take(lock);
}

static inline void spin_unlock(struct host_lock *lock)
{
	lockdep_assert_held(lock);
	lock->held = false;
	host_context.locks--;
}

#define __acquires(...)
#define __releases(...)
#define __acquire(lock) ((void)(lock))
#define __release(lock) ((void)(lock))
#define spin_lock_bh(lock) spin_lock(lock)
#define spin_unlock_bh(lock) spin_unlock(lock)
#define spin_lock_irqsave(lock, flags) ((flags) = host_lock_take(lock))

static inline void spin_unlock_irqrestore(struct host_lock *lock, unsigned long flags)
{
	spin_unlock(lock);
}

#define __rcu

struct rcu_head {
};

static inline void rcu_read_lock(void)
{
	host_context.rcu_readers++;
}

static inline void rcu_read_unlock(void)
{
	host_require(host_context.rcu_readers--, "an RCU reader ends twice");
}

#define rcu_read_lock_held() host_context.rcu_readers
#define RCU_LOCKDEP_WARN(condition, text) host_require(!(condition), text)

static inline void *rcu_dereference(void *pointer)
{
	host_require(host_context.rcu_readers, "an RCU pointer is read outside a reader");
	return pointer;
}

/* The tables alone use this, once for each lookup. */
extern u64 host_lookups;
#define rcu_dereference_raw(pointer) (host_lookups++, pointer)
#define rcu_assign_pointer(place, pointer) WRITE_ONCE(place, pointer)

#define rcu_replace_pointer(place, pointer, condition) \
	((void)(condition), __atomic_exchange_n(&(place), pointer, __ATOMIC_RELAXED))

#define atomic_t int
#define atomic_read(counter) READ_ONCE(*(counter))
#define atomic_set(counter, value) WRITE_ONCE(*(counter), value)
#define atomic_xchg(counter, value) __atomic_exchange_n(counter, value, __ATOMIC_RELAXED)
#define atomic_read_acquire(counter) atomic_read(counter)
#define atomic_set_release(counter, value) atomic_set(counter, value)
#define atomic_inc(counter) ((void)++*(counter))
#define atomic_fetch_or_release(bits, counter) atomic_or(bits, counter)
#define atomic_dec(counter) ((void)--*(counter))
#define atomic_or(bits, counter) ((void)(*(counter) |= (bits)))
#define atomic_dec_return_release(counter) (--*(counter))
#define atomic_cmpxchg(counter, old, new) __sync_val_compare_and_swap(counter, old, new)

static inline bool atomic_inc_unless_negative(int *counter)
{
	return *counter >= 0 && ++*counter;
}

static inline int atomic_dec_if_positive(int *counter)
{
	return *counter > 0 ? --*counter : -1;
}

/* These work on DMA memory, which other processes may share. */
#define atomic64_t u64
#define atomic64_set_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define atomic64_read(word) READ_ONCE(*(word))
#define atomic64_add(amount, word) __sync_fetch_and_add(word, amount)
#define atomic64_read_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define atomic64_inc_return(word) __sync_add_and_fetch(word, 1)

static inline u64 atomic64_cmpxchg(u64 *word, u64 compare, u64 swap)
{
	return __sync_val_compare_and_swap(word, compare, swap);
}

static inline u64 atomic64_fetch_add(u64 add, u64 *word)
{
	return __sync_fetch_and_add(word, add);
}

#define refcount_t u32

static inline void refcount_set(u32 *references, u32 count)
{
	*references = count;
}

static inline bool refcount_inc_not_zero(u32 *references)
{
	return *references && ++*references;
}

static inline bool refcount_dec_and_test(u32 *references)
{
	host_require(*references, "a reference is dropped twice");
	return !--*references;
}

struct completion {
	bool done;
};

static inline void init_completion(struct completion *completion)
{
	completion->done = false;
}

static inline void complete(struct completion *completion)
{
	completion->done = true;
}

static inline void wait_for_completion(struct completion *completion)
{
	might_sleep();
	host_require(completion->done, "a wait would never end");
}

#endif
