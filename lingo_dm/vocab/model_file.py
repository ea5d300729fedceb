"""The few fields of SentencePiece's model file that are written or read here (sentencepiece_model.proto).

Its own Python classes would tie users to one release of protobuf.
"""

import struct
from collections.abc import Iterator, Sequence

from lingo_dm.vocab.base import SPECIALS, Vocab

_PIECES, _TRAINER_SPEC, _NORMALIZER_SPEC = 1, 2, 3  # of the model
_RULES = 2  # of the normalizer: precompiled_charsmap
_UNKNOWN, _CONTROL, _BYTE = 2, 3, 6  # types of piece
_BPE = 2
_VARINT, _BYTES, _FLOAT = 0, 2, 5  # protobuf's wire types


def bpe_model(pieces: Sequence[str], with_bytes: bool) -> bytes:
    """Laid out as SentencePiece's own trainer does: the earlier a piece, the sooner it is merged."""
    fixed = [(name, _UNKNOWN if number == Vocab.unk_id else _CONTROL) for number, name in enumerate(SPECIALS)]
    fixed += [(f"<0x{byte:02X}>", _BYTE) for byte in range(256 * with_bytes)]
    listed = [_field(1, name.encode()) + _field(3, kind) for name, kind in fixed]
    scored = struct.Struct("<Bf").pack
    listed += [
        _field(1, piece.encode()) + scored(2 << 3 | _FLOAT, -float(rank)) for rank, piece in enumerate(pieces)
    ]
    # model_type, vocab_size, byte_fallback, and the special ids
    settings = {3: _BPE, 4: len(listed), 35: int(with_bytes)}
    settings |= {40: Vocab.unk_id, 41: Vocab.bos_id, 42: Vocab.eos_id, 43: Vocab.pad_id}
    trainer = _field(_TRAINER_SPEC, b"".join(map(_field, settings, settings.values(), strict=True)))
    return b"".join(
        [*(_field(_PIECES, one) for one in listed), trainer, _field(_NORMALIZER_SPEC, _field(1, b"identity"))]
    )


def has_normalization_rules(model: bytes) -> bool:
    """Whether it may change more of a text than its white space."""
    return any(any(_values(normalizer, _RULES)) for normalizer in _values(model, _NORMALIZER_SPEC))


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return value.to_bytes() if value < 128 else (value & 127 | 128).to_bytes() + _varint(value >> 7)


def _values(message: bytes, number: int) -> Iterator[bytes]:
    """Of one field that holds bytes or a message."""
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        if tag & 7 in (_VARINT, _BYTES):
            size, at = _read_varint(message, at)
            if tag == number << 3 | _BYTES:
                yield message[at : at + size]
            at += size * (tag & 7 == _BYTES)
        else:
            at += 4 if tag & 7 == _FLOAT else 8


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    if message[at] < 128:
        return message[at], at + 1
    rest, end = _read_varint(message, at + 1)
    return rest << 7 | message[at] & 127, end
