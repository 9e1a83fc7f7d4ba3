"""The forms of moves, memory accesses and warp operations that have a value to compare. None relies
on anything that the manual leaves undefined."""

from ptx_harness import form, forms, spellings
from ptx_operands import register_bits

WRITABLE = ["global", "shared", "local", "generic global", "generic shared", "generic local"]
SCALARS = spellings("{b,u,s}{8,16,32,64}") + spellings("f{32,64}")
VECTORS = spellings("v2.{u8,s8,u16,s16,u32,f32,u64,f64}") + spellings("v4.{u8,s16,u32,s32,f32}")


def space(memory):
    return {"operand": ".global"}.get(memory, "" if "generic" in memory else "." + memory)


def move():
    yield from forms("mov.{pred,b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}", "T", "T")
    yield from forms("mov.{b,u,s}{16,32,64} d, {-1,0x7f,010,0b101,5U}", "T", "pred")
    yield from forms(
        "mov.f32 d, {0f7F800001,0fFF800000,0d3FB999999999999A,0.1,-2e-40}", "T", "pred"
    )
    yield from forms("mov.f64 d, {0d7FF0000000000001,0.1,-2e-300}", "T", "pred")
    yield from forms("mov.pred d, {0,1,-1}", "T", "pred")
    for whole, part, names in (("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)):
        parts = " ".join([part] * names)
        yield form(f"mov.{whole} d, {{{', '.join('abce'[:names])}}}", whole, parts)
        results = ", ".join(["d", "d1", "d2", "d3"][:names])
        yield form(f"mov.{whole} {{{results}}}, a", parts, whole)
    yield form("mov.b64 {_, d}, a", "b32", "b64")
    yield form("mov.b64 d, {a, 7}", "b64", "b32")
    yield form("mov.b64 {t, u}, a; mov.b64 d, {u, t}", "b64", "b64")
    text = (
        ".reg .b8 w, x, y, z; mov.b32 {w, x, y, z}, a; mov.b32 d, {z, w, y, x}; mov.b16 d1, {y, w}"
    )
    yield form(text, "b32 b16", "b32")
    text = ".reg .b128 r; mov.b128 r, {a, b}; mov.b128 {d1, d}, r"
    yield form(text, "b64 b64", "b64 b64")
    registers = (
        "{laneid,lanemask_eq,lanemask_lt,lanemask_le,lanemask_gt,lanemask_ge,tid.x,nctaid.x}"
    )
    yield from forms("mov.u32 d, %" + registers, "T", "pred")
    yield form(
        "mov.b32 d, a; @c bra over; add.s32 d, d, b; over: not.b32 d, d", "b32", "b32 b32 pred"
    )
    yield form("mov.b32 d, a; bra.uni over; mov.b32 d, 0; over: not.b32 d, d", "b32", "b32")


def shape(kind):
    """Of 'v2.u8' or 'u8': the count, the type and the bytes in all."""
    vector, _, scalar = kind.rpartition(".")
    count = int(vector[1:] or 1)
    return count, scalar, count * int(scalar[1:]) // 8


def listed(names):
    return names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"


def load(memory, kind, qualifier="", register=None):
    """Reads the last place of its size in the thread's 16 bytes."""
    count, scalar, size = shape(kind)
    results = listed(["d", "d1", "d2", "d3"][:count])
    text = f"ld{qualifier}{space(memory)}.{kind} {results}, [m+{16 - size}]"
    if memory in WRITABLE:
        text = f"st{space(memory)}.v2.b64 [m], {{a, b}}; {text}"
    return form(text, " ".join([register or scalar] * count), "b64 b64", memory=memory)


def store(memory, kind, qualifier="", register=None):
    count, scalar, size = shape(kind)
    text = (
        f"st{space(memory)}.v2.b64 [m], {{0x1122334455667788, 0x99aabbccddeeff00}}; "
        f"st{qualifier}{space(memory)}.{kind} [m+{size % 16}], {listed('abce'[:count])}; "
        f"ld{space(memory)}.v2.b64 {{d, d1}}, [m]"
    )
    operands = " ".join([f"b{register_bits(register or scalar)}"] * count)
    return form(text, "b64 b64", operands, memory=memory)


def access():
    for memory in [*WRITABLE, "const", "generic const"]:
        for kind in SCALARS + VECTORS:
            yield load(memory, kind)
        for kind in spellings("{u,s}{8,16,32}"):
            wider = [bits for bits in (32, 64) if bits > int(kind[1:])]
            yield from (load(memory, kind, register=f"b{bits}") for bits in wider)
        yield load(memory, "v2.s8", register="b32")
    for memory in WRITABLE:
        yield from (store(memory, kind) for kind in SCALARS + VECTORS)
        yield from (store(memory, kind, register="b64") for kind in ("s8", "s16", "s32"))
    kinds = spellings("{b16,b32,u32,f32,v2.u32,v2.u64,v4.s32,v4.f32}")
    for kind in kinds:
        for hint in (".ca", ".cg", ".cs", ".lu", ".cv"):
            yield load("global", kind, hint)
        for hint in (".wb", ".cg", ".cs", ".wt"):
            yield store("global", kind, hint)
        for memory in ("global", "shared", "generic global"):
            for order in spellings("{.volatile,.relaxed.cta,.relaxed.gpu}"):
                yield load(memory, kind, order)
                yield store(memory, kind, order)
    for scope in ("cta", "gpu", "sys"):
        yield load("generic global", "u32", f".acquire.{scope}")
        yield store("generic global", "u32", f".release.{scope}")
    for kind in spellings("{s8,u16,u32,u64,f32,f64,v2.u32,v2.f32,v2.u64,v2.f64,v4.u32}"):
        count, scalar, _ = shape(kind)
        text = f"ld.global.nc.{kind} {listed(['d', 'd1', 'd2', 'd3'][:count])}, [m]"
        yield form(text, " ".join([scalar] * count), "b64 b64", memory="operand")
    for memory in ("global", "shared", "local"):
        text = (
            f"st.{memory}.b32 [m], a; cvta.{memory}.u64 m, m; ld.b32 d, [m]; st.b32 [m+4], b; "
            f"isspacep.shared d2, m; cvta.to.{memory}.u64 m, m; ld.{memory}.b32 d1, [m+4]"
        )
        yield form(text, "b32 b32 pred", "b32 b32", memory=memory)
    between = ["membar.cta", "membar.gl", "membar.sys", "fence.sc.cta", "fence.acq_rel.gpu"]
    for statement in [*between, "nanosleep.u32 1", "prefetch.global.L2 [m]"]:
        text = f"st.global.b32 [m], a; {statement}; ld.global.b32 d, [m]"
        yield form(text, "b32", "b32", memory="global")


def atomic_forms(memory, pattern, sm=80):
    """The results are the word afterwards and, of `atom`, what it returned."""
    for op in spellings(pattern):
        kind = op.rpartition(".")[2]
        word = f"{space(memory)}.b{register_bits(kind)}"
        place = "[m+2]" if register_bits(kind) == 16 else "[m+8]"
        name, _, rest = op.partition(".")
        returned = "d1, " if name == "atom" else ""
        sources = "b, c" if "cas" in op else "b"
        text = (
            f"st{space(memory)}.b32 [m], 0; st{word} {place}, a; "
            f"{name}{space(memory)}.{rest} {returned}{place}, {sources}; ld{word} d, {place}"
        )
        results, operands = [kind] * (1 + bool(returned)), [kind] * (2 + ("cas" in op))
        yield form(text, " ".join(results), " ".join(operands), memory=memory, sm=sm)


def atomic():
    for memory in ("global", "shared", "generic global", "generic shared"):
        for pattern in [
            "{atom,red}.{and,or,xor}.b{32,64}",
            "{atom,red}.add.{u32,s32,u64,f32,f64,noftz.f16,noftz.f16x2}",
            "{atom,red}.{inc,dec}.u32",
            "{atom,red}.{min,max}.{u,s}{32,64}",
            "atom.exch.b{32,64}",
            "atom.cas.b{16,32,64}",
        ]:
            yield from atomic_forms(memory, pattern)
        yield from atomic_forms(memory, "{atom,red}.add.noftz.bf16{,x2}", sm=90)
    for pattern in [
        "atom.add.{relaxed,acquire,release,acq_rel}.{cta,gpu,sys}.u32",
        "atom.or.acq_rel.cta.b32",
        "red.and.{relaxed,release}.{cta,gpu}.b32",
    ]:
        yield from atomic_forms("generic global", pattern)
    for op in spellings("{add.v2.f32,add.noftz.v2.f16x2}") + spellings(
        "{min,max}.noftz.v2.{f16,bf16}{,x2}"
    ):
        kind = op.rpartition(".")[2]
        words = f"global.v2.b{register_bits(kind)}"
        text = (
            f"st.{words} [m], {{a, b}}; atom.global.{op} {{d, d1}}, [m], {{b, a}}; "
            f"ld.{words} {{d2, d3}}, [m]"
        )
        yield form(text, " ".join([kind] * 4), f"{kind} {kind}", memory="global", sm=90)


# Sets `u` to the mask of the lanes that take part with this one, and `p` to whether it does.
LANE = "mov.u32 t, %laneid"
MEMBERS = {
    "halves": f"{LANE}; setp.lt.u32 q, t, 16; selp.b32 u, 0xffff, 0xffff0000, q; mov.pred p, 1",
    "some": "mov.b32 u, 0x8f31a6d2; mov.u32 t, %lanemask_eq; and.b32 t, t, u; setp.ne.b32 p, t, 0",
}


def with_members(pattern, results, operands):
    """The instruction for the whole warp, for each half apart, and for some lanes only."""
    for whole in forms(pattern + ", -1", results, operands):
        yield whole
        clear = "; ".join(
            f"mov.{'pred' if kind == 'pred' else 'b32'} {name}, 0"
            for name, kind in zip(("d", "d1"), whole.results, strict=False)
        )
        for members in MEMBERS.values():
            text = f"{members}; {clear}; @p {whole.text.removesuffix('-1')}u"
            yield form(text, " ".join(whole.results), " ".join(whole.operands))


def collective():
    shuffle = "shfl.sync.{up,down,bfly,idx}.b32"
    yield from forms(shuffle + " d|d1, a, b, c, -1", "b32 pred", "selector count segment")
    yield from forms(shuffle + " d, a, {0,1,5,16,31}, {0,31,0x101f,0x1800}, -1", "b32", "b32")
    yield from forms(shuffle + " a, a, b, 31, -1; mov.b32 d, a", "b32", "b32 lane")
    for mode, segment in (("up", 0x1000), ("down", 0x101F), ("bfly", 0x101F), ("idx", 0x101F)):
        text = (
            f"{MEMBERS['halves']}; and.b32 b, b, 15; shfl.sync.{mode}.b32 d|d1, a, b, {segment}, u"
        )
        yield form(text, "b32 pred", "b32 lane")
    yield from with_members("vote.sync.{all,any,uni}.pred d, {a,!a}", "pred", "ballot")
    yield from with_members("vote.sync.ballot.b32 d, {a,!a}", "b32", "ballot")
    for bits in (32, 64):
        yield from with_members(f"match.any.sync.b{bits} d, a", "b32", f"few{bits}")
        yield from with_members(f"match.all.sync.b{bits} d|d1, a", "b32 pred", f"few{bits}")
    yield from with_members("redux.sync.{add,min,max}.{u32,s32} d, a", "b32", "b32")
    yield from with_members("redux.sync.{and,or,xor}.b32 d, a", "b32", "few32")
    yield form("bar.warp.sync -1; activemask.b32 d", "b32", "pred")
    yield from forms("{bar,barrier}.red.popc.u32 d, {0,1}, {a,!a}", "b32", "ballot")
    yield from forms("{bar,barrier}.red.{and,or}.pred d, 0, {a,!a}", "pred", "ballot")
    yield from forms("bar.red.popc.u32 d, 2, 128, a", "b32", "ballot")
    for barrier in ("bar.sync 0", "barrier.sync 0", "barrier.sync.aligned 1, 128"):
        text = (
            f"st.shared.b32 [m], a; {barrier}; mov.u32 t, %tid.x; mad.lo.s32 t, t, -2, 127; "
            f"mad.wide.s32 m, t, 16, m; ld.shared.b32 d, [m]; {barrier}"
        )
        yield form(text, "b32", "b32", memory="shared")
