from typing import TypeAlias

__all__ = ["VERSION", "Failure", "compile"]

_Remark: TypeAlias = tuple[str, str, str, int | None, int | None, str]

VERSION: str

class Failure(Exception): ...

def compile(
    text: bytes, arch: bytes, opt_level: int
) -> tuple[str, bytes | None, str, list[_Remark]]: ...
