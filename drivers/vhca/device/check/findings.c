// SPDX-License-Identifier: GPL-2.0

#include "device/mr.h"
#include "findings.h"

struct vdev_findings *vdev_findings_create(void)
{
	struct vdev_findings *findings = kvzalloc(sizeof(*findings), GFP_KERNEL);

	if (findings)
		spin_lock_init(&findings->lock);
	return findings;
}

static struct vhca_finding *find_like(struct vdev_findings *findings,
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

void vdev_report(struct vdev *vdev, const struct vhca_finding *finding)
{
	struct vdev_findings *findings = vdev->findings;
	bool is_note = finding->kind >= VHCA_FIRST_NOTE;
	struct vhca_finding *known;
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	known = find_like(findings, finding);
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

enum vhca_status vdev_check_tally(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev->findings;
	struct vhca_finding_totals *tally = &cmd->totals;
	unsigned long flags;

	if (!findings)
		return VHCA_BAD_STATE;

	spin_lock_irqsave(&findings->lock, flags);
	tally->findings = findings->count;
	tally->lost = findings->lost;
	tally->count = 0;
	for (u32 i = 0; i < findings->count; i++) {
		const struct vhca_finding *finding = &findings->table[i];

		if (finding->owner.pid == tally->pid && (tally->kinds & BIT(finding->kind)))
			tally->count += finding->count;
	}
	spin_unlock_irqrestore(&findings->lock, flags);
	return VHCA_OK;
}

enum vhca_status vdev_check_read(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings = vdev->findings;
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

void vdev_bury_key(struct vdev *vdev, u32 key)
{
	struct vdev_findings *findings = vdev->findings;
	unsigned long flags;

	spin_lock_irqsave(&findings->lock, flags);
	findings->graves[findings->buried++ % VDEV_GRAVES] = key;
	spin_unlock_irqrestore(&findings->lock, flags);
}

bool vdev_key_is_buried(struct vdev *vdev, u32 key)
{
	struct vdev_findings *findings = vdev->findings;
	unsigned long flags;
	bool found = false;

	spin_lock_irqsave(&findings->lock, flags);
	for (u32 i = 0; i < min_t(u32, findings->buried, VDEV_GRAVES) && !found; i++)
		found = vdev_key_index(findings->graves[i]) == vdev_key_index(key);
	spin_unlock_irqrestore(&findings->lock, flags);
	return found;
}
