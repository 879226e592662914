"""A process that has no kernels yet, and an empty cache folder."""

from engine.backends.cpu import compiler as compiler
from engine.backends.cpu.compiler import ACTIVITY
from engine.backends.cpu.instruction_sets import runnable_sets


class ColdStart:
    """Its compiler hands over code that the real one made earlier, so that a test takes no time."""

    def __init__(self, monkeypatch, folder):
        self.isa = runnable_sets()[0]
        self._code = {}
        for isa in {self.isa, runnable_sets()[-1]}:
            compiler.kernels_for(isa)
            self._code[isa] = compiler._stored_code(isa) or compiler.compile_kernels(isa, lambda *_: None)
        self.folder = folder
        self.compiled = []
        self.while_compiling = lambda isa: None
        monkeypatch.setattr(compiler, "_outcomes", {})
        monkeypatch.setattr(compiler, "cache_folder", lambda: self.folder)
        monkeypatch.setattr(compiler, "compile_kernels", self._compile)

    def restart(self):
        compiler._outcomes.clear()

    def _compile(self, isa, progress):
        self.compiled.append(isa)
        progress(ACTIVITY, 1, 2)
        self.while_compiling(isa)
        return self._code[isa]
