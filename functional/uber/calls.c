#include "calls.h"

void parcel_aim(struct parcel *p)
{
	struct rig *rig = p->rig;

	for (enum role role = 0; role < ROLE_COUNT; role++) {
		struct block *block = role == ROLE_OPERAND ? parcel_source(p) : rig->memory;
		const struct span *span = &p->spans[role];
		struct vectors *v = &p->vectors[role];
		size_t prefix = role == ROLE_OPERAND ? block->send_prefix : block->recv_prefix;

		for (size_t i = 0; i < span->count; i++) {
			char *here = block->data + span->offsets[i];
			uint64_t there = rig->remote.address + span->offsets[i];
			size_t length = span->lengths[i];
			size_t more = !i && combination_action(p->c) == ACTION_SEND ? prefix : 0;

			v->iov[i] = (struct iovec){ here - more, length + more };
			v->ioc[i] = (struct fi_ioc){ here, length / p->unit };
			v->remote_iov[i] = (struct fi_rma_iov){ there, length, rig->remote.key };
			v->remote_ioc[i] =
				(struct fi_rma_ioc){ there, length / p->unit, rig->remote.key };
			v->descs[i] = rig->desc;
		}
	}
}

/* The arguments "buf, len", "buf, len, desc", "iov, desc, count" and "addr, key" of a role. */
#define BYTES(role) p->vectors[role].iov->iov_base, p->vectors[role].iov->iov_len
#define WHOLE(role) BYTES(role), p->rig->desc
#define PIECES(role, kind) p->vectors[role].kind, p->vectors[role].descs, p->spans[role].count
#define REMOTE(role) p->vectors[role].remote_iov->addr, p->rig->remote.key
#define REMOTE_PIECES(role, kind) p->vectors[role].kind, p->spans[role].count

static uint64_t transmit_flags(const struct parcel *p)
{
	return (combination_meaning(p->c, AXIS_MSG_FLAGS) & FI_COMPLETION) |
	       p->rig->trial->needs.level | (combination_has_cq_data(p->c) ? FI_REMOTE_CQ_DATA : 0);
}

static ssize_t call_send(struct parcel *p, struct fid_ep *ep, fi_addr_t to, uint64_t data)
{
	struct fi_msg msg = { PIECES(ROLE_OPERAND, iov), to, p->sent, data };

	switch (combination_shape(p->c)) {
	case SHAPE_PLAIN:
		return fi_send(ep, WHOLE(ROLE_OPERAND), to, p->sent);
	case SHAPE_VECTOR:
		return fi_sendv(ep, PIECES(ROLE_OPERAND, iov), to, p->sent);
	case SHAPE_MSG:
		return fi_sendmsg(ep, &msg, transmit_flags(p));
	case SHAPE_INJECT:
		return fi_inject(ep, BYTES(ROLE_OPERAND), to);
	case SHAPE_DATA:
		return fi_senddata(ep, WHOLE(ROLE_OPERAND), data, to, p->sent);
	default:
		return fi_injectdata(ep, BYTES(ROLE_OPERAND), data, to);
	}
}

static ssize_t call_tsend(struct parcel *p, struct fid_ep *ep, fi_addr_t to, uint64_t data)
{
	uint64_t tag = parcel_tag(p, false);
	struct fi_msg_tagged msg = { PIECES(ROLE_OPERAND, iov), to, tag, 0, p->sent, data };

	switch (combination_shape(p->c)) {
	case SHAPE_PLAIN:
		return fi_tsend(ep, WHOLE(ROLE_OPERAND), to, tag, p->sent);
	case SHAPE_VECTOR:
		return fi_tsendv(ep, PIECES(ROLE_OPERAND, iov), to, tag, p->sent);
	case SHAPE_MSG:
		return fi_tsendmsg(ep, &msg, transmit_flags(p));
	case SHAPE_INJECT:
		return fi_tinject(ep, BYTES(ROLE_OPERAND), to, tag);
	case SHAPE_DATA:
		return fi_tsenddata(ep, WHOLE(ROLE_OPERAND), data, to, tag, p->sent);
	default:
		return fi_tinjectdata(ep, BYTES(ROLE_OPERAND), data, to, tag);
	}
}

static ssize_t call_write(struct parcel *p, struct fid_ep *ep, fi_addr_t to, uint64_t data)
{
	struct fi_msg_rma msg = { PIECES(ROLE_OPERAND, iov), to,
				  REMOTE_PIECES(ROLE_TARGET, remote_iov), p->sent, data };

	switch (combination_shape(p->c)) {
	case SHAPE_PLAIN:
		return fi_write(ep, WHOLE(ROLE_OPERAND), to, REMOTE(ROLE_TARGET), p->sent);
	case SHAPE_VECTOR:
		return fi_writev(ep, PIECES(ROLE_OPERAND, iov), to, REMOTE(ROLE_TARGET), p->sent);
	case SHAPE_MSG:
		return fi_writemsg(ep, &msg, transmit_flags(p));
	case SHAPE_INJECT:
		return fi_inject_write(ep, BYTES(ROLE_OPERAND), to, REMOTE(ROLE_TARGET));
	case SHAPE_DATA:
		return fi_writedata(ep, WHOLE(ROLE_OPERAND), data, to, REMOTE(ROLE_TARGET),
				    p->sent);
	default:
		return fi_inject_writedata(ep, BYTES(ROLE_OPERAND), data, to, REMOTE(ROLE_TARGET));
	}
}

static ssize_t call_read(struct parcel *p, struct fid_ep *ep, fi_addr_t from)
{
	struct fi_msg_rma msg = { PIECES(ROLE_TARGET, iov), from,
				  REMOTE_PIECES(ROLE_OPERAND, remote_iov), p->sent };

	if (combination_shape(p->c) == SHAPE_PLAIN)
		return fi_read(ep, WHOLE(ROLE_TARGET), from, REMOTE(ROLE_OPERAND), p->sent);
	if (combination_shape(p->c) == SHAPE_VECTOR)
		return fi_readv(ep, PIECES(ROLE_TARGET, iov), from, REMOTE(ROLE_OPERAND), p->sent);
	return fi_readmsg(ep, &msg, transmit_flags(p) & FI_COMPLETION);
}

#define OPERANDS p->vectors[ROLE_OPERAND].ioc->addr, p->size / p->unit
#define ELEMENTS(role) p->vectors[role].ioc->addr, p->rig->desc
#define AT_TARGET to, REMOTE(ROLE_TARGET), p->type, p->op

static ssize_t call_atomic(struct parcel *p, struct fid_ep *ep, fi_addr_t to)
{
	struct fi_msg_atomic msg = { PIECES(ROLE_OPERAND, ioc),
				     to,
				     REMOTE_PIECES(ROLE_TARGET, remote_ioc),
				     p->type,
				     p->op,
				     p->sent };
	enum action action = combination_action(p->c);

	switch (combination_shape(p->c)) {
	case SHAPE_PLAIN:
		if (action == ACTION_ATOMIC)
			return fi_atomic(ep, OPERANDS, p->rig->desc, AT_TARGET, p->sent);
		if (action == ACTION_FETCH)
			return fi_fetch_atomic(ep, OPERANDS, p->rig->desc, ELEMENTS(ROLE_RESULT),
					       AT_TARGET, p->sent);
		return fi_compare_atomic(ep, OPERANDS, p->rig->desc, ELEMENTS(ROLE_COMPARE),
					 ELEMENTS(ROLE_RESULT), AT_TARGET, p->sent);
	case SHAPE_VECTOR:
		if (action == ACTION_ATOMIC)
			return fi_atomicv(ep, PIECES(ROLE_OPERAND, ioc), AT_TARGET, p->sent);
		if (action == ACTION_FETCH)
			return fi_fetch_atomicv(ep, PIECES(ROLE_OPERAND, ioc),
						PIECES(ROLE_RESULT, ioc), AT_TARGET, p->sent);
		return fi_compare_atomicv(ep, PIECES(ROLE_OPERAND, ioc), PIECES(ROLE_COMPARE, ioc),
					  PIECES(ROLE_RESULT, ioc), AT_TARGET, p->sent);
	case SHAPE_MSG:
		if (action == ACTION_ATOMIC)
			return fi_atomicmsg(ep, &msg, transmit_flags(p));
		if (action == ACTION_FETCH)
			return fi_fetch_atomicmsg(ep, &msg, PIECES(ROLE_RESULT, ioc),
						  transmit_flags(p));
		return fi_compare_atomicmsg(ep, &msg, PIECES(ROLE_COMPARE, ioc),
					    PIECES(ROLE_RESULT, ioc), transmit_flags(p));
	default:
		return fi_inject_atomic(ep, OPERANDS, AT_TARGET);
	}
}

ssize_t call_transmit(struct parcel *p)
{
	const struct port *port = p->rig->port;
	uint64_t data = parcel_cq_data(p, false);

	switch (combination_action(p->c)) {
	case ACTION_SEND:
		return (p->c->at[AXIS_CLASS] == CLASS_TAGGED ? call_tsend : call_send)(
			p, port->ep, port->peer, data);
	case ACTION_WRITE:
		return call_write(p, port->ep, port->peer, data);
	case ACTION_READ:
		return call_read(p, port->ep, port->peer);
	default:
		return call_atomic(p, port->ep, port->peer);
	}
}

ssize_t call_receive(struct parcel *p)
{
	const struct port *port = p->rig->port;
	struct fid_ep *ep = port->receiver;
	fi_addr_t from = combination_meaning(p->c, AXIS_CAPS) & FI_DIRECTED_RECV ? port->peer
										 : FI_ADDR_UNSPEC;
	uint64_t tag = parcel_tag(p, true);
	uint64_t flags = combination_meaning(p->c, AXIS_MSG_FLAGS) & FI_COMPLETION;
	struct fi_msg msg = { PIECES(ROLE_TARGET, iov), from, p->received };
	struct fi_msg_tagged tagged = { PIECES(ROLE_TARGET, iov), from, tag, 0, p->received };
	bool is_tagged = p->c->at[AXIS_CLASS] == CLASS_TAGGED;
	void *buffer = msg.msg_iov->iov_base;
	size_t room = msg.msg_iov->iov_len + SPARE_ROOM;

	if (combination_shape(p->c) == SHAPE_MSG)
		return is_tagged ? fi_trecvmsg(ep, &tagged, flags) : fi_recvmsg(ep, &msg, flags);
	if (combination_shape(p->c) == SHAPE_VECTOR)
		return is_tagged
			       ? fi_trecvv(ep, PIECES(ROLE_TARGET, iov), from, tag, 0, p->received)
			       : fi_recvv(ep, PIECES(ROLE_TARGET, iov), from, p->received);
	return is_tagged ? fi_trecv(ep, buffer, room, p->rig->desc, from, tag, 0, p->received)
			 : fi_recv(ep, buffer, room, p->rig->desc, from, p->received);
}
