"""An encoder and a head: images in, predictions out. It reads and writes no database."""
