"""The kernels' one entry point, and the program that compiles it. `compiler.py` starts this, and reads its lines."""

import sys
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from engine.backends.cpu import operations
from engine.backends.cpu.instruction_sets import target_machine
from engine.backends.cpu.kernels.attention import attend, rotate, store_kv
from engine.backends.cpu.kernels.primitives import (
    FLOATS,
    I64,
    INT,
    ISA,
    LONGS,
    count_of,
    count_up,
    kernel,
    pause,
    reader,
    record_type,
)
from engine.backends.cpu.kernels.products import pack, product, quantise
from engine.backends.cpu.kernels.rows import activate, log_softmax, normalise, rank
from engine.backends.cpu.operations import (
    CLAIMED,
    CODE_LINE,
    ENTRY,
    FIELDS,
    FINISHED,
    KIND,
    OPERATIONS,
    PROGRESS_LINE,
    RECORD_WORDS,
    Longs,
    RunArguments,
)

# In the order of OPERATIONS.
KERNELS = (quantise, product, normalise, activate, store_kv, attend, log_softmax, rank, rotate, pack)
_run = reader(operations.RunArguments)
_quantise, _product, _normalise, _activate, _store_kv, _attend, _log_softmax, _rank, _rotate, _pack = map(
    reader, OPERATIONS
)


@kernel
def interpret(thread: int, next_thread: int, address: Longs) -> None:
    """A thread waits only for parts that another has claimed, so one that starts late holds nobody up."""
    run = _run(address)
    scratch = run.scratch + thread * run.scratch_size
    for number in range(run.operations):
        record = run.records + number * RECORD_WORDS
        kind = record[KIND]
        fields = record + FIELDS
        while count_of(record + CLAIMED) < run.threads:
            part = count_up(record + CLAIMED)
            if part >= run.threads:
                break
            if kind == 0:
                quantise(_quantise(fields), run, part, scratch)
            elif kind == 1:
                product(_product(fields), run, part, scratch)
            elif kind == 2:
                normalise(_normalise(fields), run, part, scratch)
            elif kind == 3:
                activate(_activate(fields), run, part, scratch)
            elif kind == 4:
                store_kv(_store_kv(fields), run, part, scratch)
            elif kind == 5:
                attend(_attend(fields), run, part, scratch)
            elif kind == 6:
                log_softmax(_log_softmax(fields), run, part, scratch)
            elif kind == 7:
                rank(_rank(fields), run, part, scratch)
            elif kind == 8:
                rotate(_rotate(fields), run, part, scratch)
            else:
                pack(_pack(fields), run, part, scratch)
            count_up(record + FINISHED)
        while count_of(record + FINISHED) < run.threads:
            pause()


_STAGES = len(KERNELS) + 4


def _report(done: int) -> None:
    print(PROGRESS_LINE, done, _STAGES, flush=True)


def _entry(compiled: Any) -> ir.Module:
    """A C function that calls numba's. `numba.cfunc` would add calls into Python, for errors that can't happen."""
    convention = compiled.target_context.call_conv
    types = compiled.fndesc.restype, compiled.fndesc.argtypes
    module = compiled.target_context.create_module(ENTRY)
    inner = ir.Function(module, convention.get_function_type(*types), compiled.fndesc.llvm_func_name)
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64, I64, I64.as_pointer()]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    convention.call_function(builder, inner, *types, entry.args)
    builder.ret_void()
    return module


def _module() -> llvm.ModuleRef:
    """numba's code, with everything private but the entry point."""
    for done, (operation, function) in enumerate(zip(OPERATIONS, KERNELS, strict=True), 1):
        _report(done)
        function.compile((record_type(operation), record_type(RunArguments), INT, FLOATS))
    _report(len(KERNELS) + 1)
    arguments = INT, INT, LONGS
    interpret.compile(arguments)
    compiled = interpret.overloads[arguments]
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.link_in(llvm.parse_assembly(str(_entry(compiled))))
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name != ENTRY and not symbol.is_declaration:
            symbol.linkage = "internal"
    for function in KERNELS:  # together in one function, they would be short of registers
        for each in function.overloads.values():
            module.get_function(each.fndesc.llvm_func_name).add_function_attribute("noinline")
    return module


def main() -> None:
    module = _module()
    _report(_STAGES - 2)
    machine = target_machine(ISA)
    llvm.initialize_native_asmparser()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # The kernels say themselves what is a vector and what is unrolled.
    options.loop_vectorization = False
    options.loop_unrolling = False
    options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    needed = [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]
    if needed:
        sys.exit(f"the kernels call {', '.join(needed)}, which the process that runs them may lack")
    _report(_STAGES - 1)
    if "--assembly" in sys.argv:
        print(machine.emit_assembly(module))
    else:
        print(CODE_LINE, machine.emit_object(module).hex())


if __name__ == "__main__":
    main()
