// SPDX-License-Identifier: GPL-2.0
/*
 * The file "check". A write starts or stops a check, and a read returns its findings, each as a
 * line of KEY=VALUE words that the vhca command turns into sentences. A check lasts no longer than
 * the file is open, so the device recovers however its user ends.
 */

#include <linux/seq_buf.h>

#include "debugfs.h"

/* No finding's line is longer. */
#define FINDING_LINE 512

/* A reader goes through the device's findings in passes. An empty read ends each pass. */
struct vhca_findings_reader {
	bool started;
	u32 next;
	u64 lost;			/* as last reported */
	u64 counts[VHCA_FINDING_TABLE];	/* as last reported */
	char text[4096];
};

static const char *const kinds[VHCA_FINDING_KINDS] = {
	[VHCA_FOUND_UNSIGNALED] = "send-queue-unsignaled",
	[VHCA_FOUND_CHANGED] = "send-buffer-changed",
	[VHCA_FOUND_BAD_KEY] = "bad-key",
	[VHCA_FOUND_OVERRUN] = "cq-overrun",
	[VHCA_FOUND_OVERPOSTED] = "queue-overposted",
	[VHCA_FOUND_OVERCOMMITTED] = "cq-overcommitted",
	[VHCA_FOUND_KEY_REFUSED] = "bad-key",
	[VHCA_FOUND_IN_USE] = "region-in-use",
	[VHCA_FOUND_AH_IN_USE] = "address-handle-in-use",
	[VHCA_FOUND_STRANDED] = "cqe-stranded",
	[VHCA_FOUND_EXHAUSTED] = "retries-exhausted",
	[VHCA_FOUND_BAD_MTU] = "bad-path-mtu",
	[VHCA_FOUND_STOCK] = "stock-provider",
};

static const char *const reasons[VHCA_REASONS] = {
	[VHCA_REASON_NONE] = "none",
	[VHCA_REASON_SIGNALED] = "signaled",
	[VHCA_REASON_UNSIGNALED] = "unsignaled",
	[VHCA_REASON_SEND] = "send",
	[VHCA_REASON_RECEIVE] = "receive",
	[VHCA_REASON_UNKNOWN] = "unknown",
	[VHCA_REASON_DEREGISTERED] = "deregistered",
	[VHCA_REASON_INVALID] = "invalid",
	[VHCA_REASON_FOREIGN_PD] = "foreign-pd",
	[VHCA_REASON_FOREIGN_QP] = "foreign-qp",
	[VHCA_REASON_RKEY_AS_LKEY] = "rkey-as-lkey",
	[VHCA_REASON_LKEY_AS_RKEY] = "lkey-as-rkey",
	[VHCA_REASON_MW_AS_LKEY] = "window-as-lkey",
	[VHCA_REASON_WRONG_KIND] = "wrong-kind",
	[VHCA_REASON_RIGHTS] = "rights",
	[VHCA_REASON_QP_RIGHTS] = "qp-rights",
	[VHCA_REASON_BEFORE_START] = "before-start",
	[VHCA_REASON_PAST_END] = "past-end",
	[VHCA_REASON_REFUSED] = "refused",
	[VHCA_REASON_PEER_MTU] = "peer-mtu",
	[VHCA_REASON_PORT_MTU] = "port-mtu",
	[VHCA_REASON_PACKET_LENGTH] = "packet-length",
};

static const struct {
	const char *in_trace;
	const char *in_finding;
} opcodes[VHCA_WQE_OPCODES] = { VHCA_WQE_NAMES(ELEMENT) };

/* Indexed by the bit numbers of enum vhca_access. */
static const char *const rights[] = {
	"local-write", "remote-write", "remote-read", "remote-atomic", "mw-bind", [8] = "flush",
};

static const char *const feeders[VHCA_FEEDER_KINDS] = { "send", "recv", "srq" };

static const char *vhca_findings_lookup(const char *const *names, size_t count, u32 number)
{
	return (number < count ? names[number] : NULL) ?: "none";
}

#define NAME(number, names...) vhca_findings_lookup(names, ARRAY_SIZE(names), number)

static void vhca_findings_print_opcode(struct seq_buf *out, const struct vhca_finding *finding)
{
	u8 opcode = finding->opcode;
	const char *name = opcode < VHCA_WQE_OPCODES ? opcodes[opcode].in_finding : NULL;

	seq_buf_printf(out, " opcode=%s", opcode == VHCA_FINDING_RECV ? "recv" : name ?: "none");
}

static void vhca_findings_print_key(struct seq_buf *out, const struct vhca_finding *finding)
{
	const typeof(finding->key) *key = &finding->key;

	vhca_findings_print_opcode(out, finding);
	seq_buf_printf(out, " role=%s key=0x%x address=0x%llx length=%llu",
		       key->is_remote ? "rkey" : "lkey", key->key, key->address, key->length);
	seq_buf_printf(out, " region_address=0x%llx region_length=%llu excess=%llu missing=%s",
		       key->mr_address, key->mr_length, key->excess,
		       NAME(fls(key->missing) - 1, rights));
}

static void vhca_findings_print_overrun(struct seq_buf *out, const struct vhca_finding *finding)
{
	const typeof(finding->overrun) *overrun = &finding->overrun;

	seq_buf_printf(out, " cq=%u depth=%u queues=%u capacity=%llu feeders=", finding->cqn,
		       overrun->depth, overrun->queues, overrun->capacity);
	for (u32 i = 0; i < min_t(u32, overrun->queues, VHCA_MAX_FEEDERS); i++)
		seq_buf_printf(out, "%s%u:%s:%u", i ? "," : "", overrun->feeders[i].qpn,
			       NAME(overrun->feeders[i].kind, feeders), overrun->feeders[i].depth);
}

static void vhca_findings_print_details(struct seq_buf *out, const struct vhca_finding *finding)
{
	switch (finding->kind) {
	case VHCA_FOUND_UNSIGNALED:
		seq_buf_printf(out, " depth=%u", finding->queue.depth);
		break;
	case VHCA_FOUND_CHANGED:
		vhca_findings_print_opcode(out, finding);
		seq_buf_printf(out, " address=0x%llx length=%u offset=%u span=%u",
			       finding->change.address, finding->change.length,
			       finding->change.offset, finding->change.span);
		break;
	case VHCA_FOUND_BAD_KEY:
	case VHCA_FOUND_KEY_REFUSED:
		vhca_findings_print_key(out, finding);
		break;
	case VHCA_FOUND_OVERRUN:
		vhca_findings_print_overrun(out, finding);
		break;
	case VHCA_FOUND_OVERCOMMITTED:
		seq_buf_printf(out, " cq=%u", finding->cqn);
		fallthrough;
	case VHCA_FOUND_OVERPOSTED:
		seq_buf_printf(out, " depth=%u outstanding=%u", finding->queue.depth,
			       finding->queue.outstanding);
		break;
	case VHCA_FOUND_IN_USE:
		seq_buf_printf(out, " key=0x%x", finding->key.key);
		break;
	case VHCA_FOUND_STRANDED:
		seq_buf_printf(out, " cq=%u unpolled=%u waited_ms=%u", finding->cqn,
			       finding->stranded.unpolled, finding->stranded.waited_ms);
		break;
	case VHCA_FOUND_EXHAUSTED:
	case VHCA_FOUND_BAD_MTU:
		vhca_findings_print_opcode(out, finding);
		seq_buf_printf(out, " peer=%u ours=%u theirs=%u", finding->peer.qpn,
			       finding->peer.ours, finding->peer.theirs);
		break;
	}
}

static const char *vhca_findings_class(const struct vhca_finding *finding)
{
	if (finding->kind >= VHCA_FIRST_NOTE)
		return "note";
	return finding->kind >= VHCA_FIRST_HAZARD ? "hazard" : "violation";
}

static void vhca_findings_print(struct seq_buf *out, u32 id, const struct vhca_finding *finding)
{
	const char *reason = finding->kind == VHCA_FOUND_EXHAUSTED ?
			     NAME(finding->reason, vhca_text_waits) :
			     NAME(finding->reason, reasons);
	char owner[VHCA_OWNER_TEXT];

	seq_buf_printf(out, "finding id=%u name=%s class=%s count=%llu pid=%d owner=%s", id,
		       NAME(finding->kind, kinds), vhca_findings_class(finding), finding->count,
		       finding->owner.pid, vhca_text_owner(&finding->owner, owner));
	seq_buf_printf(out, " reason=%s qp=%u wr_id=0x%llx", reason, finding->qpn, finding->wr_id);
	vhca_findings_print_details(out, finding);
	seq_buf_printf(out, "\n");
}

static int vhca_findings_parse_traps(struct vhca_dev *dev, char *names, u32 *traps)
{
	while (names) {
		const char *name = strsep(&names, ",");
		int kind = match_string(kinds, ARRAY_SIZE(kinds), name);

		if (kind < 0)
			return vhca_text_error(dev, -EINVAL, "there is no finding '%s'", name);
		*traps |= BIT(kind);
	}
	return 0;
}

static int vhca_findings_parse_start(struct vhca_dev *dev, char *line)
{
	struct vhca_findings_reader *reader = dev->debugfs.reader;
	u32 seed = 0, traps = 0;
	char *word;
	int err = 0;

	while (!err && (word = vhca_text_next_word(&line))) {
		if (str_has_prefix(word, "seed="))
			err = vhca_text_number(dev, "seed", word + 5, 0, U32_MAX, &seed);
		else if (str_has_prefix(word, "trap="))
			err = vhca_findings_parse_traps(dev, word + 5, &traps);
		else
			err = vhca_text_error(dev, -EINVAL, "start takes seed= and trap=, not '%s'",
					      word);
	}
	if (err)
		return err;
	if (dev->check_running)
		return vhca_text_error(dev, -EBUSY, "the check has started already");
	err = vhca_check_start(dev, seed, traps);
	if (err)
		return vhca_text_error(dev, err, "the device has no memory for a check");

	memset(reader, 0, sizeof(*reader));
	reader->started = true;
	return 0;
}

static int vhca_findings_parse(struct vhca_dev *dev, char *line, void *unused)
{
	const char *verb = vhca_text_next_word(&line);

	if (!strcmp(verb, "start"))
		return vhca_findings_parse_start(dev, line);
	if (strcmp(verb, "stop"))
		return vhca_text_error(dev, -EINVAL, "a check can start or stop, not '%s'", verb);
	if (vhca_text_next_word(&line))
		return vhca_text_error(dev, -EINVAL, "stop takes no argument");
	if (!dev->check_running)
		return vhca_text_error(dev, -EINVAL, "no check has started");
	dev->debugfs.reader->next = 0;
	return vhca_check_stop(dev);
}

static ssize_t vhca_findings_write(struct file *file, const char __user *buffer, size_t count,
				   loff_t *position)
{
	struct vhca_dev *dev = file->private_data;
	ssize_t result;

	mutex_lock(&dev->debugfs.check_mutex);
	result = vhca_text_write(dev, buffer, count, vhca_findings_parse, NULL);
	mutex_unlock(&dev->debugfs.check_mutex);
	return result;
}

/* Prints the findings whose count has changed, from reader->next on, as far as @out has room. */
static int vhca_findings_print_changed(struct vhca_dev *dev, struct vhca_findings_reader *reader,
				       struct seq_buf *out)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_COUNT_FINDINGS };
	int err = vhca_cmd(dev, &cmd);
	u32 findings = min_t(u32, cmd.totals.findings, VHCA_FINDING_TABLE);

	if (!err && !reader->next && cmd.totals.lost != reader->lost) {
		reader->lost = cmd.totals.lost;
		seq_buf_printf(out, "lost count=%llu\n", reader->lost);
	}
	while (!err && reader->next < findings && seq_buf_buffer_left(out) >= FINDING_LINE) {
		u32 id = reader->next++;

		cmd = (struct vhca_command) { .opcode = VHCA_CMD_READ_FINDING, .object = id };
		err = vhca_cmd(dev, &cmd);
		if (!err && cmd.finding.count != reader->counts[id]) {
			reader->counts[id] = cmd.finding.count;
			vhca_findings_print(out, id, &cmd.finding);
		}
	}
	if (!seq_buf_used(out))
		reader->next = 0;
	return err;
}

static ssize_t vhca_findings_read(struct file *file, char __user *buffer, size_t count,
				  loff_t *position)
{
	struct vhca_dev *dev = file->private_data;
	struct vhca_findings_reader *reader = dev->debugfs.reader;
	struct seq_buf out;
	ssize_t result;

	if (count < 2 * FINDING_LINE)
		return -EINVAL;

	mutex_lock(&dev->debugfs.check_mutex);
	seq_buf_init(&out, reader->text, min(count, sizeof(reader->text)));
	result = reader->started ? vhca_findings_print_changed(dev, reader, &out) : 0;
	if (!result && copy_to_user(buffer, reader->text, seq_buf_used(&out)))
		result = -EFAULT;
	mutex_unlock(&dev->debugfs.check_mutex);
	return result ?: seq_buf_used(&out);
}

static int vhca_findings_open(struct inode *inode, struct file *file)
{
	struct vhca_findings_reader *reader = kvzalloc(sizeof(*reader), GFP_KERNEL);
	struct vhca_dev *dev = inode->i_private;
	bool busy;

	if (!reader)
		return -ENOMEM;

	mutex_lock(&dev->debugfs.check_mutex);
	busy = dev->debugfs.reader;
	if (!busy)
		dev->debugfs.reader = reader;
	mutex_unlock(&dev->debugfs.check_mutex);
	if (busy) {
		kvfree(reader);
		return vhca_text_error(dev, -EBUSY, "another check has the device");
	}

	get_device(&dev->ibdev.dev);
	file->private_data = dev;
	return stream_open(inode, file);
}

static int vhca_findings_release(struct inode *inode, struct file *file)
{
	struct vhca_dev *dev = file->private_data;

	mutex_lock(&dev->debugfs.check_mutex);
	if (dev->check_running && !dev->debugfs.is_removed)
		vhca_check_stop(dev);
	kvfree(dev->debugfs.reader);
	dev->debugfs.reader = NULL;
	mutex_unlock(&dev->debugfs.check_mutex);
	put_device(&dev->ibdev.dev);
	return 0;
}

const struct file_operations vhca_findings_fops = {
	.owner = THIS_MODULE,
	.open = vhca_findings_open,
	.read = vhca_findings_read,
	.write = vhca_findings_write,
	.release = vhca_findings_release,
};
