"""Lays out the calls of a __device__ function over arrays, as NumPy's broadcasting does."""

import math
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gputest._arrays import (
    MASKED_ADVICE,
    DeviceArray,
    Each,
    Out,
    as_numpy,
    describe,
    has_masked_elements,
    is_array,
)
from gputest._compile._wrappers import Parameter, Passing, Wrapper
from gputest._errors import ArgumentError

Shape = tuple[int, ...]


class Layout(NamedTuple):
    shape: Shape  # of the calls
    arguments: list[Any]  # for the wrapper's kernel
    steps: list[int]  # the bytes from one call's argument to the next one's


class _Operand:
    """One argument. `shape` is the shape of its values, or None if every call gets all of it."""

    def __init__(self, function: str, parameter: Parameter, given: Any) -> None:
        self.function, self.parameter = function, parameter
        self.has_rows = isinstance(given, Each) and parameter.passing == Passing.PLAIN
        self.given = given.array if isinstance(given, Each) else given
        self.value: Any = self.given
        self.shape: Shape | None = None
        self.is_listed = False  # `value` is then a flat list of the Python objects to pack
        if parameter.passing != Passing.PLAIN:
            self.shape = self._read_values()

    def reject(self, advice: str) -> NoReturn:
        raise ArgumentError(
            f"{self.function}: '{self.parameter.name}' got {describe(self.given)}. {advice}"
        )

    def _list(self, values: list[Any], shape: Shape = ()) -> Shape:
        self.is_listed, self.value = True, values
        return shape

    def _read_values(self) -> Shape:
        value, parameter = self.value, self.parameter
        if parameter.is_accessor:  # every call gets the whole array
            return self._list([value])
        if type(value) is np.ndarray:
            return self._read_array(value)
        if type(value) in (float, int):
            return self._list([value])
        if has_masked_elements(value):
            self.reject(MASKED_ADVICE)
        if is_array(value):
            value = self.value = as_numpy(value)
        is_whole = isinstance(value, DeviceArray) and "device_ptr<" in parameter.type_name
        if isinstance(value, np.ndarray | Out | DeviceArray) and not is_whole:
            return self._read_array(value)
        if parameter.is_number and isinstance(value, list | tuple | range):
            try:
                nested = np.array(value, object)
            except ValueError:
                self.reject("Its items differ in shape")
            return self._list(list(nested.flat), nested.shape)
        if isinstance(value, list) and (
            parameter.is_complex or not all(map(_is_real, value or [None]))
        ):
            return self._list(value, (len(value),))
        return self._list([value])

    def _read_array(self, array: Any) -> Shape:
        """The last axes of an array of numbers may make one struct, as three floats do a float3."""
        shape, size = array.shape, array.dtype.itemsize
        is_host = isinstance(array, np.ndarray)
        if self.parameter.is_number or array.dtype.names is not None:
            return self._list([array]) if is_host and not shape else tuple(shape)
        while shape and size < self.parameter.size:
            shape, size = shape[:-1], size * shape[-1]
        is_exact = size == self.parameter.size
        if is_host and (not shape if is_exact else array.ndim == 1):
            return self._list([array])
        if not is_exact:
            self.reject(
                f"Its last axes do not make one {self.parameter.type_name} of "
                f"{self.parameter.size} bytes. Check its dtype, or use a structured array"
            )
        return tuple(shape)

    def spread(self, shape: Shape) -> tuple[Any, int]:
        """The kernel's argument, and the bytes from one call's value to the next."""
        value, own, size = self.value, self.shape, self.parameter.size
        if own is None:
            return (value, self._row_size(shape) if self.has_rows else 0)
        is_shared = math.prod(own) == 1 and self.parameter.passing == Passing.VALUE
        if self.is_listed:
            if len(value) > 1 and own != shape:
                places = np.broadcast_to(np.arange(len(value)).reshape(own), shape)
                value = [value[i] for i in places.flat]
            return ((value, ()), 0) if is_shared else ((value, shape), size)
        if isinstance(value, np.ndarray):  # a view, so that no pointer parameter shares its buffer
            whole = value.shape if is_shared else shape + value.shape[len(own) :]
            view = value[...] if whole == value.shape else np.broadcast_to(value, whole)
            return view, 0 if is_shared else size
        if is_shared or math.prod(own) == math.prod(shape):
            return value, 0 if is_shared else size
        if isinstance(value, Out) or self.parameter.passing == Passing.REFERENCE:
            self.reject(f"Each call changes its own element, so it needs the calls' shape, {shape}")
        self.value = value.to_host()
        return self.spread(shape)

    def _row_size(self, shape: Shape) -> int:
        own, calls = self.value.shape, math.prod(shape)
        if own[: len(shape)] != shape and own[:1] != (calls,):
            self.reject(f"Each needs an element or a row for every call, whose shape is {shape}")
        size: int = math.prod(own) * self.value.dtype.itemsize // max(calls, 1)
        if self.parameter.size and size % self.parameter.size:
            self.reject(f"A row's {size} bytes are no whole number of {self.parameter.type_name}")
        return size


def _is_real(value: object) -> bool:
    return isinstance(value, int | float | np.bool_ | np.integer | np.floating)


def _shape_of_calls(name: str, operands: list[_Operand], threads: int | None) -> Shape:
    mapped = [operand for operand in operands if operand.shape]
    distinct = {operand.shape or () for operand in mapped} or {()}
    try:
        shape: Shape = distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        shapes = ", ".join(f"'{operand.parameter.name}' {operand.shape}" for operand in mapped)
        raise ArgumentError(f"{name}: these shapes do not broadcast together: {shapes}") from None
    rows = [operand.value.shape for operand in operands if operand.has_rows]
    if not shape and rows and not (threads and math.prod(rows[0]) == threads):
        shape = rows[0][:1]
    elif not shape and threads:
        shape = rows[0] if rows else (threads,)
    if threads and math.prod(shape) != threads:
        raise ArgumentError(
            f"{name}: the launch has {threads} threads, but the arguments make "
            f"{math.prod(shape)} calls. Each thread makes one: pad the arrays, or change the shape"
        )
    return shape


def lay_out(wrapper: Wrapper, given: list[Any], threads: int | None) -> Layout:
    name = wrapper.entry.name
    operands = [_Operand(name, *pair) for pair in zip(wrapper.parameters, given, strict=True)]
    shape = _shape_of_calls(name, operands, threads)
    spread = [operand.spread(shape) for operand in operands]
    return Layout(shape, [argument for argument, _ in spread], [step for _, step in spread])
