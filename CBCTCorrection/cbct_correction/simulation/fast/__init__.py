"""The simulator that runs inside the training loop: a batch of slabs at a time, each with its own patient and scanner.

Slabs are density [batch, z, y, x], on the CPU or a GPU. Projections are [batch, view, z, column].
"""
