// SPDX-License-Identifier: GPL-2.0
#include "bbr/core.h"

static const struct bbr_variant variant = {};

MODULE_DESCRIPTION("BBRv2 (alpha)");
