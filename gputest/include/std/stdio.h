#pragma once
// printf is built in.
#include <stddef.h>
