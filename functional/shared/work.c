#include "work.h"

/* A request with all that it points to. */
struct request {
	struct fi_deferred_work work;
	struct iovec iov;
	struct fi_rma_iov target;
	struct fi_ioc operand, result, compare;
	struct fi_rma_ioc elements;
	struct fi_op_msg msg;
	struct fi_op_tagged tagged;
	struct fi_op_rma rma;
	struct fi_op_atomic atomic;
	struct fi_op_fetch_atomic fetching;
	struct fi_op_compare_atomic comparing;
};

static void describe_message(struct request *r, const struct work_plan *plan)
{
	struct block *b = plan->local;
	bool receives = plan->type == FI_OP_RECV || plan->type == FI_OP_TRECV;
	fi_addr_t peer = receives ? FI_ADDR_UNSPEC : b->port->peer;

	r->iov = receives ? recv_iov(b, b->size) : send_iov(b, b->size);
	r->msg = (struct fi_op_msg){ plan->ep,
				     { &r->iov, &b->desc, 1, peer, &r->work.context },
				     plan->flags };
	r->tagged = (struct fi_op_tagged){
		plan->ep, { &r->iov, &b->desc, 1, peer, WORK_TAG, 0, &r->work.context }, plan->flags
	};
	if (plan->type == FI_OP_SEND || plan->type == FI_OP_RECV)
		r->work.op.msg = &r->msg;
	else
		r->work.op.tagged = &r->tagged;
}

static void describe_rma(struct request *r, const struct work_plan *plan)
{
	struct block *b = plan->local;
	struct fi_msg_rma msg = { &r->iov, &b->desc,        1, b->port->peer, &r->target,
				  1,       &r->work.context };

	r->iov = (struct iovec){ b->data, b->size };
	r->target = (struct fi_rma_iov){ plan->remote.address, b->size, plan->remote.key };
	r->rma = (struct fi_op_rma){ plan->ep, msg, plan->flags };
	r->work.op.rma = &r->rma;
}

static void describe_atomic(struct request *r, const struct work_plan *plan)
{
	struct block *b = plan->local;
	struct fi_msg_fetch fetch = { &r->result, &plan->result->desc, 1 };
	struct fi_msg_compare compare = { &r->compare, &plan->compare->desc, 1 };
	struct fi_msg_atomic msg = { &r->operand,
				     &b->desc,
				     1,
				     b->port->peer,
				     &r->elements,
				     1,
				     .datatype = FI_UINT64,
				     .op = plan->type == FI_OP_COMPARE_ATOMIC ? FI_CSWAP
									      : FI_ATOMIC_WRITE,
				     .context = &r->work.context };

	r->operand = (struct fi_ioc){ b->data, 1 };
	r->result = (struct fi_ioc){ plan->result->data, 1 };
	r->compare = (struct fi_ioc){ plan->compare->data, 1 };
	r->elements = (struct fi_rma_ioc){ plan->remote.address, 1, plan->remote.key };
	r->atomic = (struct fi_op_atomic){ plan->ep, msg, plan->flags };
	r->fetching = (struct fi_op_fetch_atomic){ plan->ep, msg, fetch, plan->flags };
	r->comparing = (struct fi_op_compare_atomic){ plan->ep, msg, fetch, compare, plan->flags };
	if (plan->type == FI_OP_ATOMIC)
		r->work.op.atomic = &r->atomic;
	else if (plan->type == FI_OP_FETCH_ATOMIC)
		r->work.op.fetch_atomic = &r->fetching;
	else
		r->work.op.compare_atomic = &r->comparing;
}

struct fi_deferred_work *work_new(const struct work_plan *plan)
{
	struct request *r = trial_alloc(sizeof(*r));

	r->work.op_type = plan->type;
	if (plan->type >= FI_OP_ATOMIC)
		describe_atomic(r, plan);
	else if (plan->type >= FI_OP_READ)
		describe_rma(r, plan);
	else
		describe_message(r, plan);
	return &r->work;
}
