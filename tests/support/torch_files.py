"""Writes PyTorch's files without PyTorch: the opcodes of a pickle, and the zip archive or older stream around them."""

import pickle
import struct
import zipfile

import numpy as np

STORAGE_CLASSES = {"float32": "FloatStorage", "float16": "HalfStorage", "int32": "IntStorage", "int64": "LongStorage"}


def plain(value):
    """The opcodes that push a number, a string or None. Bytes are taken to be opcodes already."""
    if isinstance(value, str):
        return pickle.BINUNICODE + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, tuple):
        return pickle.MARK + b"".join(map(plain, value)) + pickle.TUPLE
    if isinstance(value, dict):
        return (
            pickle.EMPTY_DICT + pickle.MARK + b"".join(plain(k) + plain(v) for k, v in value.items()) + pickle.SETITEMS
        )
    return value if isinstance(value, bytes) else pickle.dumps(value, 2)[2:-1]


def name(module, member):
    return pickle.GLOBAL + f"{module}\n{member}\n".encode()


def call(module, member, *arguments):
    return name(module, member) + plain(arguments) + pickle.REDUCE


def view(key, storage, offset, sizes, strides, *flags):
    """The opcodes of a tensor over the array `storage`, which the file has under `key`."""
    identity = ("storage", name("torch", STORAGE_CLASSES[storage.dtype.name]), key, "cuda:0", storage.size)
    arguments = (plain(identity) + pickle.BINPERSID, offset, sizes, strides, False, call("collections", "OrderedDict"))
    return call("torch._utils", "_rebuild_tensor_v2", *arguments, *flags)


def pickled(value):
    return pickle.PROTO + b"\2" + plain(value) + pickle.STOP


def write_archive(path, value, storages, compression=zipfile.ZIP_STORED, byteorder="little"):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("archive/data.pkl", pickled(value))
        archive.writestr("archive/byteorder", byteorder)
        for key, storage in storages.items():
            archive.writestr(f"archive/data/{key}", storage.tobytes())


def write_stream(path, value, storages):
    head = [pickled(part) for part in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}, value)]
    body = [struct.pack("<q", storage.size) + storage.tobytes() for storage in storages.values()]
    path.write_bytes(b"".join([*head, pickle.dumps(list(storages), 2), *body]))


def save(path, tensors, write=write_archive, wrap=lambda state: state):
    """Saves arrays by key. Every second one is stored column by column, after three other values."""
    state, storages = {}, {}
    for number, (key, array) in enumerate(tensors.items()):
        order, offset = ("F", 3) if number % 2 else ("C", 0)
        storage = storages[str(number)] = np.concatenate([np.ones(offset, array.dtype), array.ravel(order)])
        strides = tuple(stride // array.itemsize for stride in np.array(array, order=order).strides)
        state[key] = view(str(number), storage, offset, array.shape, strides)
    write(path, wrap(state), storages)
