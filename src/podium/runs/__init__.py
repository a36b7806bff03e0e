"""The record of each run: its state, steps, asks and trace."""
