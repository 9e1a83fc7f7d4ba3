#pragma once
// The functions are built in.
#include <cmath>
