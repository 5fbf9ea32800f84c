/* SPDX-License-Identifier: GPL-2.0 */
/* A two-level table that maps small, dense numbers to pointers. No operation takes a lock. */

#ifndef LIBVHCA_TABLE_H
#define LIBVHCA_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* The product is more than a context can have objects, or a process can have files. */
#define VHCA_TABLE_PAGES 4096U
#define VHCA_TABLE_PAGE_ENTRIES 1024U

/* A zeroed table is empty. Pages are freed only by vhca_table_clear(). */
struct vhca_table {
	uint32_t end;	/* no page from here on exists */
	void **pages[VHCA_TABLE_PAGES];
};

static inline void *vhca_table_get(struct vhca_table *table, uint32_t number)
{
	void **page = __atomic_load_n(&table->pages[number / VHCA_TABLE_PAGE_ENTRIES %
						     VHCA_TABLE_PAGES], __ATOMIC_ACQUIRE);

	return page ? __atomic_load_n(&page[number % VHCA_TABLE_PAGE_ENTRIES], __ATOMIC_ACQUIRE) :
		      NULL;
}

/* Returns the address of the entry for @number, or NULL without memory. */
void **vhca_table_slot(struct vhca_table *table, uint32_t number);
/* Returns 0 or ENOMEM. */
int vhca_table_set(struct vhca_table *table, uint32_t number, void *entry);
/* Does nothing if @number maps to something other than @entry by now. */
void vhca_table_remove(struct vhca_table *table, uint32_t number, void *entry);
/* Returns NULL if the table is empty. */
void *vhca_table_first(struct vhca_table *table);
void vhca_table_for_each(struct vhca_table *table, void (*visit)(void *entry));
void vhca_table_clear(struct vhca_table *table);

#endif
