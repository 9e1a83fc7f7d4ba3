#pragma once
// malloc, free and abs are built in.
#include <stddef.h>
