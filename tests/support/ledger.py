"""The Ledger of driver_double.cpp, which the `ledger` fixture gives."""

import numpy as np

HELD = ["modules", "graphs", "executables", "events", "allocations"]
LEDGER = np.dtype([*((name, "i8") for name in [*HELD, "countdown", "result"]), ("function", "S64")])


def create(path):
    return np.memmap(path, LEDGER, "w+", shape=1)[0]


def fail(ledger, result, function="", call=1):
    ledger["result"], ledger["function"], ledger["countdown"] = result, function, call
