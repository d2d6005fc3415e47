"""Markdown on stdout, row by row."""

import platform
from pathlib import Path

import torch

from eigenleak.training.hardware import available_devices, describe, native_precision


def print_machine() -> None:
    devices, info = available_devices(), Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    processor = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    print(
        f"{processor}; {len(devices)} x {describe(devices[0])}; precision auto = {native_precision(devices[0])}; "
        f"torch {torch.__version__}"
    )


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
