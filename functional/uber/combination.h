/* One combination, as a case. */
#pragma once

#include "conform/trial.h"

void combination_run(struct trial *t);
