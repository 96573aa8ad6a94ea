"""The few names that mean the same in every tool."""

EMPTY = "empty"
HUMAN = "human"
VEHICLE = "vehicle"
ANIMAL = "animal"  # all that a detector can say
CANT_TELL = "can't tell"  # a ranger has looked, and cannot name it

NO_RESULT = "no cv result"  # Wildlife Insights and SpeciesNet, where they cannot tell
HOMO_SAPIENS = "Homo sapiens"
PEOPLE = frozenset({HUMAN, "humans", "person", "persons", "people", "homo sapiens"})
