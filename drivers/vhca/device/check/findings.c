// SPDX-License-Identifier: GPL-2.0
/* What one check has found, and the freed keys that it remembers in order to explain a bad one. */

#include "check.h"

#define FREED_KEYS 256

struct vdev_findings {
	spinlock_t lock;	/* for all fields; innermost, and irqsave */
	u32 count;
	u32 notes;		/* among @count */
	u64 lost;
	struct vhca_finding table[VHCA_FINDING_TABLE];
	u32 freed;
	u32 freed_keys[FREED_KEYS];	/* the latest */
};

struct vdev_findings *vdev_findings_create(void)
{
	struct vdev_findings *findings = kvzalloc(sizeof(*findings), GFP_KERNEL);

	if (findings)
		spin_lock_init(&findings->lock);
	return findings;
}

static struct vhca_finding *vdev_findings_find(struct vdev_findings *findings,
					       const struct vhca_finding *finding)
{
	for (u32 i = findings->count; i--;) {
		struct vhca_finding *known = &findings->table[i];

		if (known->kind == finding->kind && known->reason == finding->reason &&
		    !memcmp(&known->owner, &finding->owner, sizeof(known->owner)))
			return known;
	}
	return NULL;
}

void vdev_findings_add(struct vdev *vdev, const struct vhca_finding *finding)
{
	struct vdev_findings *findings = vdev_checker(vdev)->findings;
	bool is_note = finding->kind >= VHCA_FIRST_NOTE;
	struct vhca_finding *known;
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	known = vdev_findings_find(findings, finding);
	if (!known && (is_note ? findings->notes < VHCA_MAX_NOTES :
				 findings->count - findings->notes < VHCA_MAX_FINDINGS)) {
		findings->notes += is_note;
		known = &findings->table[findings->count++];
		*known = *finding;
	}
	if (known)
		known->count++;
	else if (!is_note)
		findings->lost++;
	spin_unlock_irqrestore(&findings->lock, flags);
}

enum vhca_status vdev_findings_count(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev_checker(vdev)->findings;
	struct vhca_finding_totals *totals = &cmd->totals;
	unsigned long flags;

	if (!findings)
		return VHCA_BAD_STATE;

	spin_lock_irqsave(&findings->lock, flags);
	totals->findings = findings->count;
	totals->lost = findings->lost;
	totals->count = 0;
	for (u32 i = 0; i < findings->count; i++) {
		const struct vhca_finding *finding = &findings->table[i];

		if (finding->owner.pid == totals->pid && (totals->kinds & BIT(finding->kind)))
			totals->count += finding->count;
	}
	spin_unlock_irqrestore(&findings->lock, flags);
	return VHCA_OK;
}

enum vhca_status vdev_findings_read(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev_checker(vdev)->findings;
	unsigned long flags;
	bool exists;

	if (!findings)
		return VHCA_BAD_STATE;

	spin_lock_irqsave(&findings->lock, flags);
	exists = cmd->object < findings->count;
	if (exists)
		cmd->finding = findings->table[cmd->object];
	spin_unlock_irqrestore(&findings->lock, flags);
	return exists ? VHCA_OK : VHCA_BAD_OBJECT;
}

void vdev_findings_add_freed_key(struct vdev *vdev, u32 key)
{
	struct vdev_findings *findings = vdev_checker(vdev)->findings;
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	findings->freed_keys[findings->freed++ % FREED_KEYS] = key;
	spin_unlock_irqrestore(&findings->lock, flags);
}

bool vdev_findings_key_was_freed(struct vdev *vdev, u32 key)
{
	struct vdev_findings *findings = vdev_checker(vdev)->findings;
	unsigned long flags;
	bool found = false;

	spin_lock_irqsave(&findings->lock, flags);
	for (u32 i = 0; i < min_t(u32, findings->freed, FREED_KEYS) && !found; i++)
		found = vdev_mr_index(findings->freed_keys[i]) == vdev_mr_index(key);
	spin_unlock_irqrestore(&findings->lock, flags);
	return found;
}
