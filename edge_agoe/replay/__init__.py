"""Playing a labelled folder through a scratch station, and scoring it."""
