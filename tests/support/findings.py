"""The findings of a call that must raise a KernelError."""

import pytest

from gputest import KernelError


def findings(call, *arguments):
    with pytest.raises(KernelError) as caught:
        call(*arguments)
    return [(found.kind, found.buffer, found.offset) for found in caught.value.findings]


def only_finding(call, *arguments, **keywords):
    with pytest.raises(KernelError) as caught:
        call(*arguments, **keywords)
    (finding,) = caught.value.findings
    return finding
