"""One reader for each input sheet of a register."""
