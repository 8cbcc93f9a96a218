/* The cases that fi_msg, fi_dgram and fi_rdm share. */
#pragma once

#include "traffic.h"

int messages_main(const char *name, const char *summary, const char *endpoint, int argc,
		  char **argv);

/* In matching.c: which receive a message takes, and whom it came from. */
void entries_name_the_sender(struct trial *t);
void receives_wait_for_their_sender(struct trial *t);
void tags_choose_the_receive(struct trial *t);
