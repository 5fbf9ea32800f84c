// SPDX-License-Identifier: GPL-2.0
/* Stands in for vhca.ko, with the bugs that scripts/run must notice at the end. */
#include <linux/module.h>
#include <linux/slab.h>

static bool warn, leak;
module_param(warn, bool, 0);
module_param(leak, bool, 0);

/* Several, because a stale copy of one pointer would hide its leak. */
static void *blocks[16];

static int __init faulty_init(void)
{
	for (int i = 0; leak && i < ARRAY_SIZE(blocks); i++)
		WRITE_ONCE(blocks[i], kmalloc(64, GFP_KERNEL));
	return 0;
}

static void __exit faulty_exit(void)
{
	WARN_ON(warn);
}

module_init(faulty_init);
module_exit(faulty_exit);
MODULE_DESCRIPTION("A module with bugs");
MODULE_LICENSE("GPL");
