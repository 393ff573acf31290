"""Proof of what crossed: the Merkle log, its checkpoints and its exports."""
