#pragma once
// memcpy and memset are built in.
#include <stddef.h>
