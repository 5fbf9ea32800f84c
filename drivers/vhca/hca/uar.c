// SPDX-License-Identifier: GPL-2.0
/*
 * The doorbells of processes. An ioctl of ib_uverbs costs more than a short request does, so each
 * context also has a file that only rings doorbells. It is in /proc, since the kernel revokes such
 * a file when it is removed. An open file of any other kind would keep the module from unloading.
 */

#include <linux/file.h>
#include <linux/magic.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <linux/xarray.h>
#include <vhca/user.h>

#include "uar.h"

#define CACHED_SLOTS 16

struct vhca_uar {
	refcount_t references;	/* of its context, and of each file that is bound to it */
	struct xarray slots;
	/* Direct-mapped, and under the lock of @slots. */
	struct vhca_uar_slot *cache[CACHED_SLOTS];
};

static struct proc_dir_entry *proc_entry;
/* The private data of an open file until it is bound. It has no slots. */
static struct vhca_uar unbound;

struct vhca_uar *vhca_uar_create(void)
{
	struct vhca_uar *uar = kzalloc(sizeof(*uar), GFP_KERNEL_ACCOUNT);

	if (uar) {
		refcount_set(&uar->references, 1);
		xa_init_flags(&uar->slots, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	}
	return uar;
}

static void vhca_uar_put(struct vhca_uar *uar)
{
	if (refcount_dec_and_test(&uar->references)) {
		xa_destroy(&uar->slots);
		kfree(uar);
	}
}

int vhca_uar_add(struct vhca_uar *uar, struct vhca_uar_slot *slot)
{
	int err;

	if (slot->uar)
		return 0;
	refcount_set(&slot->users, 1);
	err = xa_alloc(&uar->slots, &slot->number, slot, xa_limit_31b, GFP_KERNEL);
	if (!err)
		slot->uar = uar;
	return err;
}

/* Waits for the doorbells that are under way. */
void vhca_uar_remove(struct vhca_uar_slot *slot)
{
	if (!slot->uar)
		return;
	xa_lock(&slot->uar->slots);
	__xa_erase(&slot->uar->slots, slot->number);
	slot->uar->cache[slot->number % CACHED_SLOTS] = NULL;
	xa_unlock(&slot->uar->slots);
	if (!refcount_dec_and_test(&slot->users))
		wait_var_event(&slot->users, !atomic_read_acquire(&slot->users.refs));
}

/* For the context. ib_uverbs abandons an object that it cannot destroy, so slots may be left. */
void vhca_uar_destroy(struct vhca_uar *uar)
{
	struct vhca_uar_slot *slot;
	unsigned long number;

	xa_for_each(&uar->slots, number, slot)
		vhca_uar_remove(slot);
	vhca_uar_put(uar);
}

/* Fails like ib_uverbs on a removed device, which is the usual reason for finding no slot. */
int vhca_uar_ring(struct vhca_uar *uar, u64 doorbell)
{
	u64 number = doorbell / VHCA_DOORBELL_STRIDE;
	struct vhca_uar_slot **cached = &uar->cache[number % CACHED_SLOTS], *slot;
	int err;

	xa_lock(&uar->slots);
	if (unlikely(!*cached || (*cached)->number != number))
		*cached = xa_load(&uar->slots, number);
	slot = *cached;
	if (slot)
		refcount_inc(&slot->users);
	xa_unlock(&uar->slots);
	if (!slot)
		return -EIO;

	err = slot->ring(slot, doorbell & VHCA_DOORBELL_SOLICITED);
	if (refcount_dec_and_test(&slot->users)) {
		/* Orders the count before the check for waiters, which uses only its address. */
		smp_mb();
		wake_up_var(&slot->users);
	}
	return err;
}

/* A file that an earlier load of the module has revoked was released, so it is not unbound. */
int vhca_uar_bind_file(struct vhca_uar *uar, u64 fd)
{
	struct file *file = fd <= INT_MAX ? fget(fd) : NULL;
	int err = -EBADF;

	if (!file)
		return err;
	if (file_inode(file)->i_sb->s_magic == PROC_SUPER_MAGIC &&
	    pde_data(file_inode(file)) == &unbound &&
	    cmpxchg(&file->private_data, &unbound, uar) == &unbound) {
		refcount_inc(&uar->references);
		err = 0;
	}
	fput(file);
	return err;
}

static int vhca_uar_open(struct inode *inode, struct file *file)
{
	file->private_data = &unbound;
	return nonseekable_open(inode, file);
}

static int vhca_uar_release(struct inode *inode, struct file *file)
{
	if (file->private_data != &unbound)
		vhca_uar_put(file->private_data);
	file->private_data = NULL;
	return 0;
}

static long vhca_uar_ioctl(struct file *file, unsigned int command, unsigned long doorbell)
{
	if (command != VHCA_IOCTL_RING)
		return -ENOTTY;
	return vhca_uar_ring(READ_ONCE(file->private_data), doorbell);
}

static const struct proc_ops vhca_uar_ops = {
	.proc_open = vhca_uar_open,
	.proc_release = vhca_uar_release,
	.proc_ioctl = vhca_uar_ioctl,
#ifdef CONFIG_COMPAT
	.proc_compat_ioctl = vhca_uar_ioctl,
#endif
};

int __init vhca_uar_init(void)
{
	xa_init(&unbound.slots);
	proc_entry = proc_create_data(VHCA_UAR_FILE, 0444, NULL, &vhca_uar_ops, &unbound);
	return proc_entry ? 0 : -ENOMEM;
}

void vhca_uar_exit(void)
{
	proc_remove(proc_entry);
}
