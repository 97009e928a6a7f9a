import torch
import tvm
from tvm.relax.frontend.torch import from_exported_program


class Model(torch.nn.Module):
    def forward(self, x, y):
        return torch.sub(x.relu(), y, alpha=3).abs()


args = (torch.rand(2, 3), torch.rand(2, 3))
mod = from_exported_program(torch.export.export(Model(), args))
vm = tvm.relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
print(vm["main"](*(tvm.runtime.tensor(each.numpy()) for each in args)))
