"""The entities of the families that a change concerns, put in place of those that they had."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Consolidation
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.entities import Entities, exact_entities
from kg_pipeline.resolve.families import changed_families, judged_keys
from kg_pipeline.resolve.findings import ENTITY
from kg_pipeline.resolve.matching.changes import Matched
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import Kept, Patched, places_where, taken
from kg_pipeline.schema.tables import SCHEMAS, among, table

_USE = ("entity", "name", "key", "type", "identity", "document")


class Regrouping:
    def __init__(
        self,
        matched: Matched,
        exact_ids: set[str],
        judgements: Sequence[Judgement],
        settings: tuple[Consolidation, Consolidation],
        ontology: Ontology,
    ) -> None:
        """`exact_ids` are the documents, tags and such that may have changed. `settings` are the last and today's."""
        self._kept, self._exact_ids, self._judgements = matched.kept, exact_ids, judgements
        self._keys, names, links, judged = changed_families(matched, judgements, *settings)
        sightings, now = matched.kept["kept_sightings"], settings[1]
        named, exact = (places_where(sightings.rows, among(*ids)) for ids in (("named", names), ("exact", exact_ids)))
        clusters = Clusters(names, links, judged, now.threshold, ontology)
        self.entities = Entities(clusters, taken(sightings.rows, named), matched.library, now.strategies)
        self._sighted = set(self.entities.by_cluster)
        self._things, of_exact = exact_entities(taken(sightings.rows, exact), matched.library.frame)

        order = np.argsort(places := np.concatenate([named, exact]))
        places, given = places[order], taken(pl.concat([self.entities.of_sightings, of_exact]), order)
        before = taken(sightings.rows[["document", "party", *ENTITY]], places)
        differs = given.select(pl.any_horizontal(pl.col(name).ne_missing(before[name]) for name in ENTITY)).to_series()
        self.sightings = sightings.setting(places[differs.to_numpy()], given.filter(differs))
        self.moved = set(before.filter(differs, pl.col("party").is_null())["document"].unique().to_list())
        """The documents in which a sighting has another entity than it had."""

    def tables(self) -> Kept:
        """To be asked for last, since an assertion may bring an entity of its own."""
        kept, entities = self._kept, self.entities
        stale = places_where(kept["names"].rows, among("key", self._keys))
        former = pl.concat([taken(kept["names"].rows[["entity"]], stale), kept["kept_judged"].rows[["entity"]]])
        is_former = among("entity", ids := former["entity"].unique().to_list())
        asserted = sorted(one["id"] for cluster, one in entities.by_cluster.items() if cluster not in self._sighted)
        judged = [judged_keys(self._judgements), table("kept_judged", ({"entity": one} for one in asserted))]
        rows = pl.concat([table("entities", entities.by_cluster.values()), self._things])
        merges = table("merges", entities.merges()).unique()
        doubts = pl.concat([kept["doubts"].rows.filter(~is_former), table("doubts", entities.doubts())])
        return {
            "kept_sightings": self.sightings,
            "kept_judged": Patched.new(pl.concat(judged)),
            "entities": kept["entities"].revising(among("id", [*ids, *self._exact_ids]), rows, ["name", "id"]),
            "names": kept["names"].revising(stale, entities.names(), _USE),
            "merges": kept["merges"].replacing(is_former, merges, list(SCHEMAS["merges"])),
            "doubts": Patched.new(doubts.sort(-pl.col("score"), "name", "other", "document", "id", "entity")),
        }
