/* Turns mangled C++ symbols into declarations, with the C++ library's own demangler. */
#pragma once

#include "base/text.h"

/* Replaces each symbol in a message. With no C++ library on the machine, they stay as they are. */
void gt_demangle_all(gt_text *message);
