"""SQL that says whether one name is finer than another: a fox is a mammal, which is an animal."""

from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, HOMO_SAPIENS, PEOPLE, VEHICLE
from edge_agoe.records.species import UNKNOWN
from edge_agoe.store.database import quoted

NOT_TAXA = frozenset({ANIMAL, CANT_TELL, EMPTY, UNKNOWN, VEHICLE, *PEOPLE})


def is_taxon(name: str) -> str:
    """It names a species of animal, or a group of them. People are not among them."""
    return f"""(
        {name} not in ({", ".join(map(quoted, sorted(NOT_TAXA)))})
        and {name} not in (select name from species where scientific_name like '{HOMO_SAPIENS}')
    )"""


def lies_within(fine: str, coarse: str) -> str:
    """Where no file has given a lineage to say otherwise, any species may be of any group."""
    by_lineage = f"""
        select instr(lineage, ';' || lower(above.scientific_name) || ';')
        from species as above, species as below join lineages on taxon =
            lower(substr(below.scientific_name, 1, instr(below.scientific_name || ' ', ' ') - 1))
        where above.name = {coarse} and below.name = {fine} and above.scientific_name != ''
    """
    return f"""(
        {fine} != {coarse} and {is_taxon(fine)} and (
            {coarse} = {quoted(ANIMAL)}
            or {coarse} in coarse_names and coalesce(({by_lineage}), {fine} not in coarse_names)
        )
    )"""
