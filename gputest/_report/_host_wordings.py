"""The words for the other causes in csrc/report/causes.h, most of which are host code's."""

from gputest._report._kernel_wordings import RACE, UNWRITTEN, Wording

_FAILED_LAUNCH = "a launch in {function} failed, and nothing checked: {detail}"
_FREE_ONCE = "Free each block once, after its last use"
_ORDER = "Check the order of its arguments, the destination first, and its direction"

HOST_WORDINGS = {
    # In host code.
    "EXCEPTION": Wording("it threw {detail}"),
    "EXIT": Wording("it called exit({exit_status})", shows_output=True),
    "ABORT": Wording("it called abort()", shows_output=True),
    "SIGNAL": Wording("it was ended by a signal ({detail})", shows_output=True),
    "HOST_USES_NULL": Wording("it {did} through a null pointer", shows_output=True),
    "HOST_USES_DEVICE": Wording(
        "host code {did} device memory directly, at {where}",
        "Copy it with cudaMemcpy, or use managed memory. A host pointer takes a NumPy array",
    ),
    "HOST_USES_FREED": Wording("host code {did} memory that has been freed", _FREE_ONCE),
    "HOST_USES_DESTROYED": Wording(
        "host code {did} an object that has been destroyed",
        "Close an object only after those that point at it, and let only one owner delete it",
    ),
    "HOST_USES_EXPIRED": Wording(
        "host code {did} an argument of an earlier call, which existed only during that call",
        "An object may keep a pointer to a DeviceArray. It has to copy any other array or value",
    ),
    "HOST_UNWRITTEN": Wording(UNWRITTEN),
    "FREE_TWICE": Wording("{detail} was given a block that is already free", _FREE_ONCE),
    "FREE_UNKNOWN": Wording(
        "{detail} was given a pointer that is no allocation of its kind",
        "Free the very pointer that was allocated, with the matching function",
    ),
    "FREE_INSIDE": Wording(
        "{detail} was given a pointer to {where}", "Free the very pointer that was allocated"
    ),
    "FREE_MISMATCH": Wording(
        "{detail} was given {whole}",
        "Use cudaFree for device and managed memory, and cudaFreeHost for pinned memory",
    ),
    "FREE_ARGUMENT": Wording("{detail} was given the argument {whole}", "Its caller owns it"),
    "DESTROYED_HANDLE": Wording(
        "the {detail} that this uses has been destroyed", "Destroy it once, after its last use"
    ),
    "UNKNOWN_HANDLE": Wording(
        "the {detail} that this uses was never created",
        "Check that it is set, and that the call that creates it succeeded",
    ),
    "COPY_NULL": Wording("the {end} of {detail} is a null pointer", "Check that it was allocated"),
    "COPY_FREED": Wording("the {end} of {detail} has been freed", _FREE_ONCE),
    "COPY_OF_DEVICE_HEAP": Wording(
        "the {end} of {detail} was allocated by device code",
        "Only kernels can use that heap. Have one copy the data to or from memory that the host "
        "allocated",
    ),
    "COPY_NOT_DEVICE": Wording(
        "the {end} of {detail} must be device memory, but is the host's", _ORDER
    ),
    "COPY_NOT_HOST": Wording(
        "the {end} of {detail} must be host memory, but is the device's", _ORDER
    ),
    "COPY_OVERRUN": Wording(
        "{detail} of {byte_count} bytes overruns its {end}, {whole}, which has {size} bytes",
        "Check the size, which is in bytes, and any offset",
    ),
    "COPY_REFUSED": Wording(
        "the CUDA runtime refused a {detail} of {byte_count} bytes",
        "Check the size, the offset, the pitch and the direction",
    ),
    "COPY_UNSET": Wording(
        "this copies device memory that was never set, and that reaches {detail}",
        "Check that the grid covers it all; memory from cudaMalloc starts unset",
    ),
    "HOST_PRINTS_UNSET": Wording(
        "this prints a value that was never set",
        "Check that the grid and the copies cover it all; malloc and cudaMalloc leave memory unset",
    ),
    # Between pieces of work that host code has queued, or with the host. The later is listed first.
    "RACE_OF_STREAMS": Wording(
        "two streams" + RACE,
        "Record an event after the earlier work, and have the other stream wait for it with "
        "cudaStreamWaitEvent; or put both in one stream",
    ),
    "RACE_WITH_DEFAULT_STREAM": Wording(
        "a non-blocking stream and the default stream" + RACE,
        "These do not wait for each other. Put both in one stream, or order them with "
        "cudaEventRecord and cudaStreamWaitEvent, or with cudaStreamSynchronize",
    ),
    "RACE_AFTER_EARLY_RETURN": Wording(
        "two streams" + RACE,
        "A cudaMemset, and a cudaMemcpy from pageable or device memory to the device, can return "
        "before they finish. Use the Async form in the other stream, or call "
        "cudaStreamSynchronize(0) after it",
    ),
    "RACE_OF_HOST_THREADS": Wording(
        "the streams of two host threads" + RACE,
        "Give each thread its own memory, or order the streams with an event. A lock, a join or an "
        "atomic orders only the work that the first thread has already waited for",
    ),
    "RACE_OF_NODES": Wording(
        "two nodes of a graph" + RACE,
        "Add an edge between them. In a capture, use cudaEventRecord and cudaStreamWaitEvent",
    ),
    "RACE_WITH_HOST": Wording(
        "the host and work that it has not waited for use {where}",
        "Wait for that work first, with cudaStreamSynchronize on its stream or "
        "cudaEventSynchronize on an event after it. A flag that the host polls must be volatile or "
        "atomic",
    ),
    "RACE_WITH_ALLOCATION": Wording(
        "nothing orders this use of {where} after its allocation",
        "The block exists only from its place in its stream or graph. Record an event after the "
        "allocation and wait for it, or in a graph add an edge",
    ),
    "RACE_WITH_FREE": Wording(
        "nothing orders a use of {where} before its free",
        "The stream that frees it must first wait for an event after each use. In a graph, add "
        "an edge",
    ),
    # Not a KernelError.
    "UNSUPPORTED_CALL": Wording("the cpu backend lacks {detail}. Run this test on a GPU"),
    "UNSUPPORTED_DEATH_TEST": Wording(
        "gputest cannot run a death test {detail}",
        "The statement runs in a fork of the worker, which has neither CUDA nor other threads. "
        "Deselect this case, and run it in your own build",
    ),
    "FAILED_LAUNCH": Wording(
        _FAILED_LAUNCH, "Check each launch with cudaGetLastError, in the thread that makes it"
    ),
    "FAILED_LAUNCH_REGISTERS": Wording(
        _FAILED_LAUNCH,
        "The block needs too many registers. Use a smaller one, or make the kernel fit with "
        "__launch_bounds__ or -maxrregcount",
    ),
    "FAILED_LAUNCH_SHARED_MEMORY": Wording(
        _FAILED_LAUNCH,
        "Shared memory above 48 KiB must be asked for with cudaFuncSetAttribute, which fails for "
        "more than the architecture has",
    ),
    "FAILED_LAUNCH_CLUSTER": Wording(
        _FAILED_LAUNCH,
        "The cluster's size must divide the grid's on each axis, and agree with any "
        "__cluster_dims__. More than 8 blocks need cudaFuncAttributeNonPortableClusterSizeAllowed",
    ),
    "FAILED_LAUNCH_PENDING": Wording(
        _FAILED_LAUNCH,
        "A GPU accepts more only if early children happen to end in time, and none need start "
        "before its parent ends. Launch fewer, look for a recursion that never ends, or call "
        "cudaDeviceSetLimit for cudaLimitDevRuntimePendingLaunchCount in the module's host code",
    ),
    "LEAK": Wording(
        "{byte_count} bytes{blocks} from ", "Free them with cudaFree, cudaFreeHost or cudaFreeArray"
    ),
}
