"""Usage: model_arm.py BINARY. Runs the inner loops of an AArch64 build through llvm-mca's models of Arm cores.

Prints each loop's share of the multiply pipes' peak. Exits with 1 if the main tile of the float32 or the int8 dot
kernel falls short of its target, or if any tile of a dot kernel touches the stack in its inner loop.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

# Multiplies of 128 bits in a cycle.
PEAKS = {"neoverse-n1": 2, "cortex-a55": 1, "neoverse-n2": 2}
TARGETS = {"neoverse-n1": 0.9, "cortex-a55": 0.75}
MULTIPLIES = ("fmla", "sdot", "smmla", "bfmmla")
ITERATIONS = 50


@dataclass(frozen=True)
class Kernel:
    name: str
    symbol: str
    cores: tuple[str, ...] = tuple(TARGETS)
    has_target: bool = False


KERNELS = (
    Kernel("float32 dot, 6 x 16", r"neon::dot_tiles<.*FloatMath<float, 4>, false, 6, 4>", has_target=True),
    Kernel("float32 dot, 7 x 12", r"neon::dot_tiles<.*FloatMath<float, 3>, false, 7, 3>"),
    Kernel("float32 dot, 8 x 8", r"neon::dot_tiles<.*FloatMath<float, 2>, false, 8, 2>"),
    Kernel("int8 dot, 6 x 16", r"dotprod::dot_tiles<.*IntegerMath<4>, false, 6, 4>", has_target=True),
    Kernel("int8 dot, 7 x 12", r"dotprod::dot_tiles<.*IntegerMath<3>, false, 7, 3>"),
    Kernel("int8 dot, 8 x 8", r"dotprod::dot_tiles<.*IntegerMath<2>, false, 8, 2>"),
    Kernel("float16 dot, 4 x 16", r"dotprod::dot_tiles<.*HalfMath<4>, false, 4, 4>"),
    Kernel("int8 smmla, 6 x 16", r"i8mm::dot_tiles<.*IntegerMath<4>, false, 6, 4>", ("neoverse-n2",)),
    Kernel("bfloat16 bfmmla, 6 x 16", r"i8mm::dot_tiles<.*BrainMath<4>, false, 6, 4>", ("neoverse-n2",)),
    Kernel("float32 depthwise 3x3", r"neon::.*depthwise_strip<3, 1, 8, false>"),
    Kernel("float32 depthwise 3x3 by 2", r"neon::.*depthwise_strip<3, 2, 8, false>"),
    Kernel("float32 depthwise 5x5", r"neon::.*depthwise_strip<5, 1, 8, false>"),
    Kernel("int8 depthwise 3x3", r"dotprod::.*walk_strip<.*Form<signed char, 3, 1, 1>, 1>"),
)


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def kernel_functions(binary: str) -> dict[str, str]:
    """The listing of each, by its name."""
    listing = output_of("llvm-objdump-19", "--disassemble", "--demangle", "--no-show-raw-insn", "--mattr=+all", binary)
    parts = re.split(r"^[0-9a-f]+ <(.*)>:$", listing, flags=re.MULTILINE)
    return {name: body for name, body in zip(parts[1::2], parts[2::2], strict=True) if "tercel::cpu::" in name}


def loops_in(function: str) -> Iterator[list[str]]:
    """Those without a branch inside."""
    lines = re.findall(r"^ *([0-9a-f]+):\s+(.*)$", function, flags=re.MULTILINE)
    since_branch: dict[str, str] = {}
    for address, instruction in lines:
        since_branch[address] = instruction
        branch = re.match(r"((?:b|b\.\w+|cbn?z|tbn?z)\s.*?)0x([0-9a-f]+) <", instruction)
        if not branch:
            continue
        if branch[2] in since_branch:
            yield [*list(since_branch.values())[list(since_branch).index(branch[2]) : -1], branch[1] + "."]
        since_branch = {}


def multiplies_in(loop: list[str]) -> int:
    return sum(instruction.startswith(MULTIPLIES) for instruction in loop)


def share_of_peak(loop: list[str], core: str) -> float:
    if core == "cortex-a55":
        # This model issues two fmla of 128 bits at once, which the core cannot. It times sdot as the core does both.
        loop = [re.sub(r"^fmla\s+(v\d+)\S+ (v\d+)\S+ (v\d+)\S+", r"sdot \1.4s, \2.16b, \3.16b", line) for line in loop]

    def cycles(iterations: int) -> int:
        options = "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={iterations}"
        return int(re.findall(r"Total Cycles: +(\d+)", output_of("llvm-mca-19", *options, given="\n".join(loop)))[0])

    # The difference leaves out the filling and draining of the pipes.
    return multiplies_in(loop) * ITERATIONS / PEAKS[core] / (cycles(2 * ITERATIONS) - cycles(ITERATIONS))


def main(binary: str) -> int:
    loops = {name: list(loops_in(body)) for name, body in kernel_functions(binary).items()}
    faults = []
    for kernel in KERNELS:
        own = [loop for name in loops if re.search(kernel.symbol, name) for loop in loops[name]]
        if not own:
            faults.append(f"{kernel.name}: {binary} has no such loop")
            continue
        loop = max(own, key=lambda loop: (multiplies_in(loop), -len(loop)))
        shares = {core: share_of_peak(loop, core) for core in kernel.cores}
        figures = ", ".join(f"{share:.1%} on {core}" for core, share in shares.items())
        print(f"{kernel.name:28}{multiplies_in(loop):3} multiplies in {len(loop):3} instructions: {figures}")
        if kernel.has_target:
            faults += [
                f"{kernel.name}: under {low:.0%} on {core}" for core, low in TARGETS.items() if shares[core] < low
            ]
    tiles = [name for name in loops if "::dot_tiles<" in name]
    spills = [name for name in tiles if any(multiplies_in(loop) and "[sp" in "".join(loop) for loop in loops[name])]
    print(f"{len(spills)} of {len(tiles)} dot tiles spill", *spills, *faults, sep="\n")
    return 1 if faults or spills else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
