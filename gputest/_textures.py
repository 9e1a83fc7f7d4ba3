"""Texture and Surface, the arguments for a cudaTextureObject_t and a cudaSurfaceObject_t."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gputest._arrays import DeviceArray, Out, as_numpy, describe, is_array
from gputest._errors import ArgumentError
from gputest._tensor_maps import TensorMap

Filter: TypeAlias = Literal["point", "linear"]
Address: TypeAlias = Literal["wrap", "clamp", "mirror", "border"]
Read: TypeAlias = Literal["element", "normalized_float"]
Texels: TypeAlias = "NDArray[Any] | Out | DeviceArray"

# These are in the order of their enums in include/cudart/texture_description.h.
_ADDRESSES = "wrap", "clamp", "mirror", "border"
_CHANNEL_KINDS = "iuf"
_FILTERS = "point", "linear"
_READS = "element", "normalized_float"

_SURFACE_SHIFT, _FLOATS, _INTEGERS = 8, 1 << 16, 1 << 17  # GT_FETCHES_ in csrc/ptx/syntax.h
_NO_SAMPLING = "takes no filter, normalized coordinates or border value"
_LONGEST_NARROW_SIDE = 32768  # of a mipmapped texture, and of a 1-D surface


class _Geometry(NamedTuple):
    number: int  # a gputest_geometry
    name: str
    dimensions: int  # how many of the last axes have coordinates; those before count the layers
    limits: tuple[int, ...]  # of the shape, on every GPU from compute capability 6.0
    is_layered: bool = False
    is_cube: bool = False

    def takes(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.limits) and (
            not self.is_cube or shape[-3:] == (6, shape[-1], shape[-1])
        )


_BUFFER = _Geometry(0, "1-D", 1, (1 << 27,))
_ARRAY_1D = _Geometry(1, "1-D", 1, (131072,))
_LAYERED_2D = _Geometry(5, "layered 2-D", 2, (2048, 32768, 32768), is_layered=True)
_ARRAYS = (  # in the order of preference
    _ARRAY_1D,
    _Geometry(2, "2-D", 2, (65536, 131072)),
    _Geometry(3, "3-D", 3, (16384, 16384, 16384)),
    _Geometry(4, "layered 1-D", 1, (2048, 32768), is_layered=True),
    _LAYERED_2D,
    _Geometry(6, "cube", 2, (6, 32768, 32768), is_cube=True),
    _Geometry(7, "layered cube", 2, (341, 6, 32768, 32768), is_layered=True, is_cube=True),
)


class _Layout(NamedTuple):
    """One meaning that an array's axes may have."""

    geometry: _Geometry
    shape: tuple[int, ...]  # in texels
    channels: int
    limits: tuple[int, ...]

    def is_within_limits(self) -> bool:
        return all(size <= limit for size, limit in zip(self.shape, self.limits, strict=True))


def _choose(option: str, value: object, choices: Sequence[str]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{option} is {' or '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def _flag(option: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ArgumentError(f"{option} is True or False, not {value!r}")
    return bool(value)


def _snapshot(option: object) -> Any:
    """An option that is one value or several, as a Python value or a tuple of them."""
    if isinstance(option, np.ndarray | np.generic):
        option = option.tolist()
    if not isinstance(option, tuple | list):
        return option
    return tuple(item.item() if isinstance(item, np.generic) else item for item in option)


def _split_dtype(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], int]:
    """The dtype of a channel, and how many there are in an item."""
    if dtype.kind == "c":
        return np.dtype(f"f{dtype.itemsize // 2}"), 2
    if not dtype.names or not dtype.fields:
        return dtype, 1
    first, count = dtype[0], len(dtype.names)
    uniform = [(first, i * first.itemsize) for i in range(count)]
    fields = [dtype.fields[name][:2] for name in dtype.names]
    if fields != uniform or dtype.itemsize != count * first.itemsize:
        return dtype, 1
    channel, each = _split_dtype(first.base)
    return channel, count * math.prod(first.shape) * each


class _Texels:
    """What Texture and Surface share: an array, and its meanings as a CUDA array.

    A GPU checks nothing: it gives zeros if the instruction does not fit the geometry. So where the
    options leave several layouts, each call takes the one that its code has instructions for.
    """

    __slots__ = ("_array", "_channel", "_layouts", "_mipmaps")

    def __init__(self, array: object, other: type) -> None:
        """`other` is the class that may stand in place of an array."""
        self._array = self._borrow(array, other)
        self._mipmaps: list[Texels] = []

    def _borrow(self, array: object, other: type) -> Texels:
        if isinstance(array, Out | DeviceArray) and isinstance(array, other):
            return array
        if not is_array(array):
            alternative = "an Out" if other is Out else "a DeviceArray"
            raise ArgumentError(
                f"{type(self).__name__} takes an array or {alternative}, not {describe(array)}"
            )
        return as_numpy(array).view()  # its shape and dtype are then ours alone

    @contextmanager
    def _naming_array(self) -> Iterator[None]:
        try:
            yield
        except ArgumentError as error:
            message = f"{type(self).__name__} got {describe(self._array)}: {error}"
            raise ArgumentError(message) from None

    def _read_format(self, channels: object) -> list[tuple[tuple[int, ...], int]]:
        """Returns each shape in texels that the array may have, with its number of channels."""
        shape = self._array.shape
        self._channel, count = _split_dtype(self._array.dtype)
        kind, size = self._channel.kind, self._channel.itemsize
        if self._channel.type.__module__ != "numpy" or kind not in _CHANNEL_KINDS or size > 4:
            raise ArgumentError(
                "a texel's channels are all float32, all float16, or all integers of up to 32 "
                "bits. Convert it with .astype, or with .view if the code fetches the bits"
            )
        if 0 in shape:
            raise ArgumentError("CUDA needs at least one texel")
        if channels is not None and not isinstance(channels, int | np.integer):
            raise ArgumentError(f"channels is 1, 2 or 4, not {channels!r}")
        if channels is None or 1 < count == channels:
            formats = [(shape, count)]
            if count == 1 and shape[-1:] in ((1,), (2,), (4,)):
                formats.append((shape[:-1], shape[-1]))
        elif count == 1 and shape[-1:] == (channels,):
            formats = [(shape[:-1], shape[-1])]
        else:
            raise ArgumentError(f"with channels={channels!r}, its last axis must have that length")
        if formats[0][1] not in (1, 2, 4):
            raise ArgumentError(f"a texel has 1, 2 or 4 channels, not {formats[0][1]}. Pad it")
        return formats

    def _find_layouts(
        self, geometries: Sequence[_Geometry], channels: object, layered: object, cube: object
    ) -> None:
        """Those within the limits come first, and so does linear memory, which has the highest."""
        layered, cube = _flag("layered", layered), _flag("cube", cube)
        self._layouts = [
            _Layout(geometry, shape, count, self._limits(geometry))
            for shape, count in self._read_format(channels)
            for geometry in geometries
            if geometry.takes(shape) and geometry.is_layered >= layered and geometry.is_cube >= cube
        ]
        self._layouts.sort(
            key=lambda each: not each.is_within_limits() and each.geometry != _BUFFER
        )
        if not self._layouts:
            raise ArgumentError(
                f"the shape of a cube is ({'layers, ' * layered}6, width, width)"
                if cube
                else "with layered=True, the shape is (layers, width) or (layers, height, width)"
                if layered
                else "linear memory has one axis"
                if geometries == [_BUFFER]
                else "it needs one to three axes, besides one for a texel's 1, 2 or 4 channels"
            )

    def _limits(self, geometry: _Geometry) -> tuple[int, ...]:
        raise NotImplementedError

    def _fit(self, fetches: int) -> tuple[_Layout, tuple[object, ...] | None]:
        """The layout for code with these instructions, and a texture's sampler."""
        raise NotImplementedError

    def _level_shapes(self, layout: _Layout) -> list[tuple[int, ...]]:
        if not layout.is_within_limits():
            raise ArgumentError(
                f"that is past the limit of a {layout.geometry.name} {type(self).__name__.lower()}"
                f"{' with mipmaps' * bool(self._mipmaps)}, whose shape is at most {layout.limits}"
            )
        shapes, count = [layout.shape], layout.geometry.dimensions
        dtype, tail = self._array.dtype.newbyteorder("="), self._array.shape[len(layout.shape) :]
        for i, level in enumerate(self._mipmaps):
            layers, sides = shapes[-1][:-count], shapes[-1][-count:]
            if max(sides) == 1:
                raise ArgumentError(f"it can have only {i} mipmaps, each half the one before")
            shapes.append((*layers, *(max(side // 2, 1) for side in sides)))
            if (level.dtype.newbyteorder("="), level.shape) != (dtype, shapes[-1] + tail):
                raise ArgumentError(
                    f"mipmaps[{i}] must be of {dtype} with shape {shapes[-1] + tail}, but it is "
                    f"{describe(level)}"
                )
        return shapes

    def _describe(self, fetches: int) -> tuple[object, ...]:
        layout, sampler = self._fit(fetches)
        dimensions, sizes = layout.geometry.dimensions, []
        for shape in self._level_shapes(layout):
            width, height, depth = (*reversed(shape[-dimensions:]), 1, 1)[:3]
            sizes.append((width, height, depth * math.prod(shape[:-dimensions])))
        texel = _CHANNEL_KINDS.index(self._channel.kind), layout.channels, self._channel.itemsize
        return layout.geometry.number, texel, sizes, sampler

    def _contents(self) -> Texels:
        """The levels follow each other."""
        if isinstance(self._array, Out):
            return self._array
        levels = [as_numpy(level) for level in (self._array, *self._mipmaps)]
        if len(levels) == 1:
            return levels[0]
        dtype = levels[0].dtype.newbyteorder("=")
        return np.concatenate([level.astype(dtype, copy=False).ravel() for level in levels])

    def _parts(self, fetches: int) -> tuple[object, ...] | str:
        """For csrc/python/arguments/texture_argument.c. A str says why the code cannot take it."""
        try:
            description = self._describe(fetches)
        except ArgumentError as error:
            return str(error)[0].upper() + str(error)[1:]
        return self._contents(), *description

    @property
    def array(self) -> Texels:
        return self._array

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._array.shape} {self._array.dtype}>"


class Surface(_Texels):
    """For a cudaSurfaceObject_t. Its contents come back as a new NumPy array.

    `array` is an array or an Out. The options are those of a Texture.
    """

    __module__ = "gputest"
    __slots__ = ()

    def __init__(
        self,
        array: object,
        *,
        channels: int | None = None,
        layered: bool = False,
        cube: bool = False,
    ) -> None:
        super().__init__(array, Out)
        with self._naming_array():
            self._find_layouts(_ARRAYS, channels, layered, cube)
            self._describe(0)

    def _limits(self, geometry: _Geometry) -> tuple[int, ...]:
        return (_LONGEST_NARROW_SIDE,) if geometry == _ARRAY_1D else geometry.limits

    def _fit(self, fetches: int) -> tuple[_Layout, None]:
        for layout in self._layouts:
            used_as = _LAYERED_2D if layout.geometry.is_cube else layout.geometry
            if fetches >> _SURFACE_SHIFT >> used_as.number & 1:
                return layout, None
        return self._layouts[0], None


class Texture(_Texels):
    """For a cudaTextureObject_t. The texel at (x, y) is `array[y, x]`.

    `address` is one mode, or one for each axis in the array's order. `normalized` makes coordinates
    run from 0 to 1, which "wrap" and "mirror" need: without it they clamp, as in CUDA. `mipmaps`
    lists the levels after `array`. `channels`, `read`, `layered`, `cube` and `memory` are needed
    only where the code's fetches leave them open.
    """

    __module__ = "gputest"
    __slots__ = ("_address", "_border", "_filters", "_is_normalized", "_read")

    def __init__(
        self,
        array: object,
        filter: Filter = "point",
        address: Address | Sequence[Address] = "clamp",
        normalized: bool = False,
        *,
        channels: int | None = None,
        read: Read | None = None,
        border: float | Sequence[float] | None = None,
        layered: bool = False,
        cube: bool = False,
        mipmaps: Sequence[object] = (),
        mipmap_filter: Filter | None = None,
        memory: Literal["array", "linear"] | None = None,
    ) -> None:
        super().__init__(array, DeviceArray)
        if not isinstance(mipmaps, tuple | list):
            raise ArgumentError(f"mipmaps is a list of arrays, not {describe(mipmaps)}")
        self._mipmaps = [self._borrow(level, DeviceArray) for level in mipmaps]
        self._is_normalized = _flag("normalized", normalized)
        if mipmaps and not normalized:
            raise ArgumentError("mipmaps need normalized=True")
        if mipmap_filter is not None and not mipmaps:
            raise ArgumentError("mipmap_filter needs mipmaps")
        between = filter if mipmap_filter is None else mipmap_filter
        self._filters = (
            _choose("filter", filter, _FILTERS),
            _choose("mipmap_filter", between, _FILTERS) if mipmaps else 0,
        )
        self._read = None if read is None else _choose("read", read, _READS)
        self._address, self._border = _snapshot(address), _snapshot(border)
        with self._naming_array():
            self._find_layouts(self._geometries(memory), channels, layered, cube)
            self._describe(0)

    def _geometries(self, memory: object) -> list[_Geometry]:
        # Outside linear memory, a fetch gives zeros, as a border does by default.
        is_sampled = any(self._filters) or self._is_normalized or self._border is not None
        if memory is None:
            return [*_ARRAYS] if is_sampled else [*_ARRAYS, _BUFFER]
        if not _choose("memory", memory, ("array", "linear")):
            return [*_ARRAYS]
        if is_sampled:
            raise ArgumentError(f"linear memory {_NO_SAMPLING}")
        return [_BUFFER]

    def _limits(self, geometry: _Geometry) -> tuple[int, ...]:
        if not self._mipmaps:
            return geometry.limits
        return tuple(min(limit, _LONGEST_NARROW_SIDE) for limit in geometry.limits)

    def _fit(self, fetches: int) -> tuple[_Layout, tuple[object, ...]]:
        layout, is_scaled = self._choose_layout(fetches), self._choose_read(fetches)
        modes = self._address_modes(layout.geometry.dimensions)
        colour = self._pack_border(layout.channels, is_scaled)
        return layout, (modes, *self._filters, self._is_normalized, is_scaled, colour)

    def _choose_layout(self, fetches: int) -> _Layout:
        fitting = [layout for layout in self._layouts if fetches >> layout.geometry.number & 1]
        usable = [layout.geometry for layout in fitting if layout.is_within_limits()]
        if usable[:1] == [_ARRAY_1D] and _BUFFER in usable:
            raise ArgumentError(
                'the code has both tex1Dfetch and tex1D. Pass memory="linear" for the first, or '
                'memory="array" for the second'
            )
        if fitting:
            return fitting[0]
        default = self._layouts[0]
        if default.geometry == _BUFFER and fetches >> _ARRAY_1D.number & 1:
            raise ArgumentError('the code has tex1D, which needs memory="array"')
        if default.geometry == _ARRAY_1D and fetches >> _BUFFER.number & 1:
            raise ArgumentError(
                f"the code has tex1Dfetch, which needs linear memory and {_NO_SAMPLING}"
            )
        return default

    def _choose_read(self, fetches: int) -> bool:
        """Whether integers are scaled. A GPU gives a texel's bits as whatever type is asked for."""
        is_float, types = self._channel.kind == "f", fetches & (_FLOATS | _INTEGERS)
        can_scale = not is_float and self._channel.itemsize < 4
        if self._read and not can_scale:
            raise ArgumentError('read="normalized_float" is only for 8-bit and 16-bit integers')
        # What a border's value means depends on the read mode, so the code may not choose that.
        wants_floats = any(self._filters) or (types == _FLOATS and self._border is None)
        is_scaled = can_scale and wants_floats if self._read is None else bool(self._read)
        if is_float or is_scaled:
            if types == _INTEGERS:
                why = "check the dtype" if is_float else "they cannot be filtered or normalized"
                raise ArgumentError(f"it gives floats, and the code fetches only integers: {why}")
        elif any(self._filters) or types == _FLOATS:
            need = "a linear filter needs" if any(self._filters) else "the code fetches only"
            scale = 'pass read="normalized_float", or ' * can_scale
            raise ArgumentError(
                f"it gives integers, and {need} floats: {scale}convert it with .astype(np.float32)"
            )
        return is_scaled

    def _address_modes(self, count: int) -> tuple[int, ...]:
        """For x, y and z."""
        names = self._address if isinstance(self._address, tuple) else (self._address,) * count
        if len(names) != count:
            raise ArgumentError(f"address is one mode, or {count} in the order of its axes")
        modes = [_choose("address", name, _ADDRESSES) for name in reversed(names)]
        if self._border is not None and "border" not in names:
            raise ArgumentError('border is used only with address="border"')
        clamp = _ADDRESSES.index("clamp")
        if not self._is_normalized:
            modes = [mode if _ADDRESSES[mode] == "border" else clamp for mode in modes]
        return (*modes, *[clamp] * (3 - count))

    def _pack_border(self, channels: int, is_scaled: bool) -> bytes:
        """Four floats; or for texels that are read as integers, four of those."""
        border = self._border
        if border is None:
            return bytes(16)
        values = list(border) if isinstance(border, tuple) else [border] * channels
        if len(values) != channels or not all(isinstance(value, int | float) for value in values):
            raise ArgumentError(
                f"border is a number, or one for each of the {channels} channels, not {border!r}"
            )
        kind = self._channel.kind
        if kind == "f":
            low, high = -(top := float(np.finfo(self._channel).max)), top
        elif is_scaled:
            low, high = -(kind == "i"), 1
        else:
            low, high = np.iinfo(self._channel).min, np.iinfo(self._channel).max
        is_whole = kind != "f" and not is_scaled
        for value in values:
            is_special = kind == "f" and (value != value or abs(value) == math.inf)
            if not is_special and (not low <= value <= high or (is_whole and value % 1)):
                raise ArgumentError(
                    f"border must be {'a whole number ' * is_whole}from {low} to {high}, as the "
                    f"texels are when read, not {value}"
                )
        values += [0] * (4 - len(values))
        if is_whole:
            return struct.pack("4I", *(int(value) % 2**32 for value in values))
        return struct.pack("4f", *values)


def holds_any(value: object, depth: int = 8) -> bool:
    """Whether an argument is a Texture, a Surface or a TensorMap, or has one inside."""
    if not isinstance(value, tuple | list | dict) or not depth:
        return isinstance(value, _Texels | TensorMap)
    items = value.values() if isinstance(value, dict) else value
    is_numbers = set(map(type, items)) <= {int, float}
    return not is_numbers and any(holds_any(item, depth - 1) for item in items)


def comes_back_as_contents(value: object, is_number: bool) -> bool:
    """Whether a function's argument is nothing but handles, which mean nothing after the call."""
    return isinstance(value, TensorMap) or (is_number and holds_any(value))


def with_contents(value: Any, contents: Mapping[Surface | TensorMap, Any]) -> Any:
    """An argument, with each Surface and TensorMap in it replaced by what the call left there."""
    if isinstance(value, Surface | TensorMap):
        return contents[value]
    if not holds_any(value) or isinstance(value, Texture):
        return value
    if isinstance(value, dict):
        return {key: with_contents(item, contents) for key, item in value.items()}
    items = [with_contents(item, contents) for item in value]
    return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)
