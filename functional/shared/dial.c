#include "dial.h"

struct name dial_listener_name(struct trial *t)
{
	struct name name;

	if (t->is_client) {
		trial_step(t, "waiting for the listener's address");
		trial_try(t, name_receive(&t->channel, &name));
	} else {
		trial_try(t, name_of(&trial_listener(t)->fid, &name, &t->err));
		trial_try(t, name_send(&t->channel, &name));
	}
	return name;
}

struct port *dial_caller(struct trial *t, const struct name *listener)
{
	return port_create(t, &(struct port_plan){ .info = info_toward(t, listener) });
}

struct port *dial_answerer(struct trial *t, const struct event *request)
{
	expect_pointer(t, "fid of FI_CONNREQ", &trial_listener(t)->fid, request->object);
	return port_create(t, &(struct port_plan){ .info = request->info });
}

struct event dial_connected(struct port *port)
{
	struct trial *t = port->trial;
	struct event event = await_event(t, trial_eq(t), FI_CONNECTED);

	expect_pointer(t, "fid of FI_CONNECTED", &port->ep->fid, event.object);
	return event;
}

struct event dial_refused(struct port *port)
{
	struct trial *t = port->trial;
	struct event event = event_next(t, trial_eq(t), FI_CONNECTED);

	if (event.err <= 0)
		trial_fail(t,
			   "a refused connection: expected an error event with a positive err, "
			   "found %s",
			   event.err ? code_text(event.err).text
				     : fi_tostr(&event.type, FI_TYPE_EQ_EVENT));
	expect_pointer(t, "fid of the error event", &port->ep->fid, event.object);
	return event;
}
