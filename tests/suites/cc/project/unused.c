// Were this member taken, `scaled` would have two definitions.
#include "parts.h"

int scaled(int n) { return -n; }
