"""What a user has said of the project and its species."""

from collections.abc import Mapping

from edge_agoe.errors import Refusal
from edge_agoe.records.images import Project
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, HOMO_SAPIENS, PEOPLE
from edge_agoe.records.names import as_text
from edge_agoe.records.species import MAX_SPECIES, UNKNOWN, Taxon, Taxonomy, names_a_group
from edge_agoe.store.database import Table
from edge_agoe.store.facts import Fact, record_fact
from edge_agoe.store.heads import Heads
from edge_agoe.store.renames import Renames
from edge_agoe.store.taxa import NOT_TAXA
from edge_agoe.store.zero_shot import ZeroShot


class Metadata(Table):
    station_id = Fact("station_id", str)
    project = record_fact("project", Project)

    def species_list(self) -> dict[str, str]:
        """With their scientific names, which may be empty."""
        return dict(self._db.rows("select name, scientific_name from species order by name"))

    def scientific_names(self) -> dict[str, str]:
        return {name: taxon for name, taxon in self.species_list().items() if taxon}

    def all_taxa(self) -> dict[str, str]:
        """With the scientific names of the groups that an answer can roll up to."""
        groups = {g: g.split()[0].capitalize() for own in self._groups().values() for g in own}
        return groups | self.scientific_names()

    def not_species(self) -> set[str]:
        """A group that a ranger uses as a label is a species like any other."""
        groups = {group for own in self._groups().values() for group in own}
        labelled = self._db.column(
            "select distinct species from labels where current and not machine"
        )
        return groups.difference(labelled) | {ANIMAL, CANT_TELL, EMPTY, UNKNOWN}

    def taxonomy(self) -> Taxonomy:
        return Taxonomy(self._groups(), self.people())

    def set_scientific_name(self, species: str, name: str) -> None:
        if name != (
            self._db.value("select scientific_name from species where name = ?", species) or ""
        ):
            Heads(self._db).advance()  # answers roll up to its genus
        self._db.write("insert or replace into species values (?, ?)", species, name)

    def list_species(self, taxa: Mapping[str, str], families: Mapping[str, str] = {}) -> None:
        """A species with an empty scientific name keeps any that it has."""
        with self._db.transaction():
            known = self.species_list()
            if len(known.keys() | taxa.keys()) > MAX_SPECIES:
                raise Refusal(f"That would list more than the limit of {MAX_SPECIES} species.")
            for species, taxon in taxa.items():
                self.set_scientific_name(species, taxon or known.get(species, ""))
            for name in taxa.keys() - NOT_TAXA - self.people():
                ZeroShot(self._db).want(name)
            for row in families.items() - self._db.rows("select * from families"):
                self._db.write("insert or replace into families values (?, ?)", *row)
                Heads(self._db).advance()

    def note_taxon(self, name: str, taxon: Taxon, *, machine: bool) -> None:
        """From a label. A scientific name that is set already is kept.

        A machine's labels of a group are coarse, which may take some out of the head.
        """
        if taxon.scientific_name:
            sql = """
                insert into species values (?, ?2)
                on conflict do update set scientific_name = ?2 where scientific_name = ''
            """
            self._db.write(sql, name, as_text(taxon.scientific_name))
            if self._db.value("select changes()"):
                Heads(self._db).advance()
        if lineage := as_text(taxon.lineage):
            sql = "insert or ignore into lineages values (?, ?)"
            self._db.write(sql, lineage.rpartition(";")[2], f";{lineage};")
        if machine and (taxon.is_group or names_a_group(name)) and name not in NOT_TAXA:
            self._db.write("insert or ignore into coarse_names values (?)", name)
            if self._db.value("select changes()"):
                Heads(self._db).advance()

    def people(self) -> frozenset[str]:
        """The usual words for people, and any species with the scientific name Homo sapiens."""
        names = self.species_list().items()
        return PEOPLE.union(name for name, taxon in names if taxon.lower() == HOMO_SAPIENS.lower())

    def _groups(self) -> dict[str, list[str]]:
        """They are named as SpeciesNet names them, so that other tools take them for groups."""
        binomials = {name: taxon.split() for name, taxon in self.species_list().items()}
        groups = {name: [f"{t[0].lower()} species"] for name, t in binomials.items() if t[1:]}
        families = dict(self._db.rows("select * from families order by rowid"))
        for name, family in zip(
            Renames(self._db).present(families), families.values(), strict=True
        ):
            groups.setdefault(name, []).append(f"{family} family")
        return groups
