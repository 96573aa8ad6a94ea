"""The mathematics, with no I/O. Only `agoe` and `penalty` import torch.

Equation numbers are those of the AGOE paper; docs/research/agoe.md maps each one to its code.
"""
