"""The mathematics, with no I/O. Only `agoe` and `penalty` import torch.

Equation numbers are those of the AGOE paper; docs/agoe.md maps each one to its code.
"""
