// SPDX-License-Identifier: GPL-2.0
/* Each check's table of findings, and the freed keys that explain a bad one. */

#include "check.h"

#define FREED_KEYS 256

enum vdev_room { VDEV_ROOM_FINDINGS, VDEV_ROOM_NOTES, VDEV_ROOM_ORDERINGS, VDEV_ROOMS };

struct vdev_check {
	struct list_head link;
	u32 id;
	u32 seed;
	bool is_running;
	bool limits_orderings;	/* to those in @allowed */
	u32 allowed_count;
	struct vhca_allowed_ordering allowed[VHCA_MAX_ORDERINGS];
	u32 count;
	u32 used[VDEV_ROOMS];	/* their sum is @count */
	u64 lost;
	struct vhca_finding table[VHCA_FINDING_TABLE];
};

/* Only commands add, remove, start and stop checks, so they can read the list without the lock. */
struct vdev_findings {
	spinlock_t lock;	/* for all fields, and the checks'; innermost, and irqsave */
	struct list_head checks;	/* in the order of their starts */
	u32 check_count;
	u32 freed;
	u32 freed_keys[FREED_KEYS];	/* the latest */
};

static struct vdev_findings *vdev_findings(const struct vdev *vdev)
{
	return vdev_checker(vdev)->findings;
}

struct vdev_findings *vdev_findings_create(void)
{
	struct vdev_findings *findings = kzalloc(sizeof(*findings), GFP_KERNEL);

	if (findings) {
		spin_lock_init(&findings->lock);
		INIT_LIST_HEAD(&findings->checks);
	}
	return findings;
}

void vdev_findings_destroy(struct vdev_findings *findings)
{
	struct vdev_check *check, *next;

	if (!findings)
		return;
	list_for_each_entry_safe(check, next, &findings->checks, link)
		kvfree(check);
	kfree(findings);
}

static struct vdev_check *vdev_findings_check(struct vdev_findings *findings, u32 id)
{
	struct vdev_check *check;

	list_for_each_entry(check, &findings->checks, link)
		if (check->id == id)
			return check;
	return NULL;
}

/* Either may be NULL. */
static void vdev_findings_replace(struct vdev_findings *findings, struct vdev_check *old,
				  struct vdev_check *new)
{
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	if (old)
		list_del_init(&old->link);
	if (new)
		list_add_tail(&new->link, &findings->checks);
	findings->check_count += !!new - !!old;
	spin_unlock_irqrestore(&findings->lock, flags);
}

enum vhca_status vdev_findings_start(struct vdev *vdev, u32 id, u32 seed,
				     bool (*attach)(struct vdev *vdev))
{
	struct vdev_findings *findings = vdev_findings(vdev);
	struct vdev_check *old = vdev_findings_check(findings, id), *check;

	if (old && old->is_running)
		return VHCA_IN_USE;
	if (!old && findings->check_count == VHCA_MAX_CHECKS)
		return VHCA_NO_RESOURCES;
	check = kvzalloc(sizeof(*check), GFP_KERNEL);
	if (!check)
		return VHCA_NO_RESOURCES;

	check->id = id;
	check->seed = seed;
	check->is_running = true;
	vdev_findings_replace(findings, old, check);
	if (attach(vdev)) {
		kvfree(old);
		return VHCA_OK;
	}
	vdev_findings_replace(findings, check, old);
	kvfree(check);
	return VHCA_NO_RESOURCES;
}

void vdev_findings_stop(struct vdev *vdev, u32 id)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	vdev_findings_check(findings, id)->is_running = false;
	spin_unlock_irqrestore(&findings->lock, flags);
}

bool vdev_findings_is_running(struct vdev *vdev, u32 id)
{
	const struct vdev_check *check = vdev_findings_check(vdev_findings(vdev), id);

	return check && check->is_running;
}

u32 vdev_findings_running(struct vdev *vdev)
{
	struct vdev_check *check;
	u32 count = 0;

	list_for_each_entry(check, &vdev_findings(vdev)->checks, link)
		count += check->is_running;
	return count;
}

enum vhca_status vdev_findings_free(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_check *check = vdev_findings_check(vdev_findings(vdev), cmd->object);

	if (check && check->is_running)
		return VHCA_IN_USE;
	vdev_findings_replace(vdev_findings(vdev), check, NULL);
	kvfree(check);
	return VHCA_OK;
}

enum vhca_status vdev_findings_allow(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	struct vdev_check *check = vdev_findings_check(findings, cmd->object);
	unsigned long flags;

	if (!check)
		return VHCA_BAD_STATE;
	if (cmd->allowed.ordering >= VHCA_ORDERINGS)
		return VHCA_BAD_PARAMETER;
	if (check->allowed_count == VHCA_MAX_ORDERINGS)
		return VHCA_NO_RESOURCES;

	spin_lock_irqsave(&findings->lock, flags);
	check->limits_orderings = true;
	if (cmd->allowed.ordering != VHCA_ORDER_NONE)
		check->allowed[check->allowed_count++] = cmd->allowed;
	spin_unlock_irqrestore(&findings->lock, flags);
	return VHCA_OK;
}

/* The check in whose process tree @owner is, if that check still exists. */
static struct vdev_check *vdev_findings_own(struct vdev_findings *findings,
					    const struct vhca_owner *owner)
{
	return owner->check ? vdev_findings_check(findings, owner->check) : NULL;
}

static struct vdev_check *vdev_findings_chooser(struct vdev_findings *findings,
						const struct vhca_owner *owner)
{
	struct vdev_check *own = vdev_findings_own(findings, owner), *check;

	if (own)
		return own;
	list_for_each_entry(check, &findings->checks, link)
		if (check->is_running)
			return check;
	return NULL;
}

u32 vdev_findings_seed(struct vdev *vdev, const struct vhca_owner *owner)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	const struct vdev_check *check;
	unsigned long flags;
	u32 seed;

	spin_lock_irqsave(&findings->lock, flags);
	check = vdev_findings_chooser(findings, owner);
	seed = check ? check->seed : 0;
	spin_unlock_irqrestore(&findings->lock, flags);
	return seed;
}

static struct vhca_finding *vdev_findings_find(struct vdev_check *check,
					       const struct vhca_finding *finding)
{
	for (u32 i = check->count; i--;) {
		struct vhca_finding *known = &check->table[i];

		if (known->kind == finding->kind && known->reason == finding->reason &&
		    known->stack == finding->stack &&
		    !memcmp(&known->owner, &finding->owner, sizeof(known->owner)))
			return known;
	}
	return NULL;
}

static void vdev_findings_record(struct vdev_check *check, const struct vhca_finding *finding)
{
	static const u32 sizes[VDEV_ROOMS] = {
		VHCA_MAX_FINDINGS, VHCA_MAX_NOTES, VHCA_MAX_ORDERINGS,
	};
	enum vdev_room room = finding->kind == VHCA_FOUND_ORDERING ? VDEV_ROOM_ORDERINGS :
			      finding->kind >= VHCA_FIRST_NOTE ? VDEV_ROOM_NOTES :
								 VDEV_ROOM_FINDINGS;
	struct vhca_finding *known;

	if (!check->is_running)
		return;
	known = vdev_findings_find(check, finding);
	if (!known && check->used[room] < sizes[room]) {
		check->used[room]++;
		known = &check->table[check->count++];
		*known = *finding;
	}
	if (known)
		known->count++;
	else if (room == VDEV_ROOM_FINDINGS)
		check->lost++;
}

void vdev_findings_add(struct vdev *vdev, const struct vhca_finding *finding)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	struct vdev_check *own, *check;
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	own = vdev_findings_own(findings, &finding->owner);
	list_for_each_entry(check, &findings->checks, link)
		if (!own || check == own)
			vdev_findings_record(check, finding);
	spin_unlock_irqrestore(&findings->lock, flags);
}

static bool vdev_findings_allows(const struct vdev_check *check,
				 const struct vhca_finding *ordering)
{
	for (u32 i = 0; i < check->allowed_count; i++)
		if (check->allowed[i].ordering == ordering->reason &&
		    check->allowed[i].stack == ordering->stack)
			return true;
	return !check->limits_orderings;
}

bool vdev_findings_use_ordering(struct vdev *vdev, struct vhca_finding *ordering)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	struct vdev_check *check;
	unsigned long flags;
	bool is_allowed;

	ordering->kind = VHCA_FOUND_ORDERING;
	spin_lock_irqsave(&findings->lock, flags);
	check = vdev_findings_chooser(findings, &ordering->owner);
	is_allowed = check && vdev_findings_allows(check, ordering);
	if (is_allowed)
		vdev_findings_record(check, ordering);
	spin_unlock_irqrestore(&findings->lock, flags);
	return is_allowed;
}

enum vhca_status vdev_findings_count(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	struct vdev_check *check = vdev_findings_check(findings, cmd->object);
	struct vhca_finding_totals *totals = &cmd->totals;
	unsigned long flags;

	if (!check)
		return VHCA_BAD_STATE;

	spin_lock_irqsave(&findings->lock, flags);
	totals->findings = check->count;
	totals->lost = check->lost;
	totals->count = 0;
	for (u32 i = 0; i < check->count; i++) {
		const struct vhca_finding *finding = &check->table[i];

		if (finding->owner.pid == totals->pid && (totals->kinds & BIT(finding->kind)))
			totals->count += finding->count;
	}
	spin_unlock_irqrestore(&findings->lock, flags);
	return VHCA_OK;
}

enum vhca_status vdev_findings_read(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	struct vdev_check *check = vdev_findings_check(findings, cmd->finding.owner.check);
	unsigned long flags;
	bool exists;

	if (!check)
		return VHCA_BAD_STATE;

	spin_lock_irqsave(&findings->lock, flags);
	exists = cmd->object < check->count;
	if (exists)
		cmd->finding = check->table[cmd->object];
	spin_unlock_irqrestore(&findings->lock, flags);
	return exists ? VHCA_OK : VHCA_BAD_OBJECT;
}

void vdev_findings_add_freed_key(struct vdev *vdev, u32 key)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	findings->freed_keys[findings->freed++ % FREED_KEYS] = key;
	spin_unlock_irqrestore(&findings->lock, flags);
}

bool vdev_findings_key_was_freed(struct vdev *vdev, u32 key)
{
	struct vdev_findings *findings = vdev_findings(vdev);
	unsigned long flags;
	bool found = false;

	spin_lock_irqsave(&findings->lock, flags);
	for (u32 i = 0; i < min_t(u32, findings->freed, FREED_KEYS) && !found; i++)
		found = vdev_mr_index(findings->freed_keys[i]) == vdev_mr_index(key);
	spin_unlock_irqrestore(&findings->lock, flags);
	return found;
}
