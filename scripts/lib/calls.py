"""Finds out which of minke's functions run, for scripts/order-code. It works on x86-64 only.

    calls.py plant BINARY MAP DIRECTORY   makes DIRECTORY/minke, which stands in for BINARY and records its calls
    calls.py list DIRECTORY               prints them in order; a line with # in DIRECTORY/calls begins a group

The copy has a breakpoint at the start of each function. A tracer notes each that is hit, and takes it out of that process.
"""

import ctypes
import os
import pickle
import re
import signal
import sys
from pathlib import Path
from typing import NamedTuple

PEEK, POKE, PEEK_USER, POKE_USER, CONTINUE, DETACH, SEIZE, LISTEN = 1, 4, 3, 6, 7, 17, 0x4206, 0x4208
FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
EXEC_EVENT, STOP_EVENT = 4, 128
ALL_CHILDREN = 0x40000000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = 0xCC
SECTION = re.compile(r"(?m)^ *(\w+) +\w+ +(\w+) +\d+ .*:\(\.text\.(.+)\)$")
# A call, a jump, a branch or a `lea`, and its distance.
REFERENCE = re.compile(rb"(?s)(?=(?:[\xe8\xe9]|\x0f[\x80-\x8f]|\x8d.)(....))")
SMALL_BYTES = 256

libc = ctypes.CDLL(None)
libc.ptrace.restype = ctypes.c_long
libc.ptrace.argtypes = [ctypes.c_long] * 4


class Function(NamedTuple):
    section: str
    size: int
    first_byte: int
    # The addresses that it seems to call, jump to or take. A wrong guess is almost never a function's.
    names: list[int]


def plant(binary: Path, link_map: Path, directory: Path) -> None:
    code = bytearray(binary.read_bytes())
    shift = code_shift(code)
    functions: dict[int, Function] = {}
    for start, size, section in SECTION.findall(link_map.read_text()):
        address = int(start, 16)
        if body := code[address - shift : address - shift + int(size, 16)]:
            names = [address + it.end(1) + int.from_bytes(it[1], "little", signed=True) for it in REFERENCE.finditer(body)]
            functions[address] = Function(section, len(body), body[0], names)
            code[address - shift] = BREAKPOINT
    if not functions:
        sys.exit(f"{link_map} is not a map of LLD's")
    (directory / "functions").write_bytes(pickle.dumps(functions))
    (directory / "planted").write_bytes(code)
    (directory / "minke").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).resolve()}" run "{directory}" "$@"\n')
    for name in ("planted", "minke"):
        (directory / name).chmod(0o755)


def code_shift(elf: bytearray) -> int:
    """How far the code's addresses are above its places in the file."""

    def number(at: int, size: int) -> int:
        return int.from_bytes(elf[at : at + size], "little")

    headers = (number(32, 8) + index * number(54, 2) for index in range(number(56, 2)))
    executable = next(at for at in headers if number(at, 4) == 1 and number(at + 4, 4) & 1)
    return number(executable + 16, 8) - number(executable + 8, 8)


def run(directory: Path, arguments: list[str]) -> None:
    """Becomes minke, with the same process id. The tracer is no child of it."""
    subject = os.getpid()
    traced, tell = os.pipe()
    if os.fork() == 0:
        if os.fork() == 0:
            os.setsid()
            seized = libc.ptrace(SEIZE, subject, 0, FOLLOW_FORKS_THREADS_AND_EXECS) == 0
            os.write(tell, b"y" if seized else b"n")
            os.closerange(0, 1024)
            trace(directory)
        os._exit(0)
    os.wait()
    if os.read(traced, 1) != b"y":
        sys.exit("cannot trace minke")
    os.execv(directory / "planted", ["minke", *arguments])


def trace(directory: Path) -> None:
    functions = load(directory)
    planted = (directory / "planted").stat()
    record = open(directory / "calls", "a", buffering=1)
    known: dict[int, tuple[str, int]] = {}
    seen: set[tuple[str, int]] = set()
    while True:
        try:
            pid, status = os.waitpid(-1, ALL_CHILDREN)
        except ChildProcessError:
            return
        if not os.WIFSTOPPED(status):
            known.pop(pid, None)
            continue
        request, event, stop = CONTINUE, status >> 16, os.WSTOPSIG(status)
        try:
            if event == EXEC_EVENT:
                known.pop(pid, None)
                request = CONTINUE if os.path.samestat(os.stat(f"/proc/{pid}/exe"), planted) else DETACH
            elif event == STOP_EVENT and stop != signal.SIGTRAP:
                request = LISTEN
            elif not event and stop == signal.SIGTRAP:
                role, base = known.get(pid) or known.setdefault(pid, describe(pid))
                at = libc.ptrace(PEEK_USER, pid, INSTRUCTION_POINTER, 0) - 1
                byte = functions[at - base].first_byte
                libc.ptrace(POKE, pid, at, libc.ptrace(PEEK, pid, at, 0) & ~0xFF | byte)
                libc.ptrace(POKE_USER, pid, INSTRUCTION_POINTER, at)
                if (role, at - base) not in seen:
                    seen.add((role, at - base))
                    record.write(f"{role} {at - base}\n")
        except (OSError, KeyError, ValueError):
            pass  # It was killed meanwhile.
        libc.ptrace(request, pid, 0, 0 if event or stop == signal.SIGTRAP else stop)


def describe(pid: int) -> tuple[str, int]:
    """Its role, and where its program is loaded."""
    is_keeper = Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"minke-keeper")
    return "keeper" if is_keeper else "daemon", int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)


def list_calls(directory: Path) -> None:
    """Keepers come first: each of their forks has to map anew whatever it runs."""
    functions = load(directory)
    of_keepers: list[int] = []
    groups = [("# Keepers", of_keepers)]
    for line in (directory / "calls").read_text().splitlines():
        if line.startswith("#"):
            groups.append((line, []))
        else:
            role, address = line.split()
            (of_keepers if role == "keeper" else groups[-1][1]).append(int(address))
    if not all(addresses for _, addresses in groups):
        sys.exit("a group has no call, so something was not traced")
    groups.insert(2, ("# Small functions that those may call", within_reach(functions, {*of_keepers, *groups[1][1]})))
    placed: set[int] = set()
    for title, addresses in groups:
        print(f"\n{title}", *(functions[it].section for it in dict.fromkeys(addresses) if it not in placed), sep="\n")
        placed.update(addresses)


def within_reach(functions: dict[int, Function], ran: set[int]) -> list[int]:
    """A race, a hash collision or a setting can lead to these, and one call elsewhere maps up to 2 MiB."""
    small = {address for address, function in functions.items() if function.size <= SMALL_BYTES}
    # What no function names is reached through a table, and so may any other instance of the same generic be.
    in_tables = {generic(functions[it]) for it in ran.difference(*(functions[it].names for it in ran))}
    found, last = ran | {it for it in small if functions[it].size <= SMALL_BYTES // 2 and generic(functions[it]) in in_tables}, ran
    while last:
        last = {callee for caller in last for callee in functions[caller].names} & small - found
        found |= last
    return sorted(found - ran, key=lambda address: functions[address].section)


def generic(function: Function) -> str:
    return re.sub(r"17h[0-9a-f]{16}E.*", "", function.section)


def load(directory: Path) -> dict[int, Function]:
    functions: dict[int, Function] = pickle.loads((directory / "functions").read_bytes())
    return functions


match sys.argv[1:]:
    case ["plant", binary, link_map, directory]:
        plant(Path(binary), Path(link_map), Path(directory))
    case ["run", directory, *arguments]:
        run(Path(directory), arguments)
    case ["list", directory]:
        list_calls(Path(directory))
    case _:
        sys.exit(__doc__)
