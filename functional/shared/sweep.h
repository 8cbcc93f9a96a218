/* A long run of transfers, in every size near which a provider may change its protocol. */
#pragma once

#include "conform/test.h"

/*
 * The variant is FI_MSG, FI_TAGGED, or FI_RMA with FI_WRITE or FI_READ. Untagged messages need
 * FI_ORDER_SAS. With FI_DELIVERY_COMPLETE in the variant, the target does not wait for a write.
 */
void every_size_arrives(struct trial *t);
