"""Checkpoints, MetaGraphs, SavedModels and frozen graphs."""
